"""RUNG (Hou et al., NeurIPS 2024): smooths a perceptron's logits H, and cuts the edges whose ends lie far apart.

It lowers Σ_edges ρ(y_ij) + λ Σ_i ‖f_i - h_i‖², where y_ij = ‖f_i / √d_i - f_j / √d_j‖ and ρ is the minimax concave
penalty. Each step reweights the edges by W_ij = max(0, 1 / (2 z_ij) - 1 / (2γ)), and then sets

    f_i = (Σ_j W_ij Â_ij f_j + λ h_i) / (Σ_j W_ij A_ij / d_i + λ).
"""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import adjacency, inverse_power
from graphward.graph.neighbourhoods import entry_distances
from graphward.graph.reuse import reused
from graphward.graph.sparse import SparseMatrix
from graphward.models.mlp import MLP
from graphward.support.errors import check_choice, check_count, check_number

# Keeps W finite where two ends coincide.
_LEAST_DISTANCE = 0.01


@reused
def _operators(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> tuple[SparseMatrix, Tensor]:
    """A with zeros on its diagonal, and the column of d^(-1/2), where d counts a loop at each node."""
    looped = adjacency(edge_index, edge_weight, num_nodes, True)
    proper = looped.with_values(looped.values * (looped.pattern.row != looped.pattern.col))
    return proper, inverse_power(looped.row_sums(), 0.5)[:, None]


class RUNG(nn.Module):
    """Smooths a perceptron's logits over the graph, and cuts the edges whose two nodes have very different logits.

    Training treats the edges' weights as constants, as the authors' code does. Gradient attacks try both that gradient
    and the exact one. Paper: Hou et al., NeurIPS 2024.

    Args:
        hidden: The width of the perceptron's hidden layer.
        dropout: The share of the hidden units that training drops.
        steps: How many times the edges are reweighted and the logits smoothed.
        smoothing: The paper's λ̂ = 1 / (1 + λ), between 0 and 1. A higher value gives the neighbours more influence.
        gamma: An edge is cut once the distance between its nodes reaches this value.
        variant: `paper` uses the distance y itself. `code` uses √(y + 0.01), as the authors' code does.

    Example:
        >>> from graphward.models import RUNG
        >>> model = RUNG(in_channels=data.num_features, out_channels=3, gamma=2.0)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    hops = None
    gradients = ("exact", "fixed_reweighting")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 64,
        dropout: float = 0.5,
        steps: int = 10,
        smoothing: float = 0.9,
        gamma: float = 3.0,
        variant: str = "paper",
    ) -> None:
        super().__init__()
        self.steps = check_count("model.steps", steps, 1)
        self.fidelity = 1 / check_number("model.smoothing", smoothing, 0, 1, ends="()") - 1
        self.gamma = check_number("model.gamma", gamma, ends="()")
        self.variant = check_choice("model.variant", variant, ("paper", "code"))
        self.gradient = "exact"
        self.mlp = MLP(in_channels, out_channels, hidden, 2, dropout)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        matrix, scale = _operators(edge_index, edge_weight, len(x))
        exact = self.gradient == "exact" and not self.training
        # In terms of g = f / √d, a step is a weighted mean of the neighbours and the node's own start.
        anchor = self.fidelity / scale.square()
        g = self.mlp(x, edge_index) * scale
        pull = anchor * g
        for _ in range(self.steps):
            ends = g if exact else g.detach()
            reweighted = matrix.with_values(matrix.values * self._weights(entry_distances(matrix.pattern, ends, ends)))
            g = (reweighted @ g + pull) / (reweighted.row_sums()[:, None] + anchor)
        return g / scale

    def _weights(self, y: Tensor) -> Tensor:
        inverse = (y + _LEAST_DISTANCE).rsqrt() if self.variant == "code" else 1 / y.clamp(min=_LEAST_DISTANCE)
        return torch.relu(inverse - 1 / self.gamma) / 2
