"""SVD, GDC, GARNET and second-order Jaccard against their formulas, and DeepRobust's two purifiers."""

import itertools

import pytest
import torch
from graphs import (
    awkward_graphs,
    dense_adjacency,
    dense_normalised,
    edge_set,
    graph_of,
    small_graph,
    with_scrambled_test_labels,
)
from hypothesis import given
from torch.nn.functional import normalize
from torch.testing import assert_close

from graphward import GraphwardError, models
from graphward.defenses import GARNET, GDC, SVD, Chain, DeepRobustJaccard, DeepRobustSVD, Jaccard, Jaccard2, Talos
from graphward.defenses import jaccard2 as second_order
from graphward.graph.edges import keep_edges, pairs_of
from graphward.graph.factored import LEAST_DEGREE, factors_of
from graphward.support.cache import Cache
from graphward.training import predict


@pytest.fixture(scope="module")
def data():
    return small_graph(150)


def truncated(matrix, rank):
    u, s, vt = torch.linalg.svd(matrix)
    return u[:, :rank] * s[:rank].sqrt(), vt[:rank].T * s[:rank].sqrt()


def product(data):
    return (factors_of(data) @ torch.eye(data.num_nodes)).double()


@pytest.mark.parametrize(("nodes", "rank"), [(150, 10), (150, 60), (700, 20)])
def test_svd_is_the_truncated_matrix_and_its_edges_are_the_heavy_entries(nodes, rank):
    data = small_graph(nodes)
    left, right = truncated(dense_adjacency(data), rank)
    expected, purified = left @ right.T, SVD(rank=rank)(data)
    assert_close(product(purified), expected, atol=1e-3, rtol=0)
    assert [factor.numel() for factor in factors_of(purified).factors] == [nodes * rank] * 2
    clear = (expected - 0.1).abs() > 1e-3
    heavy = (expected * (expected >= 0.1)).fill_diagonal_(0)
    assert_close(dense_adjacency(purified)[clear], heavy[clear], atol=1e-3, rtol=0)


def gcn_on(matrix, model, x):
    first, second = model.first, model.later[0]
    return matrix @ (matrix @ x @ first.linear.weight + first.bias).relu() @ second.linear.weight + second.bias


def test_a_gcn_runs_on_the_whole_approximation_until_the_edges_change(data):
    model, purified = models.GCN(60, 3), SVD(rank=10)(data).to("cpu").clone()
    assert_close(predict(model, purified), gcn_on(dense_normalised(product(purified)).float(), model, data.x))
    for cut in (keep_edges(purified, purified.edge_weight > 0.2), Chain(SVD(rank=10), Talos(edges_removed=5))(data)):
        assert_close(predict(model, cut), gcn_on(dense_normalised(dense_adjacency(cut)).float(), model, data.x))


def test_a_row_sum_below_zero_is_raised_to_the_floor():
    # A weight of -5 stands in for the negative entries that truncation leaves.
    graph = graph_of([[0, 1], [1, 2], [2, 3]], 4, x=torch.eye(4), edge_weight=torch.tensor([-5.0, -5, 1, 1, 1, 1]))
    model, purified = models.GCN(4, 2), SVD(rank=2)(graph)
    looped = product(purified).float() + torch.eye(4)
    assert looped.sum(1).min() < 0
    scale = looped.sum(1).clamp(min=LEAST_DEGREE).rsqrt()
    assert_close(
        predict(model, purified), gcn_on(scale[:, None] * looped * scale, model, graph.x), atol=1e-3, rtol=1e-4
    )


def pagerank(data, alpha):
    return alpha * torch.linalg.inv(torch.eye(data.num_nodes) - (1 - alpha) * dense_normalised(dense_adjacency(data)))


