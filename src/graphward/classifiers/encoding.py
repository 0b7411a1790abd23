"""What a classifier's inputs and outputs stand for."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.edges import require_in_range
from graphward.graph.features import node_features, one_hot_nodes, require_finite
from graphward.graph.labels import class_count, has_split, without_labels
from graphward.graph.reuse import reused
from graphward.support.errors import GraphwardError


@dataclass(frozen=True)
class Encoding:
    """A graph from a user's files carries its names in the dict `data.schema`. Other graphs have only numbers."""

    width: int | None = None  # of the features
    class_count: int | None = None
    one_hot: bool = False  # the graph had no features, so each node is its own
    features: list[str] | None = None
    classes: list[str] | None = None
    reader: dict[str, Any] = field(default_factory=dict)  # the settings under which cells became numbers
    ids: list[str] | None = None  # of the known nodes, where the classifier learned something by node number

    @staticmethod
    def of(data: Data) -> "Encoding":
        classes = class_count(data) if has_split(data) else None
        return Encoding(node_features(data).shape[1], classes, data.get("x") is None, **data.get("schema", {}))

    def inputs(self, graph: Data) -> Data:
        """The graph as the classifier learned to read it, without labels or masks."""
        if not isinstance(graph, Data) or graph.get("edge_index") is None:
            raise GraphwardError("A classifier takes a PyG Data with an edge_index.")
        graph = without_labels(graph)
        require_in_range(graph.edge_index, graph.num_nodes)
        graph.edge_index = graph.edge_index.long()
        if self.one_hot and self.width is not None:
            same_nodes = graph.num_nodes == self.width
            graph.x = None if same_nodes else one_hot_nodes(graph.num_nodes, self.width, graph.edge_index.device)
            return graph
        if self.features and (names := graph.get("schema", {}).get("features")) not in (None, self.features):
            graph.x = _columns(graph.x, tuple(names), tuple(self.features))
        found = 0 if graph.get("x") is None else graph.x.shape[-1]
        if self.width not in (None, found):
            raise GraphwardError(f"The classifier takes {self.width:,} features, and this graph has {found:,}.")
        if found:
            require_finite(graph.x)
        return graph


@reused
def _columns(x: Tensor, names: tuple[str, ...], wanted: tuple[str, ...]) -> Tensor:
    place = {name: index for index, name in enumerate(names)}
    if missing := [name for name in wanted if name not in place]:
        raise GraphwardError(f"The graph lacks {len(missing):,} of the classifier's features, such as {missing[0]!r}.")
    return x.index_select(1, torch.tensor([place[name] for name in wanted], device=x.device))
