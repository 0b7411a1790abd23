"""GPR-GAE against its formula, and as a purifier that is fitted once."""

import pytest
import torch
from graphs import dense_adjacency, graph_of, small_graph
from torch.linalg import matrix_power
from torch.nn.functional import elu
from torch.testing import assert_close

from graphward import GraphwardError
from graphward.attacks import DICE
from graphward.defenses import GPRGAE
from graphward.defenses.stand_ins import stand_in
from graphward.graph.edges import locate, pairs_of, unordered_edges
from graphward.graph.labels import without_labels
from graphward.support.cache import Cache


@pytest.fixture(scope="module")
def data():
    return small_graph(200, features=100, homophily=0.95)


@pytest.fixture(scope="module")
def fitted(data):
    return GPRGAE(hidden=8, hops=3, epochs=80).purify(without_labels(data)).fitted


def test_the_formula(data, fitted):
    state = {name: values.double() for name, values in fitted.state_.items()}
    a = dense_adjacency(data)
    h, present = data.x.double() @ state["first.linear.weight"] + state["first.bias"], a > 0
    for _ in range(5):
        scale = a.sum(1).clamp(min=1e-30).rsqrt()
        powers = [matrix_power(scale[:, None] * a * scale, m) @ h for m in range(4)]
        z = torch.cat([h, *(sum(state["gamma"][k - 1, m] * powers[m] for m in range(k + 1)) for k in (1, 2, 3))], 1)
        joined = torch.cat([z[nodes] for nodes in present.nonzero().T], dim=1)
        hidden = elu(joined) @ torch.cat([state["source.weight"], state["target.weight"]], 1).T + state["source.bias"]
        scores = a.masked_scatter(present, (elu(hidden) @ state["last.weight"].T + state["last.bias"]).sigmoid())
        before, a = a.sum(), (scores + scores.T) / 2
        if abs(a.sum() / before - 1) <= 1e-4:
            break
    assert_close(dense_adjacency(fitted(data)), a, atol=1e-4, rtol=1e-4)


def test_edges_inserted_after_the_fit_score_low(data, fitted):
    perturbation = DICE()(data, 100)
    attacked = perturbation.apply(data)
    scores, is_new = fitted.purify(attacked).scores, locate(pairs_of(data), pairs_of(attacked), 200) < 0
    assert (scores[is_new, None] < scores[~is_new]).double().mean() > 0.8


def test_the_stand_in_is_the_defense_on_a_real_graph_and_sees_absent_edges(data, fitted):
    pairs = pairs_of(data)
    weight = (torch.arange(pairs.shape[1]) % 5 > 0).float().requires_grad_()
    relaxed = graph_of([], 200)
    relaxed.edge_index, relaxed.edge_weight = stand_in(fitted, data)(unordered_edges(pairs), weight.repeat(2))
    real = fitted(graph_of(pairs[:, weight > 0].T.tolist(), 200, x=data.x))
    assert_close(dense_adjacency(relaxed), dense_adjacency(real), atol=1e-5, rtol=1e-5)
    (gradient,) = torch.autograd.grad(relaxed.edge_weight.sum(), weight)
    assert gradient.isfinite().all() and (gradient[weight == 0] > 0).all()
    # Beyond its own score, a present edge moves the scores of others.
    assert not torch.allclose(gradient[weight > 0], 2 * relaxed.edge_weight[: len(weight)][weight > 0], atol=1e-3)


def test_it_is_trained_once(data, fitted, tmp_path, monkeypatch):
    first = GPRGAE(hidden=4, epochs=2).purify(data, cache=Cache(tmp_path)).scores
    monkeypatch.delattr(GPRGAE, "_trained")
    assert torch.equal(GPRGAE(hidden=4, epochs=2).purify(data, cache=Cache(tmp_path)).scores, first)
    assert fitted(graph_of([], 7, x=data.x[:7])).num_edges == 0
    assert fitted(graph_of([(0, 1)], 7, x=data.x[:7])).num_edges == 2


@pytest.mark.parametrize("pairs", [[(0, 1)], [(0, 1), (1, 2), (0, 2)]])
def test_a_tiny_or_complete_graph(pairs):
    assert GPRGAE(epochs=2)(graph_of(pairs, 3, x=torch.eye(3))).edge_weight.isfinite().all()


def test_what_it_refuses(data):
    with pytest.raises(GraphwardError, match="has none"):
        GPRGAE()(graph_of([], 200, x=data.x))
    with pytest.raises(GraphwardError, match=r"defense\.rounds must be"):
        GPRGAE(rounds=0)
