from dataclasses import dataclass

import pytest
import torch
from graphs import edge_set, small_graph
from methods import built, names

from graphward.attacks import DICE, PGD
from graphward.defenses import SVD, Candidate, Defense, EdgeFilter, Jaccard, Mend, Talos
from graphward.defenses.judges import Verdict
from graphward.defenses.selection import select
from graphward.graph.edges import keep_edges
from graphward.graph.labels import without_labels
from graphward.models import GCN
from graphward.training import accuracy, fit, predict

BASE, NOISE = torch.ones(100), torch.tensor([0.5, -0.5]).repeat(50)


def chosen(*losses, tolerance=0, least_cost=0):
    candidates = [
        Candidate(lambda loss=loss: loss, strength=index, least_cost=index * least_cost)
        for index, loss in enumerate(losses)
    ]
    return select(candidates, lambda loss: Verdict(loss, 0 * loss, 0 * loss), tolerance)


def test_without_tolerance_it_cleans_only_for_a_measurable_gain():
    assert chosen(BASE, BASE) == 0
    assert chosen(BASE, BASE + NOISE - 0.01) == 0
    assert chosen(BASE + 0.3, BASE, BASE + NOISE + 0.01) == 1


def test_the_tolerance_buys_the_strongest_candidate_that_it_covers():
    losses = (BASE, BASE + 0.005, BASE + 0.02, BASE + 0.3)
    assert [chosen(*losses, tolerance=tolerance) for tolerance in (0.001, 0.01, 0.03)] == [0, 1, 2]


def test_a_deep_cut_that_looks_free_is_not_bought_but_one_that_gains_is_taken():
    assert chosen(BASE, BASE, BASE, tolerance=0.01, least_cost=0.01) == 1
    assert chosen(BASE, BASE, BASE - 0.1, tolerance=0.01, least_cost=0.01) == 2


@pytest.mark.parametrize("name", names("defense", but=["guard", "guard_degree", "guard_random"]))
def test_a_fitted_defense_gives_the_same_graph_without_labels(name):
    data = small_graph(300)
    attacked = DICE()(data, 300).apply(data)
    purified = built("defense", name).purify(attacked, tolerance=0.01)
    assert torch.equal(purified.fitted(without_labels(attacked)).edge_index, purified.data.edge_index)


@pytest.mark.parametrize("defense", [Talos(), Mend(neighbours=0)], ids=["talos", "mend"])
def test_a_fitted_filter_cuts_a_larger_share_when_bad_edges_arrive(defense):
    data = small_graph(1000, features=300, classes=5)
    purified = defense.purify(data, tolerance=0.03)
    later = purified.fitted.purify(without_labels(DICE(insert_share=1)(data, 800).apply(data)))
    assert later.settings["min_score"] == purified.settings["min_score"]
    assert later.settings["share_removed"] > 1.2 * purified.settings["share_removed"] > 0


def test_auto_never_cuts_among_equal_scores():
    data = small_graph(400)
    for candidate in Jaccard().candidates(data, None):
        ascending, count = candidate.scores.sort().values, int(candidate.strength)
        assert count == 0 or ascending[count - 1] < ascending[count]


def test_a_fitted_svd_that_left_the_graph_alone_leaves_a_larger_one_alone():
    larger = small_graph(300)
    assert edge_set(SVD(rank=200).purify(small_graph(200)).fitted(larger)) == edge_set(larger)


class Unnamed(Defense):
    """Its candidates differ in nothing that it could store."""

    def candidates(self, data, cache):
        bare = keep_edges(data, data.edge_index[0] < 0)
        return [Candidate(lambda: bare), Candidate(lambda: data), Candidate(lambda: bare)]


@dataclass(kw_only=True)
class TwoScorings(EdgeFilter):
    def pair_scores(self, data, pairs):
        return Jaccard().pair_scores(data, pairs)

    def scorings(self, data, pairs, cache):
        return [({"sign": sign}, sign * self.pair_scores(data, pairs)) for sign in (-1, 1)]


@pytest.mark.parametrize("defense", [Unnamed(), TwoScorings(edges_removed=0.2)], ids=["defense", "filter"])
def test_a_choice_that_no_attribute_holds_is_repeated_too(defense):
    data = small_graph(400)
    purified = defense.purify(data)
    assert purified.data.num_edges > 0 and purified.settings.get("sign", 1) == 1
    assert edge_set(purified.fitted(without_labels(data))) == edge_set(purified.data)


def test_an_attack_that_spares_the_validation_nodes_is_still_cleaned():
    data = small_graph(1500, features=300, classes=5)
    model = fit(GCN, data).model
    attacked = PGD(model=model, epochs=40)(data, 900).apply(data)
    purified = Talos().purify(attacked, tolerance=0.01, models=[model]).data
    before, after = (accuracy(predict(model, graph), data.y, data.test_mask) for graph in (attacked, purified))
    assert after > before + 0.05
