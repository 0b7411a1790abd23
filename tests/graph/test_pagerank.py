import torch
from graphs import small_graph
from torch.testing import assert_close

from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.edges import pairs_of, unordered_edges
from graphward.graph.pagerank import differentiable_top_rows


def test_the_top_rows_have_the_gradient_of_the_dense_inverse():
    torch.manual_seed(0)
    pairs = pairs_of(small_graph(40))
    weight, pull = torch.rand(pairs.shape[1], dtype=torch.double, requires_grad=True), torch.randn(40, 5)
    normalised = gcn_adjacency(unordered_edges(pairs), weight.repeat(2), 40)
    ours = differentiable_top_rows(normalised, 0.15, 5)
    dense = torch.linalg.inv(torch.eye(40) - 0.85 * normalised.to_dense()).topk(5)
    assert_close(ours[0], dense.values)
    assert_close(*(torch.autograd.grad((top * pull).sum(), weight, retain_graph=True) for top, _ in (ours, dense)))
