"""APPNP (Gasteiger et al., ICLR 2019): K rounds of Z = (1 - α) Â Z + α H, from the logits H of a perceptron."""

from torch import Tensor, nn

from graphward.graph.factored import Graph, propagation
from graphward.models.mlp import MLP
from graphward.support.errors import check_count, check_number


class APPNP(nn.Module):
    """A perceptron predicts each node's logits, and personalised PageRank then spreads them over the graph.

    Paper: Gasteiger et al., ICLR 2019.

    Args:
        hidden: The width of the perceptron's hidden layer.
        dropout: The share of the input features and of the hidden units that training drops.
        steps: The number of propagation steps.
        alpha: The restart probability: the share of its own logits that a node gets back at each step.

    Example:
        >>> from graphward.models import APPNP
        >>> model = APPNP(in_channels=data.num_features, out_channels=3, alpha=0.2)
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
        alpha: float = 0.1,
    ) -> None:
        super().__init__()
        self.steps = check_count("model.steps", steps, 1)
        self.alpha = check_number("model.alpha", alpha, 0, 1, ends="[]")
        self.mlp = MLP(in_channels, out_channels, hidden, 2, dropout, input_dropout=dropout)

    def forward(self, x: Tensor, edge_index: Graph, edge_weight: Tensor | None = None) -> Tensor:
        matrix = propagation(edge_index, edge_weight, len(x))
        logits = own = self.mlp(x, edge_index)
        for _ in range(self.steps):
            logits = (matrix @ logits).lerp(own, self.alpha)
        return logits
