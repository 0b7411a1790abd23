"""EvenNet (Lei et al., NeurIPS 2022): Σ_k γ_k S^(2k) H, from the logits H of a perceptron, with γ learned.

S = D^(-1/2) A D^(-1/2) has no loops, so only walks of even length count.
"""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import gcn_adjacency
from graphward.models.mlp import MLP
from graphward.support.errors import check_count, check_number


class EvenNet(nn.Module):
    """Spreads a perceptron's logits along walks of even length only, with a learned weight for each length.

    With two classes, such a walk tends to end in the class where it began, whether edges join like or unlike nodes.
    Paper: Lei et al., NeurIPS 2022.

    Args:
        hidden: The width of the perceptron's hidden layer.
        dropout: The share of the input features and of the hidden units that training drops.
        steps: The length of the longest walk. An odd number is rounded down.
        alpha: The weight of walks of length k starts at α (1 - α)^k.

    Example:
        >>> from graphward.models import EvenNet
        >>> model = EvenNet(in_channels=data.num_features, out_channels=3, steps=4)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    hops = None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 64,
        dropout: float = 0.5,
        steps: int = 10,
        alpha: float = 0.5,
    ) -> None:
        super().__init__()
        powers = torch.arange(0.0, check_count("model.steps", steps, 2) + 1, 2)
        self.gamma = nn.Parameter(check_number("model.alpha", alpha, 0, 1, ends="(]") * (1 - alpha) ** powers)
        self.mlp = MLP(in_channels, out_channels, hidden, 2, dropout, input_dropout=dropout)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        matrix, own = gcn_adjacency(edge_index, edge_weight, len(x), False), self.mlp(x, edge_index)
        *lower, highest = self.gamma
        logits = highest * own
        for gamma in reversed(lower):
            logits = (matrix @ (matrix @ logits)).addcmul(gamma, own)
        return logits
