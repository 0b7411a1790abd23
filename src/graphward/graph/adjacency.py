"""Adjacency matrices. Row i lists the nodes that i aggregates from, as in PyG's source-to-target flow."""

import torch
from torch import Tensor

from graphward.graph.edges import require_in_range
from graphward.graph.reuse import reused
from graphward.graph.sparse import Pattern, SparseMatrix


@reused
def _pattern(edge_index: Tensor, num_nodes: int, loops: bool) -> tuple[Pattern, Tensor]:
    require_in_range(edge_index, num_nodes)
    source, target = edge_index.long()
    if loops:
        bare = torch.ones(num_nodes, dtype=torch.bool, device=edge_index.device)
        bare[source[source == target]] = False
        nodes = bare.nonzero().flatten()
        source, target = torch.cat([source, nodes]), torch.cat([target, nodes])
    return Pattern.sorting(target, source, (num_nodes, num_nodes))


@reused
def adjacency(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, loops: bool = False) -> SparseMatrix:
    """A; with `loops`, each node that has no loop gets one of weight 1. Differentiable in the weights."""
    pattern, order = _pattern(edge_index, num_nodes, loops)
    if edge_weight is None:
        return SparseMatrix(pattern, torch.ones(len(order), device=order.device))
    values = torch.cat([edge_weight, edge_weight.new_ones(len(order) - len(edge_weight))])
    return SparseMatrix(pattern, values.index_select(0, order))


def inverse_power(degree: Tensor, power: float) -> Tensor:
    """degree ** -power, and 0 where the degree is not positive."""
    positive = degree > 0
    return torch.where(positive, degree, 1).pow(-power) * positive


@reused
def gcn_adjacency(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, loops: bool = True) -> SparseMatrix:
    """Â = D^(-1/2) (A + I) D^(-1/2), with D the row sums of A + I."""
    matrix = adjacency(edge_index, edge_weight, num_nodes, loops)
    scale = inverse_power(matrix.row_sums(), 0.5)
    return matrix.scaled(scale, scale)


@reused
def mean_adjacency(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, loops: bool = False) -> SparseMatrix:
    """D^(-1) A: the weighted mean over each node's neighbours."""
    matrix = adjacency(edge_index, edge_weight, num_nodes, loops)
    return matrix.scaled(inverse_power(matrix.row_sums(), 1))


def gcn_rows(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, nodes: Tensor) -> SparseMatrix:
    """The given rows of Â, without sorting the rest of the graph."""
    source, target = edge_index
    degree = torch.bincount(target, edge_weight, num_nodes).float().add_(1)
    degree[target[source == target].unique()] -= 1
    scale = inverse_power(degree, 0.5)
    is_wanted = torch.zeros_like(degree, dtype=torch.bool).index_fill_(0, nodes, True)
    wanted = is_wanted.index_select(0, target).nonzero().flatten()
    edges = edge_index.gather(1, wanted.expand(2, -1))
    matrix = adjacency(edges, None if edge_weight is None else edge_weight[wanted], num_nodes, True)
    return matrix.rows(nodes).scaled(scale[nodes], scale)
