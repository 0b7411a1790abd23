"""GCN (Kipf and Welling, ICLR 2017): H' = Â H W + b."""

from torch import Tensor

from graphward.graph.factored import Graph, propagation
from graphward.graph.features import Matrix
from graphward.models.layers import AffineLayer, layer_widths
from graphward.models.stack import LayerStack


class GCNLayer(AffineLayer):
    def forward(self, h: Matrix, edge_index: Graph, edge_weight: Tensor | None) -> Tensor:
        return propagation(edge_index, edge_weight, h.shape[0]) @ self.linear(h) + self.bias


class GCN(LayerStack):
    takes_factors = True
    widens = True  # see side_by_side.py
    aggregates_linearly = True  # see Subgraphs

    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 16, layers: int = 2, dropout: float = 0.5
    ) -> None:
        widths = layer_widths(in_channels, hidden, out_channels, layers)
        super().__init__([GCNLayer(*width) for width in widths], dropout)
