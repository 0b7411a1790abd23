import torch
from graphs import small_graph

from graphward.attacks import PGD
from graphward.defenses import Candidate, FrozenJudge, Jaccard, Talos, Verdict
from graphward.defenses.selection import select
from graphward.models import GCN
from graphward.training import accuracy, fit, predict


def chosen(*losses, frozen=True):
    candidates = [Candidate(lambda loss=loss: loss, strength=index) for index, loss in enumerate(losses)]
    return select(candidates, judge=lambda loss: Verdict(loss, 0 * loss, 0 * loss, frozen)).strength


def test_the_strongest_candidate_that_is_not_measurably_worse_wins():
    base, noise = torch.ones(100), torch.tensor([0.5, -0.5]).repeat(50)
    assert chosen(base, base + noise + 0.01, base + noise + 0.3) == 1
    assert chosen(base, base + 0.01) == 0


def test_before_training_it_cleans_only_for_a_measurable_gain():
    base, noise = torch.ones(100), torch.tensor([0.5, -0.5]).repeat(50)
    assert chosen(base, base + noise - 0.01, frozen=False) == 0
    assert chosen(base + 0.3, base, base + noise + 0.01, frozen=False) == 1


def test_pinned_settings_give_the_same_graph_without_labels():
    data = small_graph(400)
    for defense in (Talos(), Jaccard(), Jaccard(edges_removed=30)):
        purified = defense.purify(data)
        unlabelled = data.clone()
        unlabelled.y = None
        assert torch.equal(defense.pinned(purified.settings)(unlabelled).edge_index, purified.data.edge_index)


def test_an_attack_that_spares_the_validation_nodes_is_still_cleaned():
    data = small_graph(1500, features=300, classes=5)
    model = fit(GCN, data).model
    attacked = PGD(model=model, epochs=40)(data, 900).apply(data)
    purified = Talos().purify(attacked, FrozenJudge(attacked, [model])).data
    before, after = (accuracy(predict(model, graph), data.y, data.test_mask) for graph in (attacked, purified))
    assert after > before + 0.05
