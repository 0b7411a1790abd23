"""GraphSAGE with the mean aggregator (Hamilton et al., NeurIPS 2017): H' = H W_self + mean(H) W + b."""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import mean_adjacency
from graphward.graph.features import Matrix
from graphward.models.layers import Linear, layer_widths
from graphward.models.stack import LayerStack


class SAGELayer(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, 2 * out_channels)  # both weights side by side: one pass over the features
        self.width = out_channels
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        own, message = (half.flatten(1) for half in self.linear(h).unflatten(1, (-1, 2, self.width)).unbind(2))
        return own + mean_adjacency(edge_index, edge_weight, h.shape[0]) @ message + self.bias


class SAGE(LayerStack):
    """GraphSAGE, in which each layer adds a map of a node's own state to a map of its neighbours' mean.

    It uses all neighbours, and does not sample them. Paper: Hamilton et al., NeurIPS 2017.

    Args:
        hidden: The width of each hidden layer.
        layers: The number of layers.
        dropout: The share of the hidden units that training drops.

    Example:
        >>> from graphward.models import SAGE
        >>> model = SAGE(in_channels=data.num_features, out_channels=3, hidden=32)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    widens = True  # see side_by_side.py

    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 16, layers: int = 2, dropout: float = 0.5
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([SAGELayer(*width) for width in widths], dropout)
