"""SGC (Wu et al., ICML 2019): Z = Â^K X W + b."""

from torch import Tensor

from graphward.graph.factored import Graph, propagation
from graphward.graph.features import compact
from graphward.models.layers import AffineLayer
from graphward.support.errors import check_count


class SGC(AffineLayer):
    """A linear classifier on features that have been averaged over the graph.

    Paper: Wu et al., ICML 2019.

    Args:
        steps: How many times the features are averaged over the neighbours.

    Example:
        >>> from graphward.models import SGC
        >>> model = SGC(in_channels=data.num_features, out_channels=3, steps=3)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    takes_factors = True
    widens = True  # see side_by_side.py
    aggregates_linearly = True  # see Subgraphs
    takes_sparse_features = True
    has_fixed_stem = True

    def __init__(self, in_channels: int, out_channels: int, steps: int = 2) -> None:
        super().__init__(in_channels, out_channels)
        self.hops = check_count("model.steps", steps, 1)

    def forward(self, x: Tensor, edge_index: Graph, edge_weight: Tensor | None = None) -> Tensor:
        return self.head(self.stem(x, edge_index, edge_weight))

    def stem(self, x: Tensor, edge_index: Graph, edge_weight: Tensor | None = None) -> Tensor:
        # X W has one column for each class, so propagating it is cheap enough to need no cache.
        matrix, h = propagation(edge_index, edge_weight, len(x)), self.linear(compact(x))
        for _ in range(self.hops):
            h = matrix @ h
        return h

    def head(self, h: Tensor, *graph: Graph | None) -> Tensor:
        return h + self.bias
