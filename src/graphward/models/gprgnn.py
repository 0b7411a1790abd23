"""GPR-GNN (Chien et al., ICLR 2021): Σ_k γ_k Â^k H, from the logits H of a perceptron, with γ learned."""

import torch
from torch import Tensor, nn

from graphward.graph.factored import Graph, propagation
from graphward.models.mlp import MLP
from graphward.support.errors import check_count, check_number


class GPRGNN(nn.Module):
    """Spreads a perceptron's logits over the graph, with a learned weight for each number of steps.

    A weight may become negative, so the model can learn to discount or even invert its neighbours. Paper: Chien et al.,
    ICLR 2021.

    Args:
        hidden: The width of the perceptron's hidden layer.
        dropout: The share of the input features and of the hidden units that training drops.
        steps: The highest number of propagation steps.
        alpha: The weights start as those of APPNP with this restart probability. With None they start at random.

    Example:
        >>> from graphward.models import GPRGNN
        >>> model = GPRGNN(in_channels=data.num_features, out_channels=3, alpha=0.1)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    takes_factors = True
    hops = None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 64,
        dropout: float = 0.5,
        steps: int = 10,
        alpha: float | None = 0.5,
    ) -> None:
        super().__init__()
        check_count("model.steps", steps, 1)
        self.mlp = MLP(in_channels, out_channels, hidden, 2, dropout, input_dropout=dropout)
        if alpha is None:
            gamma = random_coefficients(steps + 1)
        else:
            gamma = (1 - check_number("model.alpha", alpha, 0, 1, ends="[]")) ** torch.arange(steps + 1.0)
            gamma[:-1] *= alpha
        self.gamma = nn.Parameter(gamma)

    def forward(self, x: Tensor, edge_index: Graph, edge_weight: Tensor | None = None) -> Tensor:
        matrix, own = propagation(edge_index, edge_weight, len(x)), self.mlp(x, edge_index)
        *lower, highest = self.gamma
        logits = highest * own
        for gamma in reversed(lower):
            logits = (matrix @ logits).addcmul(gamma, own)
        return logits


def random_coefficients(count: int) -> Tensor:
    """Uniform about 0, with absolute values that sum to 1."""
    return nn.functional.normalize(torch.rand(count) - 0.5, p=1, dim=0)