@pytest.mark.parametrize(("solver", "tolerance"), [("exact", 2e-4), ("push", 3e-4)])
@pytest.mark.parametrize(("alpha", "k"), [(0.15, 16), (0.4, 200)])
def test_gdc_keeps_each_row_s_largest_pagerank_scores(data, solver, tolerance, alpha, k, monkeypatch):
    monkeypatch.setattr("graphward.defenses.gdc._PUSH_TOLERANCE", 1e-6)
    scores, found = pagerank(data, alpha), dense_adjacency(GDC(alpha=alpha, k=k, solver=solver)(data))
    kept = found > 0
    assert kept.sum(1).max() <= k and kept.diagonal().all()
    assert_close(found, normalize(scores * kept, p=1), atol=tolerance, rtol=0)
    assert ((scores * ~kept).amax(1) <= scores.masked_fill(~kept, 1).amin(1) + tolerance).all()
    assert ((scores * ~kept).amax(1)[kept.sum(1) < k] < tolerance).all()


def test_the_push_misplaces_no_more_weight_than_its_tolerance_allows(data):
    exact, pushed = (dense_adjacency(GDC(alpha=0.15, k=150, solver=solver)(data)) for solver in ("exact", "push"))
    assert 0 < (exact - pushed).abs().sum(1).max() < 1e-4 * (data.num_edges + data.num_nodes)


def test_a_gcn_takes_gdc_s_rows_as_they_are(data, tmp_path):
    model, gdc = models.GCN(60, 3), GDC(alpha=0.15, k=16)
    for _ in ("computed", "cached"):
        purified = gdc.purify(data, cache=Cache(tmp_path)).data
        assert_close(predict(model, purified), gcn_on(dense_adjacency(gdc(data)).float(), model, data.x))


@pytest.mark.parametrize("features", [False, True])
def test_garnet(data, features):
    # Random weights part the nodes whose distances would tie.
    graph, noise = data.clone(), torch.rand(150, 150, generator=torch.Generator().manual_seed(0)) + 0.5
    graph.edge_weight = (noise + noise.T)[tuple(data.edge_index)]
    a = dense_adjacency(graph)
    scale = a.sum(1).rsqrt().nan_to_num(posinf=0)
    s = scale[:, None] * a * scale
    left, right = (torch.cat([side, s @ s @ data.x.double() / 2 * features], 1) for side in truncated(s, 20))
    distances = torch.cdist(left, left).fill_diagonal_(torch.inf)
    near = distances <= distances.kthvalue(8).values[:, None]
    weights = left @ right.T
    expected = weights * (near | near.T) * (weights > 0.01)
    found = dense_adjacency(GARNET(rank=20, k=8, features=features, gamma=0.01)(graph))
    linked = a.sum(1) > 0  # isolated nodes all lie at the origin, and tie
    assert_close(found[linked][:, linked], expected[linked][:, linked], atol=1e-3, rtol=0)
    assert (expected > 0).sum() > 500


@pytest.mark.parametrize("paths_at_once", [2**22, 50])
def test_jaccard2_cuts_the_weaker_edge_of_each_path_with_dissimilar_ends(data, paths_at_once, monkeypatch):
    monkeypatch.setattr(second_order, "_PATHS_AT_ONCE", paths_at_once)
    shared, a = data.x @ data.x.T, dense_adjacency(data)
    similarity = shared / (data.x.sum(1) + data.x.sum(1)[:, None] - shared).clamp(min=1)
    removed = {(u, v) for u, v in pairs_of(data).T.tolist() if similarity[u, v] < 0.06}
    first_order = len(removed)
    for middle in range(150):
        for ends in itertools.combinations(a[middle].nonzero().flatten().tolist(), 2):
            if similarity[ends] < 0.06:
                removed.add(min((float(similarity[end, middle]), tuple(sorted((end, middle)))) for end in ends)[1])
    assert first_order < len(removed) < data.num_edges / 2
    assert edge_set(data) - edge_set(Jaccard2(threshold=0.06)(data)) == removed | {pair[::-1] for pair in removed}


@pytest.mark.parametrize(
    ("kind", "keys"), [(SVD, ["rank"]), (GDC, ["alpha", "k"]), (GARNET, ["k", "features"]), (Jaccard2, ["threshold"])]
)
def test_auto_reports_settings_that_give_the_same_graph_and_sees_no_test_label(data, kind, keys):
    chosen = kind().purify(data)
    assert chosen.settings == kind().purify(with_scrambled_test_labels(data)).settings
    fixed = kind(**{key: chosen.settings[key] for key in keys})(data)
    assert_close(dense_adjacency(fixed), dense_adjacency(chosen.data), atol=5e-3, rtol=0)
    with pytest.raises(GraphwardError, match="validation nodes"):
        kind()(graph_of(data.edge_index.T.tolist(), 150, x=data.x))


