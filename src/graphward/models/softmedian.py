"""Soft Median (Geisler et al., NeurIPS 2021): a GCN that heeds the neighbours near their channel-wise median."""

import math

from torch import Tensor

from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.features import Matrix
from graphward.graph.neighbourhoods import entry_distances, rows_of, softened, weighted_median
from graphward.graph.sparse import SparseMatrix
from graphward.models.layers import AffineLayer, layer_widths
from graphward.models.stack import LayerStack
from graphward.support.errors import check_number


def soft_median(matrix: SparseMatrix, messages: Tensor, temperature: float) -> Tensor:
    distances = entry_distances(matrix.pattern, weighted_median(matrix, messages), messages)
    return softened(matrix, distances / (temperature * math.sqrt(messages.shape[1]))) @ messages


class SoftMedianLayer(AffineLayer):
    takes_nodes = True  # see LayerStack

    def __init__(self, in_channels: int, out_channels: int, temperature: float) -> None:
        super().__init__(in_channels, out_channels)
        self.temperature = check_number("model.temperature", temperature, ends="()")

    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None, nodes: Tensor | None = None) -> Tensor:
        matrix = rows_of(gcn_adjacency(edge_index, edge_weight, h.shape[0]), nodes)
        return soft_median(matrix, self.linear(h), self.temperature) + self.bias


class SoftMedian(LayerStack):
    """A GCN that heeds most the neighbours that lie near their channel-wise median.

    Its authors run it behind `GDC`. Paper: Geisler et al., NeurIPS 2021.

    Args:
        hidden: The width of each hidden layer.
        layers: The number of layers.
        dropout: The share of hidden values that training drops.
        temperature: A low one heeds only the neighbour nearest to the median, and a high one gives a GCN.

    Example:
        >>> from graphward.models import SoftMedian
        >>> model = SoftMedian(in_channels=data.num_features, out_channels=3, temperature=0.2)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 64,
        layers: int = 2,
        dropout: float = 0.5,
        temperature: float = 0.5,
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([SoftMedianLayer(*width, temperature) for width in widths], dropout)
