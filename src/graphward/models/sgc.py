"""SGC (Wu et al., ICML 2019): Z = Â^K X W + b."""

from torch import Tensor

from graphward.graph.factored import Graph, propagation
from graphward.graph.features import compact
from graphward.models.layers import AffineLayer
from graphward.support.errors import check_count


class SGC(AffineLayer):
    """Propagates X W, which has one column a class, so that nothing of one graph needs keeping for the next."""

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
        matrix, h = propagation(edge_index, edge_weight, len(x)), self.linear(compact(x))
        for _ in range(self.hops):
            h = matrix @ h
        return h

    def head(self, h: Tensor, *graph: Graph | None) -> Tensor:
        return h + self.bias
