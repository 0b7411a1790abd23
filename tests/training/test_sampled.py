from functools import partial

import pytest
import torch
from graphs import small_graph
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn.models import GraphSAGE

from graphward import Classifier, GraphwardError, load
from graphward.graph.sampling import NeighbourSampler
from graphward.models import APPNP, GAT, GCN, SAGE, GNNGuard
from graphward.support.memory import assuming
from graphward.training import Recipe, accuracy, batches, fit, predict, sampled
from graphward.training.calling import forward

DATA = small_graph()
DATA.x = torch.cat([torch.arange(200.0)[:, None] / 200, DATA.x], dim=1)  # so that a node can be told in a sample


@given(seed=st.integers(0, 1000), fanout=st.integers(1, 6))
def test_a_sample_has_real_edges_once_each_and_keeps_the_degrees(seed, fanout):
    generator = torch.Generator().manual_seed(seed)
    seeds = torch.randperm(200, generator=generator)[:7]
    graph = NeighbourSampler(DATA).around(seeds, [fanout] * 2, generator)
    nodes, is_loop = (graph.x[:, 0] * 200).round().long(), graph.edge_index[0] == graph.edge_index[1]
    edges = list(map(tuple, nodes[graph.edge_index[:, ~is_loop]].T.tolist()))
    assert torch.equal(nodes[:7], seeds) and len(set(edges)) == len(edges)
    assert set(edges) <= set(map(tuple, DATA.edge_index.T.tolist())) and graph.edge_index[1].bincount().max() <= fanout
    heard = torch.bincount(graph.edge_index[1], graph.edge_weight - is_loop.float(), len(nodes))
    assert torch.allclose(heard, DATA.edge_index[1].bincount(minlength=200)[nodes].float(), atol=1e-4)


def test_every_neighbour_has_the_same_chance():
    sampler, hub = NeighbourSampler(DATA), DATA.edge_index[1].bincount().argmax()[None]
    generator = torch.Generator().manual_seed(0)
    drawn = torch.cat([sampler.around(hub, [3], generator).x[1:, 0] for _ in range(600)]).unique(return_counts=True)[1]
    assert len(drawn) == sampler.counts[hub] and drawn.max() < 1.7 * drawn.min()


@pytest.mark.parametrize("model", [GCN, SAGE, GAT, GNNGuard])
def test_batched_prediction_is_exact(monkeypatch, model):
    monkeypatch.setattr(batches, "_BATCH_EDGES", 3000)
    trained = fit(model, DATA, Recipe(epochs=3)).model
    with torch.no_grad():
        assert torch.allclose(batches.batched_logits(trained, DATA), forward(trained, DATA), atol=1e-4)


@pytest.mark.parametrize("model", [GCN, SAGE, partial(GraphSAGE, hidden_channels=16, num_layers=2)])
def test_sampled_training_learns_as_full_batches_do(model):
    full, in_batches = (
        accuracy(predict(fit(model, DATA, recipe).model, DATA), DATA.y, DATA.test_mask)
        for recipe in (Recipe(epochs=60), Recipe(epochs=30, batch_size=10))
    )
    assert in_batches > full - 0.06 > 0.5


def test_batches_are_chosen_only_where_the_graph_does_not_fit(monkeypatch):
    calls, around = [], NeighbourSampler.around
    monkeypatch.setattr(batches, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(sampled.NeighbourSampler, "around", lambda *given: calls.append(given[2]) or around(*given))
    classifier = Classifier(GCN, recipe=Recipe(epochs=1))
    classifier.fit(DATA).predict(DATA)
    assert not calls
    with assuming((100_000, "")):
        classifier.fit(DATA).predict(DATA)
    assert (calls[0], calls[-1]) == ([10, 10], [None, None])


def test_a_model_of_the_whole_graph_is_refused():
    with pytest.raises(GraphwardError, match="needs the whole graph"):
        fit(APPNP, DATA, Recipe(batch_size=8))


def test_on_pubmed_it_is_within_a_point(real_data):
    real_data("planetoid", "prognn")
    data = load("pubmed")
    full, in_batches = (
        accuracy(predict(fit(SAGE, data, recipe).model, data), data.y, data.test_mask)
        for recipe in (Recipe(), Recipe(epochs=25, batch_size=512))
    )
    assert in_batches > full - 0.01
