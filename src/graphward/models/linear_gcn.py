"""The surrogate of Nettack, Metattack and GUARD: Z = Â² X W0 W1, a GCN without activation or bias."""

from torch import Tensor, nn

from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.features import Matrix
from graphward.models.layers import Linear
from graphward.models.stack import LayerStack


class _Propagation(Linear):
    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:  # type: ignore[override]
        return gcn_adjacency(edge_index, edge_weight, h.shape[0]) @ super().forward(h)


class LinearGCN(LayerStack):
    """A GCN of two layers without activation or bias, which targeted attacks and GUARD use as their surrogate.

    Paper: Zügner et al., KDD 2018.

    Args:
        hidden: The width of the hidden layer.
        dropout: The share of the hidden units that training drops.

    Example:
        >>> from graphward.models import LinearGCN
        >>> model = LinearGCN(in_channels=data.num_features, out_channels=3)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    aggregates_linearly = True  # see Subgraphs

    def __init__(self, in_channels: int, out_channels: int, hidden: int = 16, dropout: float = 0.5) -> None:
        layers = [_Propagation(in_channels, hidden), _Propagation(hidden, out_channels)]
        super().__init__(layers, dropout, activation=nn.Identity())
