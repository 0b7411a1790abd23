"""EvenNet (Lei et al., NeurIPS 2022): Σ_k γ_k S^(2k) H, from the logits H of a perceptron, with γ learned.

S = D^(-1/2) A D^(-1/2) has no loops, so only walks of even length count.
"""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import gcn_adjacency
from graphward.models.mlp import MLP
from graphward.support.errors import check_count, check_number


class EvenNet(nn.Module):
    """With two classes, an even walk tends to end in its own class whether edges join like or unlike nodes.

    Args:
        hidden, dropout: Of the perceptron, whose input is dropped too.
        steps: The highest power of S; an odd one is rounded down.
        alpha: γ_k starts at α (1 - α)^(2k).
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
