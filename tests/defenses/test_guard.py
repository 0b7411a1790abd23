import numpy as np
import pytest
import torch
from graphs import dense_adjacency, edge_set, graph_of, small_graph
from methods import built, names

from graphward import GraphwardError
from graphward.attacks import Perturbation
from graphward.classifiers import Classifier, Oracle
from graphward.defenses import Guard, GuardDegree, GuardRandom, NoDefense, Patch, Talos
from graphward.models import GCN, SGC, LinearGCN
from graphward.training import fit, predict


def test_anchors_follow_the_papers_influence_score():
    data = small_graph()
    model = fit(LinearGCN, data).model
    first, second = model.parameters()
    evidence, degree = data.x @ first @ second, dense_adjacency(data).sum(1).clamp(min=1)
    by_target = [(evidence.amax(1) - evidence[:, label]) / degree**2 for label in data.y[data.train_mask]]
    expected = torch.stack(by_target).mean(0).topk(20).indices
    assert torch.equal(Guard(k=20, weights="victim").fit(data, model).anchors, expected)


def test_only_a_linear_victim_lends_its_weights():
    data = small_graph()
    assert len(Guard(weights="victim").fit(data, fit(SGC, data).model).anchors) == 16
    with pytest.raises(GraphwardError, match="GCN is not"):
        Guard(weights="victim").fit(data, fit(GCN, data).model)


def test_the_baselines_take_the_smallest_degrees_or_a_seeded_draw():
    data = small_graph()
    degree = dense_adjacency(data).sum(1)
    assert torch.equal(degree[GuardDegree(k=30).fit(data).anchors], degree.sort().values[:30])
    first, again, other = (GuardRandom(k=30, seed=seed).fit(data).anchors.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_a_patch_cuts_only_the_nodes_own_edges_to_anchors_and_can_be_saved(tmp_path):
    data = graph_of([(0, 1), (0, 2), (1, 2), (2, 3)], 4)
    Patch(torch.tensor([2]), 4).save(tmp_path / "patch.npz")
    patch = Patch.load(tmp_path / "patch.npz")
    assert edge_set(data) - edge_set(patch.apply(data, 0)) == {(0, 2), (2, 0)}
    assert edge_set(patch.apply(data, 2)) == edge_set(data)
    with pytest.raises(GraphwardError, match="graph of 4 nodes"):
        patch.apply(small_graph(), 0)


def assert_judged_as_by_a_full_pass(model, purifier):
    data, patch = small_graph(300, degree=3), Patch(torch.arange(0, 300, 4), 300)
    classifier = Classifier.trained(model)
    classifier.purifier, classifier.patch = purifier, patch
    oracle = Oracle(classifier, data)
    assert (oracle.hops is None) == isinstance(purifier, Talos)
    for node in data.edge_index[0, ::150].tolist():
        neighbour = int(data.edge_index[1, data.edge_index[0] == node][0])
        others = [other for other in (101, 104, 290) if other not in (node, neighbour)]
        flips = torch.tensor(
            [[node, neighbour], *([node, other] for other in others), [others[0], 298], [neighbour, 299]]
        ).T
        graph = purifier(patch.apply(Perturbation.of(data, flips).apply(data), node))
        torch.testing.assert_close(
            oracle.logits(torch.tensor([node]), flips)[0, 0], predict(model, graph)[node], atol=1e-5, rtol=1e-4
        )


@pytest.mark.parametrize("name", names("model"))
def test_judging_from_the_neighbourhood_equals_a_full_pass(name):
    model = built("model", name, in_channels=60, out_channels=3)
    if getattr(model, "hops", None) is None:
        pytest.skip(f"{name} takes no shortcut")
    assert_judged_as_by_a_full_pass(model, NoDefense())


def test_a_patch_chains_with_a_purifier():
    assert_judged_as_by_a_full_pass(GCN(60, 3), Talos(alpha=0.3, edges_removed=0.2))


def test_format_1_opens(tmp_path):
    np.savez(tmp_path / "old.npz", graphward_patch_format=1, anchors=[2, 0], nodes=4)
    assert Patch.load(tmp_path / "old.npz").is_anchor.tolist() == [True, False, True, False]
