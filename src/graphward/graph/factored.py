"""A dense adjacency held as a product of factors, and how it travels on a `Data` beside its heaviest entries."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.edges import with_edge_index
from graphward.graph.sparse import SparseMatrix

# Negative entries can bring a row sum to zero or below, where the normalisation would explode.
LEAST_DEGREE = 0.1


@dataclass(frozen=True, eq=False)
class FactoredAdjacency:
    """The product of `factors`, which is applied and never formed. A single factor is the matrix itself."""

    factors: tuple[Tensor, ...]
    edges: tuple[Tensor, ...] = ()  # the edge_index and edge_weight that stand for it on a `Data`

    def __matmul__(self, dense: Tensor) -> Tensor:
        for factor in reversed(self.factors):
            dense = factor @ dense
        return dense

    @cached_property
    def scale(self) -> Tensor:
        """D^(-1/2) as a column, with D the row sums of A + I."""
        *others, last = self.factors
        with torch.enable_grad():  # kept for later calls, whichever mode the first came in
            return (FactoredAdjacency(tuple(others)) @ last.sum(1, keepdim=True) + 1).clamp(min=LEAST_DEGREE).rsqrt()

    def to(self, *args: Any, **kwargs: Any) -> "FactoredAdjacency":
        """What `Data.to` calls."""
        factors, edges = (tuple(part.to(*args, **kwargs) for part in parts) for parts in (self.factors, self.edges))
        return FactoredAdjacency(factors, edges)


Graph = Tensor | FactoredAdjacency


@dataclass(frozen=True)
class _Normalised:
    adjacency: FactoredAdjacency

    def __matmul__(self, dense: Tensor) -> Tensor:
        scaled = self.adjacency.scale * dense
        return self.adjacency.scale * (self.adjacency @ scaled + scaled)


def propagation(graph: Graph, edge_weight: Tensor | None, num_nodes: int) -> SparseMatrix | _Normalised:
    """Â, from an `edge_index` or from factors. Either supports `@`."""
    return gcn_adjacency(graph, edge_weight, num_nodes) if isinstance(graph, Tensor) else _Normalised(graph)


def with_weighted_edges(data: Data, edge_index: Tensor, edge_weight: Tensor) -> Data:
    """A shallow copy with a new graph on the same nodes. An edge that it had before keeps its other attributes."""
    changed = copy.copy(data)
    del changed["factored"], changed["edge_weight"]
    changed = with_edge_index(changed, edge_index)
    changed.edge_weight = edge_weight
    return changed


def with_factors(data: Data, adjacency: FactoredAdjacency, edge_index: Tensor, edge_weight: Tensor) -> Data:
    """A shallow copy whose graph is `adjacency` for the models that take factors, and the edges for all else."""
    changed = with_weighted_edges(data, edge_index, edge_weight)
    changed.factored = replace(adjacency, edges=(edge_index, edge_weight))
    return changed


def factors_of(data: Data) -> FactoredAdjacency | None:
    """The factors on `data`, unless its edges have been changed since: the change would else go unseen."""
    adjacency, weight = data.get("factored"), data.get("edge_weight")
    if adjacency is None or weight is None or weight.requires_grad or len(adjacency.factors[0]) != data.num_nodes:
        return None
    return adjacency if all(map(torch.equal, adjacency.edges, (data.edge_index, weight))) else None
