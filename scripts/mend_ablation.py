"""What each part of `mend` adds: `python scripts/mend_ablation.py accuracy`, or `scores`."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from statistics import fmean
from unittest.mock import patch

from scipy.stats import mannwhitneyu
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

import graphward
from graphward.attacks import DICE, PGD, Attack, Metattack, Published
from graphward.defenses import Mend, mend
from graphward.graph.edges import locate, pairs_of
from graphward.graph.sparse import row_products
from graphward.models import GCN
from graphward.training import accuracy, fit, predict

SEEDS = range(3)


def scored_by(score: Callable[[Tensor, Tensor], Tensor]) -> AbstractContextManager:
    return patch.object(Mend, "pair_scores", lambda self, data, pairs: score(self.embedded(data), pairs))


from_z_alone = partial(scored_by, lambda z, pairs: row_products(z, z, pairs))
only_diffused = partial(scored_by, lambda z, pairs: mend.agreements(z, pairs).agreement)
only_without_edge = partial(scored_by, lambda z, pairs: mend.agreements(z, pairs).without_edge)

VARIANTS: dict[str, tuple[Mend, Callable[[], AbstractContextManager]]] = {
    "all of it": (Mend(), nullcontext),
    "no cut": (Mend(edges_removed=0), nullcontext),
    "raw features in place of Z": (Mend(), partial(patch.object, Mend, "embedded", lambda _, data: normalize(data.x))),
    "links without diffusion": (Mend(), partial(patch.object, mend, "LINKING_STEP", 0)),
    "scores from Z alone": (Mend(), from_z_alone),
    "only the diffused score": (Mend(), only_diffused),
    "only the score without the edge": (Mend(), only_without_edge),
    "no links": (Mend(neighbours=0), nullcontext),
    "no links, scores from Z alone": (Mend(neighbours=0), from_z_alone),
    "no links, only the diffused score": (Mend(neighbours=0), only_diffused),
    "no links, only the score without the edge": (Mend(neighbours=0), only_without_edge),
}


SCORES = {
    "both cosines": nullcontext,
    "only the diffused score": only_diffused,
    "only the score without the edge": only_without_edge,
    "scores from Z alone": from_z_alone,
}


def poisoned(dataset: str, attack: Attack) -> Data:
    data = graphward.load(dataset)
    return attack(data, attack.budget(data, 0.25)).apply(data)


def print_header(graphs: dict[str, Data]) -> None:
    print("| `mend` |", " | ".join(graphs), "|\n" + "|---" * (len(graphs) + 1) + "|")


def auroc(attacked: Data) -> float:
    """The chance that an inserted edge scores lower than an honest one."""
    pairs = pairs_of(attacked)
    honest = locate(pairs_of(graphward.load(attacked.name)), pairs, attacked.num_nodes) >= 0
    scores = Mend().pair_scores(attacked, pairs)
    return mannwhitneyu(scores[honest], scores[~honest]).statistic / int(honest.sum() * (~honest).sum())


def compare_scores() -> None:
    graphs = {
        "Cora, `published`": poisoned("cora", Published()),
        "Citeseer, `published`": poisoned("citeseer", Published()),
        "Cora, `pgd`": poisoned("cora", PGD()),
        "Citeseer, `pgd`": poisoned("citeseer", PGD()),
        "Cora-ML, `dice`": poisoned("cora_ml", DICE()),
        "Photo, `dice`": poisoned("photo", DICE()),
    }
    print_header(graphs)
    for name, changed in SCORES.items():
        with changed():
            print(f"| {name} |", " | ".join(f"{auroc(graph):.3f}" for graph in graphs.values()), "|", flush=True)


def compare_accuracy() -> None:
    """A GCN's accuracy with one part left out at a time. `auto` chooses anew for each variant."""
    graphs = {
        "Cora, `published`": poisoned("cora", Published()),
        "Citeseer, `published`": poisoned("citeseer", Published()),
        "Cora, `pgd`": poisoned("cora", PGD()),
        "Photo, `metattack`": poisoned("photo", Metattack(flips_per_node=None)),
    }
    print_header(graphs)
    for name, (defense, changed) in VARIANTS.items():
        with changed():
            purified = [defense(graph) for graph in graphs.values()]
        means = [
            fmean(accuracy(predict(fit(GCN, each, seed=seed).model, each), each.y, each.test_mask) for seed in SEEDS)
            for each in purified
        ]
        print(f"| {name} |", " | ".join(f"{100 * mean:.1f}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    {"accuracy": compare_accuracy, "scores": compare_scores}[sys.argv[1]]()
