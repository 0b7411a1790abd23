"""The shortcuts that make training fast give what the plain computation gives."""

import pytest
import torch
from graphs import dense_adjacency, small_graph
from torch.nn.functional import elu, leaky_relu
from torch.testing import assert_close

from graphward import models
from graphward.graph import neighbourhoods
from graphward.graph.neighbourhoods import entry_distances
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.models import gat, grand
from graphward.models.layers import Dropout
from graphward.training import Recipe, fit, module


@pytest.fixture
def data():
    torch.manual_seed(0)
    return small_graph(70).clone()


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_sparse_dropout_draws_independently_and_has_the_gradient_of_its_draw(share):
    torch.manual_seed(0)
    x = torch.rand(200, 90) * (torch.rand(200, 90) < 0.5)
    weight, direction = torch.randn(90, 4, requires_grad=True), torch.randn(200, 4)
    copies = list(Dropout(share).copies(SparseMatrix.from_tensor(x), 10))
    for copy in copies:
        dense = copy.to_dense()
        assert_close(dense, x * (dense != 0) / (1 - share))
        assert_close(torch.autograd.grad(copy @ weight, weight, direction)[0], dense.T @ direction, atol=1e-4, rtol=0)
    dropped = torch.stack([copy.values == 0 for copy in copies]).float()
    assert_close(dropped.mean(1), torch.full((10,), share), atol=0.02, rtol=0)
    assert_close(dropped.corrcoef(), torch.eye(10), atol=0.05, rtol=0)


@pytest.mark.parametrize("most_entries", [0, 2**18])
@pytest.mark.parametrize("scale", [1, 300])
def test_attention_with_dropout_against_the_dense_formula(monkeypatch, data, most_entries, scale):
    monkeypatch.setattr(gat, "_MOST_ENTRIES", most_entries)
    layer, h = gat.GATLayer(6, 12, 3, 0.5).double(), (scale * torch.randn(70, 6).double()).requires_grad_()
    weight = torch.rand(data.num_edges).double().requires_grad_()
    a = torch.eye(70).double().index_put(tuple(data.edge_index.flip(0)), weight)
    kept = torch.rand(3, int((a > 0).sum())) < 0.5
    monkeypatch.setattr(layer.dropout, "kept", lambda _: kept.byte())
    heads = []
    for messages, attention, own in zip(layer.linear(h).chunk(3, 1), layer.attention, kept, strict=True):
        receiver, sender = (messages @ attention).T
        scores = leaky_relu(receiver[:, None] + sender, 0.2).masked_fill(
            dense_adjacency(data) + torch.eye(70) == 0, -1e9
        )
        shares = scores.softmax(1) * a
        heads.append(2 * (a > 0).masked_scatter(a > 0, own) * shares / shares.sum(1, keepdim=True) @ messages)
    ours, expected, direction = layer(h, data.edge_index, weight), torch.cat(heads, 1), torch.randn(70, 12).double()
    assert_close(ours, expected)
    inputs = (h, weight, layer.linear.weight, layer.attention)
    assert_close(*(torch.autograd.grad(each, inputs, direction) for each in (ours, expected)), atol=1e-5, rtol=1e-6)


def test_elu():
    h = torch.tensor([-200, -1, 0, 1e-3, 200.0], requires_grad=True)
    ours, expected = gat._ELU()(h), elu(h)
    assert_close(ours, expected)
    assert_close(*(torch.autograd.grad(each.sum(), h) for each in (ours, expected)))


def assert_same_fit(first, second):
    assert_close(torch.tensor(first.history), torch.tensor(second.history), atol=1e-4, rtol=0)
    assert_close(first.model.state_dict(), second.model.state_dict(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", [models.GCN, models.GAT, models.SoftMedian, models.SoftMedoid])
def test_training_on_the_labelled_rows_alone_changes_nothing(monkeypatch, data, kind):
    data.edge_weight, calls, head_at = torch.rand(data.num_edges), [], kind.head_at
    monkeypatch.setattr(kind, "head_at", lambda *given: calls.append(1) or head_at(*given))
    selected = fit(kind, data, Recipe(epochs=5))
    monkeypatch.setattr(module, "_FEW", 0)
    assert_same_fit(selected, fit(kind, data, Recipe(epochs=5)))
    assert len(calls) == 10


def test_grand_gives_the_same_however_its_views_are_grouped(monkeypatch, data):
    together = fit(models.GRAND, data, Recipe(epochs=3))
    monkeypatch.setattr(grand, "_MOST_VALUES", 3 * 70 * 32)
    assert_same_fit(together, fit(models.GRAND, data, Recipe(epochs=3)))


@pytest.mark.parametrize("nodes", [500, 2**15, 2**15 + 1])  # keys have 32 bits up to the second
def test_the_weighted_median_in_many_blocks(nodes):
    torch.manual_seed(0)
    row = torch.arange(300).repeat_interleave(torch.randint(1, 300, (300,)))
    col, weights = torch.randint(nodes - 500, nodes, row.shape), 2.0 ** torch.randint(-3, 1, row.shape)
    h = torch.randn(nodes, 40)
    h[-100:] += 10  # the highest ranks
    medians = neighbourhoods.weighted_median(SparseMatrix.from_entries(row, col, weights, (300, nodes)), h)
    for index, median in enumerate(medians):
        values, order = h[col[row == index]].sort(0)
        below = weights[row == index][order].cumsum(0)
        assert torch.equal(median, values.gather(0, (below < below[-1] / 2).sum(0, keepdim=True))[0])


@pytest.mark.parametrize("most_differences", [0, 2**18])
def test_both_ways_to_distances_agree_with_all_pairs(most_differences, monkeypatch):
    monkeypatch.setattr("graphward.graph.neighbourhoods._MOST_DIFFERENCES", most_differences)
    points = 100 + torch.randn(30, 5, generator=torch.Generator().manual_seed(0))
    row, col = torch.ones(30, 30).tril().nonzero().T
    found = entry_distances(Pattern(row, col, (30, 30)), points, points)
    torch.testing.assert_close(found, torch.cdist(points.double(), points.double())[row, col].float())
    assert not found[row == col].any()
