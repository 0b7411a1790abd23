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


class GRAND(nn.Module):
    """The paper diffuses the features and then drops inputs; `diffuse_first` does so, and `batch_norm` needs it.

    Otherwise the inputs are dropped first, so that only the `hidden` columns of X W have to be diffused.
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
            views = torch.cat([self.first.linear(self.input_dropout(features)) * each for each in kept], dim=1)
            hidden = list(self._diffuse(views, edge_index, edge_weight).chunk(count, dim=1))
        hidden = [self.dropout(self.hidden_norm((h + self.first.bias).relu())) for h in hidden]
        return [self.second.linear(h) + self.second.bias for h in hidden]

    def _diffuse(self, h: Tensor, edge_index: Graph, edge_weight: Tensor | None) -> Tensor:
        """The mean of Â^k H over k = 0..steps."""
        matrix, total = propagation(edge_index, edge_weight, len(h)), h
        for _ in range(self.steps):
            total = h + matrix @ total
        return total / (self.steps + 1)
