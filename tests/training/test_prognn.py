from functools import partial
from types import SimpleNamespace

import pytest
import torch
from graphs import dense_adjacency, dense_normalised, graph_of, small_graph
from torch.testing import assert_close

from graphward import GraphwardError
from graphward.graph.randomness import seeded
from graphward.models import ProGNN
from graphward.training import Recipe, fit, predict
from graphward.training.shrinkage import SingularValueShrinkage


@pytest.fixture(scope="module")
def data():
    return small_graph(100)


@pytest.mark.parametrize("symmetric", [False, True])
def test_learns_the_graph_and_weights_that_deeprobust_does(data, deeprobust, symmetric):
    options = {"alpha": 0.01, "beta": 1.5, "gamma": 2.0, "symmetric": symmetric}
    make = partial(ProGNN, dropout=0, smoothness=0.01, solver="exact", **options)
    result = fit(make, data, Recipe(lr=0.002, epochs=12, monitor="loss"))
    assert result.best_epoch == 11

    gcn = deeprobust.defense.GCN(60, 16, 3, dropout=0, device="cpu")
    with seeded(0):
        start = make(60, 3).gcn
    for conv, layer in ((gcn.gc1, start.first), (gcn.gc2, start.later[0])):
        conv.weight, conv.bias = layer.linear.weight, layer.bias
    steps = {"epochs": 12, "inner_steps": 2, "outer_steps": 1, "only_gcn": False, "debug": False}
    rates = {"lambda_": 0.01, "phi": 0, "lr": 0.002, "lr_adj": 0.01, "weight_decay": 5e-4}
    peer, a = deeprobust.defense.ProGNN(gcn, SimpleNamespace(**options, **steps, **rates), "cpu"), dense_adjacency(data)
    with pytest.warns(UserWarning, match="nuclear"):
        peer.fit(data.x, a.float(), data.y, data.train_mask, data.val_mask)

    assert result.model.correction.abs().max() > 0.05
    assert_close(a.float() + result.model.correction, peer.estimator.estimated_adj.data, atol=5e-4, rtol=0)
    assert_close(predict(result.model, data).log_softmax(1), gcn.eval()(data.x, peer.best_graph), atol=1e-3, rtol=0)


def shrunk(matrix, threshold):
    u, s, vt = torch.linalg.svd(matrix.double())
    return (u * (s - threshold).clamp(min=0) @ vt).float()


def test_tracking_follows_a_drifting_matrix_whose_rank_grows():
    torch.manual_seed(0)
    shrink, matrix = SingularValueShrinkage(0.05, tracking=True), torch.randn(200, 10) @ torch.randn(10, 200) / 50
    for _ in range(25):
        matrix = matrix + torch.randn(200, 2) @ torch.randn(2, 200) / 200 + torch.randn(200, 200) / 2000
        expected = shrunk(matrix, 0.05)
        # Each step brings directions 20 times the threshold; none may be missed by as much as half of it.
        assert torch.linalg.matrix_norm(shrink(matrix) - expected, 2) < 0.025
    assert shrink.basis is not None and shrink.basis.shape[1] < 120


@pytest.mark.parametrize(("huge", "precision", "error"), [(1, torch.float32, 5e-5), (12, torch.float64, 3e-4)])
def test_huge_singular_values_do_not_drown_the_small_ones(huge, precision, error):
    """The smoothness gradient of a node that has lost its edges is such a value. A few need no double precision."""
    torch.manual_seed(0)
    matrix = torch.randn(100, 100) / 500 - 300 * torch.rand(100, huge) @ torch.rand(huge, 100) / 33
    shrink = SingularValueShrinkage(0.015, False)
    assert_close(shrink(matrix.clone()), shrunk(matrix, 0.015), atol=error, rtol=0)
    assert shrink.precision == precision


def test_tracking_and_the_exact_solver_learn_the_same_graph():
    data = small_graph(200)
    make, recipe = partial(ProGNN, beta=8.0), Recipe(lr=1e-3, epochs=60, monitor="loss")
    tracked, exact = (fit(partial(make, solver=solver, dropout=0), data, recipe) for solver in ("tracking", "exact"))
    assert tracked.best_epoch == exact.best_epoch > 40
    learned = dense_adjacency(data) + exact.model.correction
    assert 0 < (tracked.model.correction - exact.model.correction).norm() < 0.02 * learned.norm()


def test_later_flips_land_on_the_learned_graph(data):
    model = fit(ProGNN, data, Recipe(epochs=5)).model
    flipped = graph_of([*data.edge_index.T.tolist()[40:], [0, 99], [1, 98]], 100, x=data.x)
    a = dense_normalised((dense_adjacency(flipped) + model.correction).clamp(0, 1)).float()
    first, second = model.gcn.first, model.gcn.later[0]
    expected = a @ (a @ data.x @ first.linear.weight + first.bias).relu() @ second.linear.weight + second.bias
    assert_close(predict(model, flipped), expected)
    with pytest.raises(GraphwardError, match="learned a graph of 100 nodes"):
        predict(model, small_graph(80))


def test_a_graph_too_large_is_refused_before_any_allocation():
    nodes = 10**6
    labelled = {
        "y": torch.arange(nodes) % 2,
        "train_mask": torch.arange(nodes) < 9,
        "val_mask": torch.arange(nodes) > 9,
    }
    with pytest.raises(GraphwardError, match=r"model=prognn on 1,000,000 nodes needs about [\d,.]+ GB.*talos"):
        fit(ProGNN, graph_of([[0, 1]], nodes, x=torch.ones(nodes, 1), **labelled))
