"""A GCN's accuracy behind `mend` with one part left out at a time. `auto` chooses anew for each variant."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from statistics import fmean
from unittest.mock import patch

from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

import graphward
from graphward.attacks import PGD, Attack, Metattack, Published
from graphward.defenses import Mend, mend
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


def poisoned(dataset: str, attack: Attack) -> Data:
    data = graphward.load(dataset)
    return attack(data, attack.budget(data, 0.25)).apply(data)


def main() -> None:
    graphs = {
        "Cora, `published`": poisoned("cora", Published()),
        "Citeseer, `published`": poisoned("citeseer", Published()),
        "Cora, `pgd`": poisoned("cora", PGD()),
        "Photo, `metattack`": poisoned("photo", Metattack()),
    }
    print("| `mend` |", " | ".join(graphs), "|\n" + "|---" * (len(graphs) + 1) + "|")
    for name, (defense, changed) in VARIANTS.items():
        with changed():
            purified = [defense(graph) for graph in graphs.values()]
        means = [
            fmean(accuracy(predict(fit(GCN, each, seed=seed).model, each), each.y, each.test_mask) for seed in SEEDS)
            for each in purified
        ]
        print(f"| {name} |", " | ".join(f"{100 * mean:.1f}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    main()
