"""GNNGuard (Zhang and Zitnik, NeurIPS 2020): each GCN layer weighs an edge by the cosine of its ends' inputs."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.adjacency import adjacency, inverse_power
from graphward.graph.edges import pairs_of
from graphward.graph.features import compact, node_features
from graphward.graph.reuse import reused
from graphward.graph.similarity import Cosine
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.models.layers import AffineLayer, Dropout
from graphward.support.errors import GraphwardError, check_choice, check_count, check_number

_THRESHOLDS = {"code": 0.1, "paper": 0.0}

Weights = tuple[SparseMatrix, Tensor]  # of the neighbours, and of each node itself


@reused
def _without_loops(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> SparseMatrix:
    proper = edge_index[0] != edge_index[1]
    return adjacency(edge_index[:, proper], None if edge_weight is None else edge_weight[proper], num_nodes)


@reused
def _feature_cosines(x: Tensor, pattern: Pattern) -> Tensor:
    return Cosine(compact(x)).on_pairs(torch.stack([pattern.row, pattern.col])).detach()


def _row_sums(matrix: SparseMatrix) -> Tensor:
    """As a product, which is several times faster than adding entries up one by one."""
    return (matrix @ matrix.values.new_ones(matrix.shape[1], 1)).flatten()


def _attention(graph: SparseMatrix, cosines: Tensor, variant: str, threshold: float) -> tuple[Weights, SparseMatrix]:
    """The layer's weights, and the graph that the next layer scores. An edge counts as a neighbour by its weight."""
    similar = graph.with_values(graph.values * (cosines.gt(0) & cosines.ge(threshold)))
    count, total = _row_sums(similar), _row_sums(similar.with_values(similar.values * cosines))
    shares = cosines * inverse_power(total, 1).index_select(0, graph.pattern.row) * similar.values
    if variant == "paper":
        return (graph.with_values(shares).scaled(count / (count + 1)), 1 / (count + 1)), graph
    return (graph.with_values(similar.values * shares.exp()), (1 / (count + 1)).exp()), similar


@reused
def _first_attention(
    x: Tensor, edge_index: Tensor, edge_weight: Tensor | None, variant: str, threshold: float
) -> tuple[Weights, SparseMatrix]:
    graph = _without_loops(edge_index, edge_weight, len(x))
    return _attention(graph, _feature_cosines(x, graph.pattern), variant, threshold)


def _propagate(weights: Weights, h: Tensor) -> Tensor:
    neighbours, own = weights
    scale = (_row_sums(neighbours) + own).rsqrt()[:, None]
    scaled = scale * h
    return scale * (neighbours @ scaled + own[:, None] * scaled)


class GNNGuard(nn.Module):
    """A GCN in which each layer weighs an edge by the cosine similarity of its two nodes, and drops dissimilar ones.

    No gradient passes through the similarities. Paper: Zhang and Zitnik, NeurIPS 2020.

    Args:
        hidden: The width of the hidden layer.
        dropout: The share of the hidden units that training drops.
        variant: `code` is the model in the authors' repository, which published comparisons use. `paper` follows the
            paper's equations, in which the second layer also remembers the first layer's weights.
        threshold: An edge with a lower similarity is dropped. None means 0.1 for `code`, and 0 for `paper`.

    Example:
        >>> from graphward.models import GNNGuard
        >>> model = GNNGuard(in_channels=data.num_features, out_channels=3, variant="paper")
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    has_fixed_stem = True
    takes_sparse_features = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 16,
        dropout: float = 0.5,
        variant: str = "code",
        threshold: float | None = None,
    ) -> None:
        super().__init__()
        self.variant = check_choice("model.variant", variant, _THRESHOLDS)
        self.threshold = _THRESHOLDS[variant] if threshold is None else check_number("model.threshold", threshold, 0, 1)
        # The code's rows do not sum to 1, so a neighbour's normalisation reads the hidden state of its own neighbours.
        self.hops = 3 if variant == "code" else 2
        self.dropout = Dropout(dropout)
        self.first = AffineLayer(in_channels, check_count("model.hidden", hidden, 1))
        self.second = AffineLayer(hidden, out_channels)
        self.memory = nn.Parameter(torch.rand(())) if variant == "paper" else None

    def check(self, data: Data) -> None:
        cosines = Cosine(compact(node_features(data))).on_pairs(pairs_of(data))
        if len(cosines) and not ((cosines > 0) & (cosines >= self.threshold)).any():
            raise GraphwardError(
                f"model=gnnguard would drop every edge: the highest cosine between neighbours' features is "
                f"{float(cosines.max()):.3g}. Lower model.threshold, or use another model on a graph without features."
            )

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.head(self.stem(x, edge_index, edge_weight))

    def stem(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> tuple[Tensor, Weights]:
        """The hidden state, and the second layer's weights."""
        before, graph = _first_attention(x, edge_index, edge_weight, self.variant, self.threshold)
        h = (_propagate(before, self.first.linear(compact(x))) + self.first.bias).relu()
        unit = nn.functional.normalize(h.detach())
        weights, _ = _attention(graph, graph.pattern.sampled_product(unit, unit), self.variant, self.threshold)
        if self.memory is not None:
            beta = self.memory.sigmoid()
            weights = (
                graph.with_values(weights[0].values.lerp(before[0].values, beta)),
                weights[1].lerp(before[1], beta),
            )
        return h, weights

    def head(self, state: tuple[Tensor, Weights], *graph: Tensor | None) -> Tensor:
        h, weights = state
        return _propagate(weights, self.second.linear(self.dropout(h))) + self.second.bias
