"""A perceptron that ignores the edges: the floor that any defense has to beat."""

import torch
from torch import Tensor, nn

from graphward.graph.features import Matrix
from graphward.models.layers import Linear, layer_widths
from graphward.models.stack import LayerStack


class DenseLayer(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        return self.linear(h) + self.bias


class MLP(LayerStack):
    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 64, layers: int = 2, dropout: float = 0.5
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([DenseLayer(*width) for width in widths], dropout)
