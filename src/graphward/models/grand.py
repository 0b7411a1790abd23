"""GRAND (Feng et al., NeurIPS 2020): a perceptron that must agree with itself on thinned, diffused features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.factored import Graph, propagation
from graphward.graph.features import compact, node_features
from graphward.models.layers import AffineLayer, Dropout, unit_sum_rows
from graphward.support.errors import check_count, check_flag, check_number
from graphward.support.memory import require_memory

# Views share a sparse product up to this many values. Beyond it, they would leave the processor's cache.
_MOST_VALUES = 2**19


class GRAND(nn.Module):
    """A perceptron that is trained to agree with itself on randomly thinned, diffused features.

    Paper: Feng et al., NeurIPS 2020.

    Args:
        hidden: The width of the hidden layer.
        dropout, input_dropout: The shares of the hidden values and of the features that training drops.
        node_dropout: The share of the nodes whose features each view drops whole.
        steps: Diffusion takes the mean over 0 to this many hops.
        views: The number of random views in each epoch.
        consistency: The weight in the loss of the disagreement between the views.
        temperature: Sharpens the mean prediction that the views are drawn to. A lower one sharpens more.
        normalise: Whether each node's features are scaled to sum to 1. Switch it off with hundreds of features a node.
        batch_norm: Whether each layer's input is normalised over the nodes. It implies `diffuse_first`.
        diffuse_first: Whether the features are diffused before they are dropped, as in the paper. The other order is
            far faster, because only the `hidden` columns have to be diffused.

    Example:
        >>> from graphward.models import GRAND
        >>> model = GRAND(in_channels=data.num_features, out_channels=3, steps=4)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    takes_factors = True
    hops = None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 32,
        dropout: float = 0.5,
        input_dropout: float = 0.5,
        node_dropout: float = 0.5,
        steps: int = 8,
        views: int = 4,
        consistency: float = 1.0,
        temperature: float = 0.5,
        normalise: bool = True,
        batch_norm: bool = False,
        diffuse_first: bool = False,
    ) -> None:
        super().__init__()
        self.node_dropout = check_number("model.node_dropout", node_dropout, 0, 1)
        self.steps = check_count("model.steps", steps)
        self.views = check_count("model.views", views, 1)
        self.consistency = check_number("model.consistency", consistency)
        self.temperature = check_number("model.temperature", temperature, ends="()")
        self.diffuse_first = check_flag("model.diffuse_first", diffuse_first) | check_flag(
            "model.batch_norm", batch_norm
        )
        self.prepare = unit_sum_rows if check_flag("model.normalise", normalise) else compact
        self.input_dropout, self.dropout = Dropout(input_dropout, "model.input_dropout"), Dropout(dropout)
        self.first = AffineLayer(in_channels, check_count("model.hidden", hidden, 1))
        self.second = AffineLayer(hidden, out_channels)
        norm = nn.BatchNorm1d if batch_norm else nn.Identity
        self.input_norm, self.hidden_norm = norm(in_channels), norm(hidden)

    def check(self, data: Data) -> None:
        if self.diffuse_first:
            size = 4 * (3 * self.views + 4) * node_features(data).numel()
            require_memory(size, "Diffusing every feature", "Set model.diffuse_first=false model.batch_norm=false.")

    def forward(self, x: Tensor, edge_index: Graph, edge_weight: Tensor | None = None) -> Tensor:
        """In training, one random view."""
        return self._views(1, x, edge_index, edge_weight)[0]

    def training_loss(
        self, supervised: Callable[[Tensor], Tensor], x: Tensor, edge_index: Graph, edge_weight: Tensor | None = None
    ) -> Tensor:
        views = self._views(self.views, x, edge_index, edge_weight)
        beliefs = torch.stack([logits.T for logits in views]).softmax(1)  # views x classes x nodes
        sharpened = (beliefs.detach().mean(0).log() / self.temperature).softmax(0)
        disagreement = (beliefs - sharpened).square().sum(1).mean()
        return torch.stack([supervised(logits) for logits in views]).mean() + self.consistency * disagreement

    def _views(self, count: int, x: Tensor, edge_index: Graph, edge_weight: Tensor | None) -> list[Tensor]:
        """The logits of each view. The views stand side by side as columns, and so share each sparse product."""
        features, kept = self.prepare(x), torch.full((count, len(x), 1), 1 - self.node_dropout, device=x.device)
        kept = kept.bernoulli() if self.training else kept
        if self.diffuse_first:
            diffused = (self._diffuse(features.to_dense() * each, edge_index, edge_weight) for each in kept)
            hidden = [self.first.linear(self.input_dropout(self.input_norm(each))) for each in diffused]
        else:
            copies = zip(self.input_dropout.copies(features, count), kept, strict=True)
            views, hidden = [self.first.linear(copy) * each for copy, each in copies], []
            together = max(1, _MOST_VALUES // views[0].numel()) if x.is_cpu else count
            for group in (views[start : start + together] for start in range(0, count, together)):
                hidden += self._diffuse(torch.cat(group, dim=1), edge_index, edge_weight).chunk(len(group), dim=1)
        hidden = [self.dropout(self.hidden_norm((h + self.first.bias).relu())) for h in hidden]
        return [self.second.linear(h) + self.second.bias for h in hidden]

    def _diffuse(self, h: Tensor, edge_index: Graph, edge_weight: Tensor | None) -> Tensor:
        """The mean of Â^k H over k = 0..steps."""
        matrix, total = propagation(edge_index, edge_weight, len(h)), h
        for _ in range(self.steps):
            total = (matrix @ total).add_(h)
        return total / (self.steps + 1)
