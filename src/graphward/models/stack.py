"""The shape that most models share: layers with an activation and dropout between them."""

from collections.abc import Iterable

from torch import Tensor, nn

from graphward.graph.features import compact
from graphward.models.layers import Dropout


class LayerStack(nn.Module):
    """Each layer maps (h, edge_index, edge_weight) to the next h; the first may be given sparse features.

    Without input dropout, the first layer must not depend on the training mode.
    """

    takes_sparse_features = True

    def __init__(
        self, layers: Iterable[nn.Module], dropout: float, input_dropout: float = 0, activation: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.first, *later = layers
        self.later = nn.ModuleList(later)
        self.dropout = Dropout(dropout)
        self.input_dropout = Dropout(input_dropout, "model.input_dropout")
        self.activation = nn.ReLU() if activation is None else activation

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.head(self.stem(x, edge_index, edge_weight), edge_index, edge_weight)

    def stem(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.first(self.input_dropout(compact(x)), edge_index, edge_weight)

    def head(self, h: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        for layer in self.later:
            h = layer(self.dropout(self.activation(h)), edge_index, edge_weight)
        return h

    def head_at(self, nodes: Tensor, h: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """These rows of `head`, for a model that `selects_rows`."""
        *inner, last = self.later
        for layer in inner:
            h = layer(self.dropout(self.activation(h)), edge_index, edge_weight)
        return last(self.dropout(self.activation(h)), edge_index, edge_weight, nodes)

    @property
    def selects_rows(self) -> bool:
        """Whether the last layer's own class sets `takes_nodes`: its `forward` then takes the nodes that are wanted."""
        is_plain = type(self).forward is LayerStack.forward and type(self).head is LayerStack.head
        return is_plain and len(self.later) > 0 and "takes_nodes" in vars(type(self.later[-1]))

    @property
    def hops(self) -> int | None:
        """A node's logits depend on the nodes this near and on their degrees, and on nothing else; None if on more."""
        return 1 + len(self.later)

    @property
    def has_fixed_stem(self) -> bool:
        """Whether `stem` is the same in training and evaluation, so that one pass of it can serve both."""
        return type(self).forward is LayerStack.forward and self.input_dropout.share == 0
