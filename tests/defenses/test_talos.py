import logging

import pytest
import torch
import torch_geometric.transforms as T
from graphs import awkward_graphs, dense_adjacency, edge_set, graph_of, small_graph
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from torch_geometric.data import Data

import graphward
from graphward import GraphwardError
from graphward.attacks import DICE
from graphward.defenses import Jaccard, Talos
from graphward.graph.adjacency import adjacency
from graphward.graph.edges import pairs_of
from graphward.graph.walks import spectral_radius
from graphward.support.cache import NO_CACHE, Cache


def dense_similarity(x, kind):
    x = x.double()
    if kind == "cosine":
        unit = torch.nn.functional.normalize(x)
        return unit @ unit.T
    sets = (x != 0).double()
    return (sets @ sets.T / (x.shape[1] - (1 - sets) @ (1 - sets).T)).nan_to_num()


def dense_walks(matrix, step):
    return torch.linalg.inv(torch.eye(len(matrix)) - step * matrix)


def dense_scores(data, alpha, kind="jaccard"):
    matrix = dense_adjacency(data)
    walks = dense_walks(matrix, alpha / (float(torch.linalg.eigvalsh(matrix)[-1]) or 1))
    return (walks @ dense_similarity(data.x, kind) @ walks)[tuple(data.edge_index)].float()


