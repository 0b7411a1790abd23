import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.nn.models import GCN, MLP

from graphward import GraphwardError, load
from graphward.datasets.synthetic import generate
from graphward.graph.edges import both_directions, degrees, edge_attributes, pairs_of
from graphward.graph.homophily import edge_homophily
from graphward.graph.randomness import seeded


@given(nodes=st.integers(100, 400), degree=st.integers(1, 12), homophily=st.floats(0, 1), classes=st.integers(2, 6))
def test_the_settings_are_met_exactly(nodes, degree, homophily, classes):
    data = generate(nodes, degree, homophily, features=9, classes=classes)
    pairs = pairs_of(data)
    assert torch.equal(data.edge_index, both_directions(pairs, nodes)) and not edge_attributes(data)
    assert pairs.shape[1] == round(nodes * degree / 2)
    assert edge_homophily(pairs, data.y) == pytest.approx(homophily, abs=1 / pairs.shape[1])
    assert (data.x.shape, data.x.unique().tolist(), len(data.y.unique())) == ((nodes, 9), [0, 1], classes)


def test_a_complete_graph_can_be_drawn():
    assert generate(nodes=10, degree=9, homophily=20 / 45, classes=2).num_edges == 90


def test_the_seed_alone_decides_the_graph():
    assert torch.equal(generate().x, generate().x) and torch.equal(generate().edge_index, generate().edge_index)
    assert not torch.equal(generate().edge_index, generate(seed=1).edge_index)


def test_the_default_is_about_as_hard_as_cora():
    data = load("synthetic")

    def accuracy(model, *inputs):
        optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
        for _ in range(60):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(*inputs)[data.train_mask], data.y[data.train_mask]).backward()
            optimizer.step()
        return (model.eval()(*inputs).argmax(1) == data.y)[data.test_mask].float().mean()

    with seeded(0):
        assert 0.58 < accuracy(MLP([300, 16, 5], dropout=0.5, norm=None), data.x) < 0.73
        assert 0.84 < accuracy(GCN(300, 16, 2, 5, dropout=0.5, cached=True), data.x, data.edge_index) < 0.92
    source, target = pairs_of(data)
    linked, unlinked = (torch.cosine_similarity(data.x[source], data.x[other]) for other in (target, target.flip(0)))
    assert (linked > unlinked).float().mean() > 0.75
    assert degrees(pairs_of(data), data.num_nodes).min() > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": 2.5}, "dataset.nodes"),
        ({"degree": 0}, "dataset.degree"),
        ({"homophily": 1.2}, "dataset.homophily"),
        ({"classes": 1}, "dataset.classes"),
        ({"largest_component": "yes"}, "dataset.largest_component"),
        ({"nodes": 10}, "room for 5 edges within classes"),
        ({"nodes": 10**12}, "needs about"),
    ],
)
def test_bad_settings_name_their_key(settings, message):
    with pytest.raises(GraphwardError, match=message):
        generate(**settings)
