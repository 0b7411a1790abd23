"""Soft Medoid (Geisler et al., NeurIPS 2020): a GCN that heeds the neighbours nearest to all the others."""

from torch import Tensor

from graphward.graph.adjacency import gcn_adjacency, inverse_power
from graphward.graph.features import Matrix
from graphward.graph.neighbourhoods import distance_sums, heaviest, rows_of, softened
from graphward.graph.reuse import reused
from graphward.graph.sparse import SparseMatrix
from graphward.models.layers import AffineLayer, layer_widths
from graphward.models.stack import LayerStack
from graphward.support.errors import check_count, check_number


@reused
def _candidates(
    edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int, neighbours: int
) -> tuple[SparseMatrix, Tensor]:
    """Each row's heaviest entries of Â, and the factor that restores the whole row's weight."""
    matrix = gcn_adjacency(edge_index, edge_weight, num_nodes)
    kept = heaviest(matrix, neighbours)
    return kept, (matrix.row_sums() * inverse_power(kept.row_sums(), 1))[:, None]


class SoftMedoidLayer(AffineLayer):
    takes_nodes = True  # see LayerStack

    def __init__(self, in_channels: int, out_channels: int, temperature: float, neighbours: int) -> None:
        super().__init__(in_channels, out_channels)
        self.temperature = check_number("model.temperature", temperature, ends="()")
        self.neighbours = check_count("model.neighbours", neighbours, 1)

    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None, nodes: Tensor | None = None) -> Tensor:
        matrix, restore = _candidates(edge_index, edge_weight, h.shape[0], self.neighbours)
        matrix, restore, messages = rows_of(matrix, nodes), restore if nodes is None else restore[nodes], self.linear(h)
        return restore * (softened(matrix, distance_sums(matrix, messages) / self.temperature) @ messages) + self.bias


class SoftMedoid(LayerStack):
    """A GCN that heeds most the neighbours that lie nearest to all the others.

    Its authors run it behind `GDC`. Paper: Geisler et al., NeurIPS 2020.

    Args:
        hidden: The width of each hidden layer.
        layers: The number of layers.
        dropout: The share of hidden values that training drops.
        temperature: A low one heeds only the most central neighbour, and a high one gives a GCN.
        neighbours: Only this many of a node's neighbours compete, the ones with the heaviest edges.

    Example:
        >>> from graphward.models import SoftMedoid
        >>> model = SoftMedoid(in_channels=data.num_features, out_channels=3, neighbours=8)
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
        neighbours: int = 64,
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([SoftMedoidLayer(*width, temperature, neighbours) for width in widths], dropout)
