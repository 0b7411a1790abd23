"""MedianGCN (Chen et al., IJCAI 2021): each channel takes its median over a node and its neighbours."""

from torch import Tensor

from graphward.graph.adjacency import adjacency, mean_adjacency
from graphward.graph.features import Matrix
from graphward.graph.neighbourhoods import weighted_median
from graphward.models.layers import AffineLayer, layer_widths
from graphward.models.softmedian import soft_median
from graphward.models.stack import LayerStack


class MedianLayer(AffineLayer):
    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        graph, messages = (edge_index, edge_weight, h.shape[0], True), self.linear(h)
        out = weighted_median(adjacency(*graph), messages)
        if edge_weight is not None and edge_weight.requires_grad:
            # A median is flat in its weights, so an attack gets the Soft Median's gradient. The value is unchanged.
            stand_in = soft_median(mean_adjacency(*graph), messages.detach(), temperature=1)
            out = out + (stand_in - stand_in.detach())
        return out + self.bias


class MedianGCN(LayerStack):
    """A GCN that takes the median over a node and its neighbours in place of the mean, which outliers cannot move far.

    Among an even number of values it takes the lower middle one. An edge counts by its weight, so an edge of weight 0
    is absent. Paper: Chen et al., IJCAI 2021.

    Args:
        hidden: The width of each hidden layer.
        layers: The number of layers.
        dropout: The share of the input features and of the hidden units that training drops.

    Example:
        >>> from graphward.models import MedianGCN
        >>> model = MedianGCN(in_channels=data.num_features, out_channels=3, hidden=32)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 16, layers: int = 2, dropout: float = 0.5
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([MedianLayer(*width) for width in widths], dropout, input_dropout=dropout)
