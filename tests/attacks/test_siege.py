import copy
from itertools import combinations

import pytest
import torch
from graphs import awkward_graphs, edge_set, small_graph, with_scrambled_test_labels
from hypothesis import given, settings
from torch_geometric.data import Data
from users_models import Plain, trained

from graphward import Budget, Classifier, Goal, Threat, evaluate
from graphward.attacks import DICE, PRBCD, SGA, Siege
from graphward.defenses import GARNET, Guard, Jaccard, Mend, Talos
from graphward.graph.edges import degrees, flipped, pairs_of
from graphward.models import GCN, MLP, MedianGCN
from graphward.support.cache import Cache
from graphward.training import Recipe

DATA = small_graph(400, features=200, classes=4)
QUICK = Recipe(epochs=60)
SIEGE = Siege(effort=1)


@pytest.fixture(scope="module")
def gcn():
    return Classifier(GCN, recipe=QUICK).fit(DATA)


def flips(count, **constraint):
    return Threat(stage="evasion", constraint=Budget(flips=count, **constraint))


@pytest.mark.parametrize(
    ("model", "defense"),
    [(GCN, None), (MedianGCN, None), (GCN, Talos(edges_removed=0.2)), (GCN, Mend()), (GCN, GARNET()), (GCN, Guard())],
    ids=["gcn", "median", "talos", "mend", "garnet", "guard"],
)
def test_it_does_far_more_harm_than_flips_that_know_the_labels_but_not_the_victim(model, defense):
    classifier = Classifier(model, defense, recipe=QUICK).fit(DATA)
    siege, dice = (evaluate(classifier, DATA, attack, flips(30)) for attack in (SIEGE, DICE()))
    assert len(siege.perturbation) == 30
    assert siege.accuracy < dice.accuracy - 0.03


def test_it_beats_prbcd_on_the_model_itself(gcn):
    prbcd = PRBCD(model=gcn.models[0], labels="ground_truth", block_size=30_000, epochs=40, resampling_epochs=30)
    assert evaluate(gcn, DATA, Siege(), flips(40)).accuracy < evaluate(gcn, DATA, prbcd, flips(40)).accuracy - 0.01


def test_one_run_serves_the_smaller_budgets(gcn, tmp_path):
    large, small = (evaluate(gcn, DATA, SIEGE, flips(count), cache=Cache(tmp_path)) for count in (25, 10))
    assert small.outcomes[0].trial.cached
    assert torch.equal(large.perturbation.flips[:, :10], evaluate(gcn, DATA, SIEGE, flips(10)).perturbation.flips)
    other = Classifier(GCN, recipe=QUICK, seed=1).fit(DATA)
    assert not evaluate(other, DATA, SIEGE, flips(10), cache=Cache(tmp_path)).outcomes[0].trial.cached


def test_with_predicted_labels_it_reads_no_test_label(gcn):
    attack = Siege(effort=1, labels="predicted")
    made = (attack.run(gcn, each, flips(10))[0].perturbation.flips for each in (DATA, with_scrambled_test_labels(DATA)))
    assert torch.equal(*made)


def test_it_spends_its_budget_on_a_model_that_no_flip_moves():
    result = evaluate(Classifier(MLP, recipe=Recipe(epochs=5)), DATA, SIEGE, flips(20))
    assert (len(result.perturbation), result.accuracy) == (20, result.clean_accuracy)


@settings(max_examples=25)
@given(awkward_graphs(most_nodes=9))
def test_on_any_small_graph_it_makes_legal_flips_up_to_all_pairs(graph):
    torch.manual_seed(0)
    classifier, budget = Classifier.trained(GCN(graph.x.shape[1], 3)), len(list(combinations(graph.x, 2)))
    assert len(SIEGE.run(classifier, graph, flips(budget))[0].perturbation) == budget


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_on_a_directed_graph_each_flip_is_one_edge(flow):
    data = copy.copy(DATA)
    data.edge_index = DATA.edge_index[:, (DATA.edge_index[0] < DATA.edge_index[1]) | (DATA.edge_index.sum(0) % 2 == 0)]
    model = trained(Plain, data).eval()
    ends = (lambda edges: edges) if flow == "source_to_target" else (lambda edges: edges.flip(0))
    result = evaluate(Classifier.trained(lambda graph: model(graph.x, ends(graph.edge_index))), data, SIEGE, flips(30))
    assert edge_set(result.perturbation.apply(data)) ^ edge_set(data) == set(
        map(tuple, result.perturbation.flips.T.tolist())
    )
    assert (result.clean_accuracy - result.accuracy) * int(data.test_mask.sum()) > 15


def test_it_keeps_to_each_nodes_budget(gcn):
    result = evaluate(gcn, DATA, SIEGE, flips(60, local=0.25))
    assert len(result.perturbation) == 60
    assert (degrees(result.perturbation.flips, 400) <= degrees(pairs_of(DATA), 400) // 4).all()


def test_a_goal_can_name_both_classes(gcn):
    threat = Threat(goal=Goal(source_class=0, target_class=1), constraint=Budget(flips=60))
    aimed, plain = (evaluate(gcn, DATA, SIEGE, each) for each in (threat, flips(60)))
    wanted = DATA.test_mask & (DATA.y == 0)
    shares = [
        (gcn.predict(each.perturbation.apply(DATA)).argmax(1)[wanted] == 1).double().mean() for each in (aimed, plain)
    ]
    assert aimed.success == pytest.approx(float(shares[0]))
    assert shares[0] > shares[1] + 0.1


@pytest.mark.parametrize("defense", [Guard(k=80), Jaccard(edges_removed=0.3)], ids=["guard", "jaccard"])
def test_targeted_attacks_that_know_the_defense_get_past_it(defense):
    classifier = Classifier(GCN, defense, recipe=QUICK).fit(DATA)
    blind, adaptive = (Threat(goal=Goal(targets=30), knowledge=each) for each in ("transfer", "adaptive"))
    transferred = evaluate(classifier, DATA, SGA(), blind)
    for attack in (Siege(), SGA()):
        result = evaluate(classifier, DATA, attack, adaptive)
        assert result.perturbations.keys() == transferred.perturbations.keys()
        assert result.accuracy < transferred.accuracy - 0.15


def test_each_nodes_risk_holds_when_its_flips_are_made_alone(gcn):
    graph = Data(x=DATA.x, edge_index=DATA.edge_index)
    risk = evaluate(gcn, DATA, SIEGE, flips(0)).risk
    assert len(risk) == 400 and risk.flips.notna().mean() > 0.95 and risk.alone.all()
    for row in risk.dropna().itertuples():
        made = torch.tensor(row.inserted + row.deleted).T
        assert made.shape[1] == row.flips and set(row.deleted) <= edge_set(DATA)
        assert gcn.predict(flipped(graph, made))[row.Index].argmax() == row.becomes != row.predicted


def test_risk_finds_most_nodes_that_one_flip_can_change():
    data = small_graph(60)
    classifier = Classifier(GCN, recipe=QUICK).fit(data)
    clean, exposed = classifier.predict(data).argmax(1), torch.zeros(60, dtype=torch.bool)
    for pair in torch.combinations(torch.arange(60)):
        exposed[pair] |= (classifier.predict(flipped(data, pair[:, None])).argmax(1) != clean)[pair]
    found = torch.tensor((evaluate(classifier, data, SIEGE, flips(0)).risk.flips == 1).fillna(False).tolist())
    assert not (found & ~exposed).any()
    assert found.sum() >= 0.8 * exposed.sum() > 0
