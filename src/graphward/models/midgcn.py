"""Mid-GCN (Huang et al., WWW 2023): a GCN whose filter (αI - S)(I + S) passes the middle frequencies.

S = D^(-1/2) A D^(-1/2) has no loops.
"""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.features import compact
from graphward.graph.sparse import SparseMatrix
from graphward.models.layers import Dropout, Linear, unit_sum_rows
from graphward.support.errors import check_count, check_flag, check_number


class MidGCN(nn.Module):
    """A two-layer GCN that passes the middle frequencies of the graph, which attacks disturb least.

    From Huang et al., *Robust Mid-Pass Filtering Graph Convolutional Networks*, WWW 2023.

    Args:
        hidden: The width of the hidden layer.
        dropout: The share of inputs and of hidden units that is dropped in training.
        alpha: The α of the filter (αI - S)(I + S), from 0 to 2, where S is the normalised adjacency without loops.
        normalise: Whether each node's features are scaled to sum to 1. Turn it off where a node has hundreds.

    Example:
        >>> from graphward.models import MidGCN
        >>> model = MidGCN(in_channels=data.num_features, out_channels=3, hidden=32)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    hops = 4
    takes_sparse_features = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 256,
        dropout: float = 0.6,
        alpha: float = 0.5,
        normalise: bool = True,
    ) -> None:
        super().__init__()
        self.alpha = check_number("model.alpha", alpha, 0, 2, ends="[]")
        self.prepare = unit_sum_rows if check_flag("model.normalise", normalise) else compact
        self.dropout = Dropout(dropout)
        self.first = Linear(in_channels, check_count("model.hidden", hidden, 1))
        self.second = Linear(hidden, out_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        matrix = gcn_adjacency(edge_index, edge_weight, len(x), False)
        h = self._filter(matrix, self.first(self.dropout(self.prepare(x)))).relu()
        return self._filter(matrix, self.second(self.dropout(h))) + self.bias

    def _filter(self, matrix: SparseMatrix, h: Tensor) -> Tensor:
        low = h + matrix @ h
        return self.alpha * low - matrix @ low
