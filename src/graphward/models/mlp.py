"""A perceptron that ignores the edges."""

from torch import Tensor

from graphward.graph.features import Matrix
from graphward.models.layers import AffineLayer, layer_widths
from graphward.models.stack import LayerStack


class DenseLayer(AffineLayer):
    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        return self.linear(h) + self.bias


class MLP(LayerStack):
    """A multilayer perceptron. It ignores the edges, so it shows what the features alone achieve.

    Args:
        hidden: The width of each hidden layer.
        layers: The number of layers.
        dropout: The share of the hidden units that training drops.
        input_dropout: The share of the input features that training drops.

    Example:
        >>> from graphward.models import MLP
        >>> model = MLP(in_channels=data.num_features, out_channels=3, layers=3)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    widens = True  # see side_by_side.py

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 64,
        layers: int = 2,
        dropout: float = 0.5,
        input_dropout: float = 0,
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([DenseLayer(*width) for width in widths], dropout, input_dropout)