@given(awkward_graphs(), st.sampled_from([0, 0.02, 0.3, 0.7, 0.99]), st.sampled_from(["jaccard", "cosine"]))
def test_scores_equal_the_dense_formula(data, alpha, kind):
    scores = Talos(alpha=alpha, similarity=kind).score(data)
    torch.testing.assert_close(scores, dense_scores(data, alpha, kind), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("alpha", [0.3, 0.99])
def test_scores_equal_the_dense_formula_on_cora(real_data, alpha):
    real_data("graphs/cora.npz")
    data = graphward.load("cora", split=None)
    torch.testing.assert_close(Talos(alpha=alpha).score(data), dense_scores(data, alpha), rtol=1e-3, atol=0)


def test_a_score_predicts_the_change_in_global_homophily():
    data = small_graph(120)
    matrix, similarity = dense_adjacency(data), dense_similarity(data.x, "jaccard")
    step = 0.3 / torch.linalg.eigvalsh(matrix)[-1]
    before, changes = (dense_walks(matrix, step) * similarity).sum(), []
    for first, second in data.edge_index.T[:100]:
        without = matrix.clone()
        without[first, second] = without[second, first] = 0
        changes.append((dense_walks(without, step) * similarity).sum() - before)
    predicted = -2 * step * Talos(alpha=0.3).score(data)[:100]
    # The prediction is of first order: it is off by step² (S_kk M_ll + S_ll M_kk), with S = M J M.
    torch.testing.assert_close(predicted.double(), torch.stack(changes), rtol=0, atol=float(4 * step**2))
    assert spearmanr(predicted, changes).statistic > 0.99


@pytest.mark.parametrize(
    ("name", "file", "radius"),
    [("cora", "cora", 14.391), ("polblogs", "polblogs", 74.082), ("photo", "amazon_electronics_photo", 122.540)],
)
def test_spectral_radius(real_data, name, file, radius):
    real_data(f"graphs/{file}.npz")
    data = graphward.load(name, split=None)
    assert spectral_radius(adjacency(data.edge_index, None, data.num_nodes)) == pytest.approx(radius, abs=1e-3)


@pytest.mark.parametrize(("name", "file"), [("cora", "cora"), ("photo", "amazon_electronics_photo")])
def test_the_sketch_ranks_edges_as_the_exact_scores_do(real_data, name, file):
    real_data(f"graphs/{file}.npz")
    data = graphward.load(name, split=None)
    exact, sketch = (Talos(alpha=0.3, solver=solver).score(data) for solver in ("exact", "sketch"))
    assert spearmanr(exact, sketch).statistic >= 0.99


def test_a_sketch_with_every_node_as_landmark_is_exact():
    data = small_graph()
    torch.testing.assert_close(
        Talos(alpha=0.5, solver="sketch").score(data), dense_scores(data, 0.5), rtol=2e-3, atol=0
    )


def test_the_solver_depends_on_size_alone():
    talos = Talos(alpha=0.3, edges_removed=0.1)
    assert [talos.purify(small_graph(nodes)).settings["solver"] for nodes in (200, 8000)] == ["exact", "sketch"]


def test_dense_real_features_take_cosine_and_no_features_take_the_identity():
    data = small_graph()
    data.x = torch.randn(200, 8)
    assert Talos().purify(data).settings["similarity"] == "cosine"
    with pytest.raises(GraphwardError, match="similarity=cosine"):
        Talos(similarity="jaccard")(data)
    data.x = torch.eye(200)
    expected = dense_scores(data, 0.3)
    data.x = None
    torch.testing.assert_close(Talos(alpha=0.3).score(data), expected, rtol=1e-3, atol=0)


@pytest.mark.parametrize(("amount", "removed"), [(0.2, 100), (7, 7), (1, 1), (0, 0), (0.0, 0), (500, 500)])
def test_the_lowest_edges_go(amount, removed):
    data = small_graph()
    talos = Talos(alpha=0.3, edges_removed=amount)
    kept = edge_set(talos(data))
    stays = torch.tensor([tuple(edge) in kept for edge in data.edge_index.T.tolist()])
    assert int((~stays).sum()) == 2 * removed
    scores = talos.score(data)
    assert (scores[~stays][:, None] <= scores[stays]).all()


def test_ties_break_the_same_way_however_the_edges_are_ordered():
    ring = graph_of([(node, (node + 1) % 40) for node in range(40)], 40, x=torch.eye(40))
    shuffled = Data(x=ring.x, edge_index=ring.edge_index[:, torch.randperm(80)])
    talos = Talos(alpha=0, edges_removed=0.5)
    assert edge_set(talos(ring)) == edge_set(talos(shuffled))
    assert pairs_of(talos(ring))[0].min() < 10


def test_it_composes_and_keeps_attributes_masks_labels_and_loops():
    data = T.AddSelfLoops()(small_graph())
    data.edge_attr = data.edge_index.T.float()
    purified = T.Compose([Talos(alpha=0.3, edges_removed=0.2), T.NormalizeFeatures()])(data)
    assert torch.equal(purified.edge_attr, purified.edge_index.T.float())
    assert torch.equal(purified.y, data.y)
    assert torch.equal(purified.test_mask, data.test_mask)
    assert purified.num_edges == data.num_edges - 200


def test_auto_cleans_an_attacked_graph_and_spares_one_with_useless_features():
    data = small_graph(1500, features=300)
    attacked = DICE(insert_share=1)(data, 3000).apply(data)
    assert Talos().purify(attacked).settings["share_removed"] >= 0.2
    data.x = None
    assert Jaccard().purify(data).data.num_edges == data.num_edges


def test_auto_offers_no_cut_by_scores_that_all_tie():
    data = small_graph(100)
    data.x = None
    cuts = [each.settings for each in Talos().candidates(data, NO_CACHE) if each.strength]
    assert {each["alpha"] for each in cuts} == {0.1, 0.3, 0.5, 0.7}


def test_without_labels_it_asks_for_an_amount():
    data = small_graph()
    bare = Data(x=data.x, edge_index=data.edge_index)
    with pytest.raises(GraphwardError, match=r"give a value for defense\.edges_removed"):
        Talos()(bare)
    assert Talos(edges_removed=0.2)(bare).num_edges == 800


@pytest.mark.parametrize(("homophily", "warned"), [(0.3, True), (0.85, False)])
def test_weak_homophily_is_said_aloud(caplog, homophily, warned):
    with caplog.at_level(logging.WARNING, "graphward"):
        Talos(alpha=0.3, edges_removed=0.1)(small_graph(1500, degree=10, homophily=homophily, classes=5))
    assert ("Homophily is weak" in caplog.text) == warned


def test_one_scoring_serves_every_amount(tmp_path):
    data, cache = small_graph(), Cache(tmp_path)
    for amount in (0.1, 0.3):
        Talos(alpha=0.3, edges_removed=amount).purify(data, cache=cache)
    assert len(list(tmp_path.rglob("*.npz"))) == 1
    Talos(alpha=0.5, edges_removed=0.1).purify(data, cache=cache)
    assert len(list(tmp_path.rglob("*.npz"))) == 2


@pytest.mark.parametrize(
    "settings", [{"alpha": 1}, {"alpha": -0.1}, {"alpha": "high"}, {"edges_removed": 1.0}, {"edges_removed": -1}]
)
def test_bad_settings_name_their_key(settings):
    with pytest.raises(GraphwardError, match=f"defense.{next(iter(settings))}"):
        Talos(**settings)


def test_cosine_by_hand_with_an_empty_row():
    data = graph_of([(0, 1), (0, 2), (0, 3)], 4, x=torch.tensor([[1.0, 0], [2, 0], [0, 1], [0, 0]]))
    assert Jaccard(similarity="cosine").score(data)[:3].tolist() == [1, 0, 0]


@given(awkward_graphs(), st.sampled_from(["jaccard", "cosine"]))
def test_edge_similarity_equals_the_dense_formula(data, kind):
    expected = dense_similarity(data.x, kind)[tuple(data.edge_index)].float()
    torch.testing.assert_close(Jaccard(similarity=kind).score(data), expected)


def test_jaccard_removes_what_deeprobust_removes(deeprobust):
    from graphward.graph.deeprobust import contained, edges_of, to_deeprobust

    data = small_graph()
    graph = to_deeprobust(data)
    peer = deeprobust.defense.GCNJaccard(nfeat=60, nhid=16, nclass=3, device="cpu")
    peer.threshold = 0.111
    with contained(0):
        theirs = edges_of(peer.drop_dissimilar_edges(graph.features, graph.adj))
    assert edge_set(Jaccard(threshold=0.111)(data)) == edge_set(Data(edge_index=theirs)) != edge_set(data)


def test_jaccard_never_silently_deletes_every_edge():
    data = small_graph()
    data.x = None
    with pytest.raises(GraphwardError, match="every edge"):
        Jaccard(threshold=0.01)(data)


@pytest.mark.parametrize("node", [7, -1])
def test_an_edge_to_a_missing_node_is_refused(node):
    data = Data(x=torch.eye(3), edge_index=torch.tensor([[0, 1], [1, node]]))
    with pytest.raises(GraphwardError, match=f"names node {node}"):
        Talos(edges_removed=0.2)(data)
    with pytest.raises(GraphwardError, match=f"names node {node}"):
        adjacency(data.edge_index, None, 3)


def test_missing_feature_values_are_refused():
    data = small_graph()
    data.x[3, 3] = torch.nan
    with pytest.raises(GraphwardError, match="NaN"):
        Talos()(data)


def test_the_narrow_sketch_of_a_large_graph_ranks_edges_as_the_exact_scores_do(monkeypatch):
    monkeypatch.setattr("graphward.graph.global_homophily._LARGE_SKETCH", 0)
    monkeypatch.setattr("graphward.graph.global_homophily._LARGE_BLOCK", 0)
    data = graphward.load("synthetic", nodes=1500, features=100, split=None)
    exact, sketch = (Talos(alpha=0.3, solver=solver).score(data) for solver in ("exact", "sketch"))
    assert spearmanr(exact, sketch).statistic >= 0.995
