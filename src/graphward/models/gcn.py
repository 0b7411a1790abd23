"""GCN (Kipf and Welling, ICLR 2017): H' = Â H W + b."""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.features import Matrix
from graphward.models.layers import Linear, layer_widths
from graphward.models.stack import LayerStack


class GCNLayer(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        return gcn_adjacency(edge_index, edge_weight, h.shape[0]) @ self.linear(h) + self.bias


class GCN(LayerStack):
    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 16, layers: int = 2, dropout: float = 0.5
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([GCNLayer(*width) for width in widths], dropout)