def test_svd_auto_truncates_a_graph_of_two_noisy_blocks():
    generator, y = torch.Generator().manual_seed(0), torch.arange(400) % 2
    chance = torch.where(y == y[:, None], 0.07, 0.03)
    pairs = (torch.rand(400, 400, generator=generator) < chance).triu(1).nonzero().tolist()
    masks = {"train_mask": torch.arange(400) < 100, "val_mask": torch.arange(400) >= 100}
    graph = graph_of(pairs, 400, x=torch.randn(400, 100, generator=generator), y=y, **masks)
    assert SVD().purify(graph).settings["rank"] <= 15


@given(awkward_graphs())
def test_awkward_graphs_give_finite_weights(graph):
    garnet = GARNET(rank=2, k=3, features=True, gamma=0)
    for purify in (SVD(rank=1), GDC(alpha=0.2, k=4), GDC(alpha=0.2, k=40, solver="push"), garnet):
        purified = purify(graph)
        assert purified.num_nodes == graph.num_nodes and (purified.edge_weight > 0).all()
        assert predict(models.GCN(graph.x.shape[1], 2), purified).isfinite().all()
    assert (Jaccard2().score(graph) <= Jaccard().score(graph)).all()


def test_without_features_no_purifier_silently_drops_every_edge(data):
    bare = data.clone()
    bare.num_nodes, bare.x = 150, None
    assert edge_set(Jaccard2()(bare)) == edge_set(data)
    assert all(kind()(bare).num_edges for kind in (SVD, GDC, GARNET))
    with pytest.raises(GraphwardError, match="would remove every edge"):
        Jaccard2(threshold=0.01)(bare)
    with pytest.raises(GraphwardError, match=r"defense\.features=false"):
        GARNET(features=True)(bare)


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [
        (SVD, "rank", 0),
        (SVD, "rank", 151),
        (SVD, "cutoff", 0),
        (GDC, "alpha", 1),
        (GDC, "k", 0.5),
        (GARNET, "gamma", 1e9),
        (GARNET, "features", "yes"),
    ],
)
def test_a_wrong_setting_is_named(data, kind, key, value):
    with pytest.raises(GraphwardError, match=f"defense.{key}"):
        kind(**{key: value})(data)


def test_a_dense_result_is_refused_on_a_large_graph_and_full_rank_costs_nothing():
    graph = graph_of([[0, 1]], 10**6)
    for purify, key in ((SVD(rank=500_000), "rank"), (GDC(alpha=0.15, k=10**6), "k")):
        with pytest.raises(GraphwardError, match=f"GB.*Lower defense.{key}"):
            purify(graph)
    assert edge_set(SVD(rank=10**6)(graph)) == edge_set(graph)


def test_deeprobust_s_purifiers_agree_with_ours(data, deeprobust):
    assert (
        edge_set(DeepRobustJaccard(threshold=0.06)(data)) == edge_set(Jaccard(threshold=0.06)(data)) != edge_set(data)
    )
    assert_close(product(DeepRobustSVD(rank=10)(data)), product(SVD(rank=10)(data)), atol=1e-3, rtol=0)


def test_deeprobust_s_purifiers_refuse_what_they_cannot_do(data, deeprobust):
    with pytest.raises(GraphwardError, match="would remove every edge"):
        DeepRobustJaccard()(graph_of([[0, 1]], 2, x=torch.eye(2)))
    with pytest.raises(GraphwardError, match="Use defense=jaccard"):
        DeepRobustJaccard()(graph_of([[0, 1]], 2, x=torch.zeros(2, 2)))
    with pytest.raises(GraphwardError, match="defense=svd keeps the factors"):
        DeepRobustSVD().check(graph_of([], 10**6))
