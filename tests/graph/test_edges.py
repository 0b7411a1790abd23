import numpy as np
import torch
from graphs import awkward_graphs, dense_adjacency, dense_normalised, edge_set, graph_of
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from graphward.graph.adjacency import gcn_adjacency, gcn_rows
from graphward.graph.edges import ascending_order, keep_edges, locate, pairs_of, share_of, toggled, with_pairs
from graphward.graph.reuse import fixed_inputs
from graphward.graph.sparse import SparseMatrix


def test_pairs_drop_loops_repeats_and_direction():
    data = Data(edge_index=torch.tensor([[2, 0, 1, 1, 3], [0, 2, 1, 0, 1]]), num_nodes=4)
    assert pairs_of(data).T.tolist() == [[0, 1], [0, 2], [1, 3]]
    assert locate(pairs_of(data), data.edge_index, 4).tolist() == [1, 1, -1, 0, 2]


@given(st.lists(st.integers(0, 9)), st.sampled_from([1, 2**40, 2**59]))
def test_the_ascending_order_is_stable_whether_or_not_positions_fit_in_the_keys(keys, scale):
    keys = torch.tensor(keys, dtype=torch.long) * scale
    assert torch.equal(ascending_order(keys, 10 * scale), keys.argsort(stable=True))


def test_a_wide_product_in_blocks():
    matrix, dense = torch.rand(20, 15_000).round(), torch.rand(15_000, 150).round()
    assert torch.equal(SparseMatrix.from_tensor(matrix) @ dense, matrix @ dense)


def test_locating_among_many_pairs():
    pairs = torch.stack([torch.arange(600_000), torch.arange(600_000) + 2])
    assert locate(pairs, torch.tensor([[599_999, 7, 4, 0], [600_001, 5, 5, 2]]), 600_002).tolist() == [
        599_999,
        5,
        -1,
        0,
    ]


def test_a_share_is_rounded_down_in_decimal():
    assert [share_of(100, share) for share in (0.29, 0.57, 0.999, 0)] == [29, 57, 99, 0]


@given(awkward_graphs(), st.randoms())
def test_flipping_twice_restores_a_graph(data, random):
    nodes = data.num_nodes
    flips = pairs_of(graph_of([(random.randrange(nodes), random.randrange(nodes)) for _ in range(9)], nodes))
    assert torch.equal(toggled(toggled(pairs_of(data), flips, nodes), flips, nodes), pairs_of(data))


def test_edge_attributes_follow_their_edges():
    data = graph_of([(0, 1), (1, 2)], 5, edge_weight=torch.tensor([2.0, 3, 4, 5]), edge_note=np.array(list("abcd")))
    kept = keep_edges(data, torch.tensor([False, False, True, True]))
    assert (kept.edge_weight.tolist(), list(kept.edge_note), kept.num_nodes) == ([4, 5], ["c", "d"], 5)
    changed = with_pairs(data, torch.tensor([[0, 3], [1, 4]]))
    assert edge_set(changed) == {(0, 1), (1, 0), (3, 4), (4, 3)}
    assert (changed.edge_weight.tolist(), changed.edge_note) == ([2, 3, 1, 1], ["a", "b", None, None])


@given(awkward_graphs())
def test_the_normalised_adjacency_and_its_gradients_equal_the_dense_ones(data):
    nodes = data.num_nodes
    data.edge_weight = weight = torch.linspace(0.1, 2, data.num_edges, requires_grad=True)
    h = torch.randn(nodes, 3, requires_grad=True)
    ours = gcn_adjacency(data.edge_index, weight, nodes) @ h
    theirs = dense_normalised(dense_adjacency(data)).float() @ h
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(out.square().sum(), (weight, h)) for out in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    rows = torch.tensor([nodes - 1, 0])
    torch.testing.assert_close(gcn_rows(data.edge_index, weight, nodes, rows) @ h, theirs[rows])


@given(awkward_graphs())
def test_rows_and_transposes_of_a_sparse_matrix(data):
    matrix, rows = SparseMatrix.from_tensor(data.x), torch.tensor([1, 0, 1])
    assert torch.equal(matrix.rows(rows).to_dense(), data.x[rows])
    assert torch.equal(matrix.T.to_dense(), data.x.T)


def test_results_are_reused_only_while_inputs_are_promised_fixed():
    edges = graph_of([(0, 1)], 3).edge_index
    with fixed_inputs():
        assert gcn_adjacency(edges, None, 3) is gcn_adjacency(edges, None, 3)
    edges[edges == 1] = 2
    assert gcn_adjacency(edges, None, 3).to_dense()[0, 2] > 0
