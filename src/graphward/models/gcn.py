"""GCN (Kipf and Welling, ICLR 2017): H' = Â H W + b."""

from torch import Tensor

from graphward.graph.factored import Graph, propagation
from graphward.graph.features import Matrix
from graphward.graph.neighbourhoods import rows_of
from graphward.graph.sparse import SparseMatrix
from graphward.models.layers import AffineLayer, layer_widths
from graphward.models.stack import LayerStack


class GCNLayer(AffineLayer):
    takes_nodes = True  # see LayerStack

    def forward(self, h: Matrix, edge_index: Graph, edge_weight: Tensor | None, nodes: Tensor | None = None) -> Tensor:
        matrix = propagation(edge_index, edge_weight, h.shape[0])
        if nodes is None:
            return matrix @ self.linear(h) + self.bias
        assert isinstance(matrix, SparseMatrix) and isinstance(h, Tensor)
        return self.linear(rows_of(matrix, nodes) @ h) + self.bias  # the nodes are few, so they aggregate first


class GCN(LayerStack):
    """A graph convolutional network: each layer takes a weighted mean over a node and its neighbours.

    Paper: Kipf and Welling, ICLR 2017.

    Args:
        hidden: The width of each hidden layer.
        layers: The number of layers, which is also how many hops a node hears.
        dropout: The share of hidden values that training drops.

    Example:
        >>> from graphward.models import GCN
        >>> model = GCN(in_channels=data.num_features, out_channels=3, hidden=32)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    takes_factors = True
    widens = True  # see side_by_side.py
    aggregates_linearly = True  # see Subgraphs

    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 16, layers: int = 2, dropout: float = 0.5
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([GCNLayer(*width) for width in widths], dropout)
