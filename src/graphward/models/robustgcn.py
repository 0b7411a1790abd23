"""RobustGCN (Zhu et al., KDD 2019): each node carries a Gaussian, and gets less weight where its variance is high."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, relu

from graphward.graph.adjacency import adjacency, gcn_adjacency, inverse_power
from graphward.graph.features import compact
from graphward.graph.reuse import reused
from graphward.graph.sparse import SparseMatrix
from graphward.models.layers import Dropout, Linear
from graphward.support.errors import check_count, check_number

Gaussian = tuple[Tensor, Tensor]  # mean and variance

_TINY = 1e-8
# The divergence is a sum over nodes. The published weight suits Cora, and drowns the labels on a larger graph.
_KL_WEIGHT, _KL_NODES = 5e-4, 2500


@reused
def _variance_adjacency(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> SparseMatrix:
    """D^(-1) (A + I) D^(-1)."""
    matrix = adjacency(edge_index, edge_weight, num_nodes, True)
    scale = inverse_power(matrix.row_sums(), 1)
    return matrix.scaled(scale, scale)


class RobustGCN(nn.Module):
    """A GCN that represents each node by a Gaussian, and gives less weight to neighbours of high variance.

    It samples its logits in training, and gives their mean in evaluation. Paper: Zhu et al., KDD 2019.

    Args:
        hidden: The width of the hidden layer.
        dropout: The share of the input features and of the hidden units that training drops.
        gamma: A neighbour's weight is exp(-γ · variance), so a higher γ distrusts uncertain neighbours more.
        kl_weight: The weight of the first layer's KL divergence from a standard Gaussian. `auto` is the published
            0.0005, scaled down on graphs of more than 2,500 nodes because the divergence is a sum over nodes.
        norm_weight: The weight of the squared norm of the first layer's parameters.

    Example:
        >>> from graphward.models import RobustGCN
        >>> model = RobustGCN(in_channels=data.num_features, out_channels=3, gamma=0.5)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    hops = 2
    takes_sparse_features = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 32,
        dropout: float = 0.6,
        gamma: float = 1.0,
        kl_weight: float | str = "auto",
        norm_weight: float = 5e-4,
    ) -> None:
        super().__init__()
        self.gamma = check_number("model.gamma", gamma)
        self.kl_weight = None if kl_weight == "auto" else check_number("model.kl_weight", kl_weight)
        self.norm_weight = check_number("model.norm_weight", norm_weight)
        self.dropout = Dropout(dropout)
        hidden = check_count("model.hidden", hidden, 1)
        self.first = Linear(in_channels, 2 * hidden)  # both weights side by side: one pass over the features
        self.mean, self.variance = Linear(hidden, out_channels), Linear(hidden, out_channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self._logits(self._encode(x), edge_index, edge_weight)

    def training_loss(
        self, supervised: Callable[[Tensor], Tensor], x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        mean, variance = hidden = self._encode(x)
        divergence = (mean.square() + variance - (variance + _TINY).log()).sum() / (2 * mean.shape[1])
        kl_weight = _KL_WEIGHT * min(1, _KL_NODES / len(mean)) if self.kl_weight is None else self.kl_weight
        penalty = kl_weight * divergence + self.norm_weight * self.first.weight.square().sum()
        return supervised(self._logits(hidden, edge_index, edge_weight)) + penalty

    def _encode(self, x: Tensor) -> Gaussian:
        mean, variance = self.first(self.dropout(compact(x))).chunk(2, dim=1)
        return elu(mean.contiguous()), relu(variance)

    def _logits(self, hidden: Gaussian, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        mean, variance = map(self.dropout, self._propagate(hidden, edge_index, edge_weight))
        mean, variance = self._propagate((elu(self.mean(mean)), relu(self.variance(variance))), edge_index, edge_weight)
        return mean + torch.randn_like(mean) * (variance + _TINY).sqrt() if self.training else mean

    def _propagate(self, gaussian: Gaussian, edge_index: Tensor, edge_weight: Tensor | None) -> Gaussian:
        mean, variance = gaussian
        graph, attention = (edge_index, edge_weight, len(mean)), (-self.gamma * variance).exp()
        return gcn_adjacency(*graph) @ (mean * attention), _variance_adjacency(*graph) @ (variance * attention.square())
