"""Adversarial training: what the attack is given, what the model meets, and that it gains."""

import copy
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from commands import TINY, command, records
from graphs import small_graph, with_scrambled_test_labels
from torch import nn
from torch.testing import assert_close

import graphward
from graphward import Budget, Classifier, GraphwardError, Threat
from graphward.attacks import DICE, GRBCD, LRBCD, PGD, PRBCD, Adversary, MinMax, Nettack
from graphward.attacks.base import Attacker, Trial
from graphward.models import GCN, GPRGNN, ProGNN
from graphward.support.cache import Cache
from graphward.training import Recipe, fit

DATA = small_graph(80)


def brief(attack, epochs=3, **settings):
    return Recipe(epochs=epochs, adversary=Adversary(attack, **{"warmup": 1, "attack_every": 1} | settings))


@pytest.mark.parametrize(
    "attack",
    [PRBCD(epochs=2, draws=0), LRBCD(epochs=2), GRBCD(epochs=1, block_size=1), PGD(epochs=2), MinMax(epochs=2), DICE()],
    ids=lambda each: type(each).__name__,
)
def test_the_attack_shapes_the_weights_and_test_labels_do_not(attack):
    first, again = (fit(GCN, graph, brief(attack)) for graph in (DATA, with_scrambled_test_labels(DATA)))
    idle = fit(GCN, DATA, brief(attack, constraint=Budget(flips=0)))
    assert_close(first.model.state_dict(), again.model.state_dict(), atol=0, rtol=0)
    assert first.history[0].train_loss == idle.history[0].train_loss
    assert first.history[-1].train_loss != idle.history[-1].train_loss


class NewNode:
    def apply(self, clean):
        grown = copy.copy(clean)
        grown.x, grown.num_nodes = torch.cat([clean.x + 1, clean.x[:1]]), 81
        grown.edge_index = torch.cat([clean.edge_index, torch.tensor([[0, 80], [80, 0]])], dim=1)
        return grown


@dataclass(kw_only=True)
class Injecting(Attacker):
    """Changes no old edge, but the features and the number of nodes."""

    adapts = True
    calls: list

    def admit(self, data, threat):
        return 1

    def run(self, classifier, data, threat, cache=None):
        self.calls.append((self.seed, data, classifier.predict(data)))
        return [Trial(NewNode(), 1)]


@pytest.mark.parametrize("self_training", [True, False])
def test_any_perturbation_serves_and_each_attack_meets_the_current_weights(self_training):
    calls, sizes = [], []

    class Noting(GCN):
        def head(self, h, *graph):
            sizes.extend([len(h)] * self.training)
            return super().head(h, *graph)

    recipe = brief(Injecting(calls=calls), 6, warmup=2, attack_every=2, validate_every=4, self_training=self_training)
    trained = fit(Noting, DATA, recipe)
    assert sizes[-6:] == [80, 80, 81, 81, 81, 81] and trained.best_epoch in (0, 4, 5)
    train = ~DATA.val_mask if self_training else DATA.train_mask
    seeds, graphs, logits = zip(*calls, strict=True)
    assert_close([graph.test_mask for graph in graphs], [DATA.val_mask, train, train, DATA.val_mask, DATA.val_mask])
    assert all(torch.equal(graph.y >= 0, graph.test_mask) for graph in graphs)
    assert torch.equal(graphs[1].y[DATA.train_mask], DATA.y[DATA.train_mask])
    assert len(set(seeds)) == 5 and not torch.allclose(logits[1], logits[2])


def test_it_gains_under_an_adaptive_attack():
    data, threat = small_graph(300, features=100), Threat(knowledge="adaptive", constraint=Budget(rate=0.3))

    def left(adversary):
        classifier = Classifier(GPRGNN, recipe=Recipe(lr=0.03, epochs=50, adversary=adversary))
        return graphward.evaluate(classifier, data, GRBCD(epochs=10, block_size=5000), threat).accuracy

    attack = GRBCD(epochs=2, block_size=3000)
    assert left(Adversary(attack)) > left(Adversary(attack, Budget(flips=0))) + 0.05


def test_its_weights_are_cached_by_its_settings(tmp_path):
    """A cached training is charged the seconds that it took when it ran."""
    first, again, other = (
        Classifier(GCN, recipe=brief(GRBCD(epochs=rounds))).fit(DATA, cache=Cache(tmp_path)).seconds["train"]
        for rounds in (1, 1, 2)
    )
    assert first == again != other


class Unweighted(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.gcn = GCN(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.gcn(x, edge_index)


def test_what_it_refuses():
    for message, mistake in {
        "takes no edge weights": lambda: fit(Unweighted, DATA, brief(GRBCD())),
        "training of its own": lambda: fit(ProGNN, DATA, brief(GRBCD())),
        "only Graphward's GCN": lambda: fit(GPRGNN, DATA, brief(PGD())),
        "must be a global attack": lambda: Adversary(Nettack()),
        "must be a Budget": lambda: Adversary(GRBCD(), 0.2),
        "must be an Adversary": lambda: Recipe(adversary=GRBCD()),
    }.items():
        with pytest.raises(GraphwardError, match=message):
            mistake()


@pytest.mark.parametrize("attack", ["grbcd", "prbcd", "lrbcd", "pgd"])
def test_from_the_config(tmp_path, attack):
    chosen = ("model/training=adversarial", f"model/training/attack={attack}", "model.training.adversary.warmup=1")
    ended = command(tmp_path, *TINY, "attack=none", "defense=none", *chosen)
    assert ended.status == 0, ended.err
    (record,) = records(tmp_path).values()
    assert record["config"]["model"]["training"]["adversary"]["attack"]["_target_"].endswith(f".{attack.upper()}")


def test_a_mistake_in_the_config_is_named(tmp_path):
    ended = command(tmp_path, *TINY, "model/training=adversarial", "model.training.adversary.attack.epochs=0")
    assert ended.status == 1 and ended.err.startswith("Error: Under model.training.adversary: attack.epochs must be")


def test_the_manuals_examples():
    names = {}
    for block in re.findall(
        r"(?s)```python\n(.*?)```", (Path(__file__).parents[2] / "docs/guides/rivals.md").read_text()
    ):
        exec(block, names)
    assert names["classifier"].recipe.adversary is names["adversary"] and names["classifier"].is_fitted
