"""Small graphs, and the dense forms in which papers write their formulas."""

import torch
from hypothesis import strategies as st
from torch_geometric.data import Data

import graphward
from graphward.graph.edges import both_directions, undirected_pairs


def small_graph(nodes=200, **options):
    """Homophilous, with binary features, labels and a split."""
    return graphward.load("synthetic", nodes=nodes, **{"features": 60, "classes": 3, **options})


def graph_of(pairs, nodes, **attributes):
    edges = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    return Data(edge_index=both_directions(undirected_pairs(edges, nodes), nodes), num_nodes=nodes, **attributes)


@st.composite
def awkward_graphs(draw, most_nodes=25):
    """With isolated nodes, several components, empty feature rows, or no edge at all."""
    nodes = draw(st.integers(2, most_nodes))
    node = st.integers(0, nodes - 1)
    generator = torch.Generator().manual_seed(draw(st.integers(0, 999)))
    x = torch.rand(nodes, draw(st.integers(1, 12)), generator=generator) < draw(st.sampled_from([0.1, 0.3, 0.6]))
    x[0] = False
    return graph_of(draw(st.lists(st.tuples(node, node), max_size=3 * nodes)), nodes, x=x.float())


def dense_adjacency(data):
    """In double precision; row i lists the nodes that i aggregates from."""
    weight = data.get("edge_weight")
    values = torch.ones(data.edge_index.shape[1]) if weight is None else weight
    matrix = torch.zeros(data.num_nodes, data.num_nodes, dtype=torch.double)
    return matrix.index_put(tuple(data.edge_index.flip(0)), values.double(), accumulate=True)


def dense_normalised(adjacency):
    """Â."""
    looped = adjacency + torch.eye(len(adjacency), dtype=adjacency.dtype)
    scale = looped.sum(1).rsqrt()
    return scale[:, None] * looped * scale


def edge_set(data):
    return set(map(tuple, data.edge_index.T.tolist()))


def with_scrambled_test_labels(data):
    scrambled = data.clone()
    scrambled.y[data.test_mask] = torch.randint(int(data.y.max()) + 3, (int(data.test_mask.sum()),))
    return scrambled
