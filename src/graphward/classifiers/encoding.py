"""What a classifier's inputs and outputs stand for."""

from dataclasses import dataclass, field
from typing import Any

from torch_geometric.data import Data

from graphward.graph.edges import require_in_range
from graphward.graph.features import node_features, one_hot_nodes, require_finite
from graphward.graph.labels import class_count, has_split, without_labels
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
    encoders: dict[str, Any] = field(default_factory=dict)  # of the `features` that were not numbers as they stood

    @staticmethod
    def of(data: Data) -> "Encoding":
        classes = class_count(data) if has_split(data) else None
        schema = {key: value for key, value in data.get("schema", {}).items() if key != "cells"}
        return Encoding(node_features(data).shape[1], classes, data.get("x") is None, **schema)

    @property
    def schema(self) -> dict[str, Any]:
        """What a reader needs in order to read later files alike."""
        return {"features": self.features, "classes": self.classes, "encoders": self.encoders, "reader": self.reader}

    def inputs(self, graph: Data) -> Data:
        """The graph as the classifier learned to read it, without labels or masks."""
        if not isinstance(graph, Data) or graph.get("edge_index") is None:
            raise GraphwardError("A classifier takes a PyG Data with an edge_index.")
        graph = without_labels(graph)
        require_in_range(graph.edge_index, graph.num_nodes)
        if self.one_hot and self.width is not None:
            same_nodes = graph.num_nodes == self.width
            graph.x = None if same_nodes else one_hot_nodes(graph.num_nodes, self.width, graph.edge_index.device)
            return graph
        if "reader" in graph.get("schema", {}) and (self.from_files or self.reader):
            self._match_edges(graph)
        if self._was_read_otherwise(graph):
            from graphward.datasets.files.schema import recoded  # brings in pandas and pyarrow

            graph.x, graph.schema = recoded(graph.x, graph.schema, self.schema), graph.schema | self.schema
        found = 0 if graph.get("x") is None else graph.x.shape[-1]
        if self.width not in (None, found):
            raise GraphwardError(f"The classifier takes {self.width:,} features, and this graph has {found:,}.")
        if found:
            require_finite(graph.x)
        return graph

    def _match_edges(self, graph: Data) -> None:
        """Weights come to the unit of the training graph."""
        own, other = self.reader, graph.schema["reader"]
        if any(bool(own.get(key)) != bool(other.get(key)) for key in ("directed", "weight_column")):
            raise GraphwardError(
                "This graph's direction or weights were read otherwise than in training. Load it with "
                "graphward.load(path, like=classifier)."
            )
        if (
            graph.get("edge_weight") is not None
            and (ratio := other.get("weight_unit", 1) / own.get("weight_unit", 1)) != 1
        ):
            graph.edge_weight, graph.schema = graph.edge_weight * ratio, graph.schema | {"reader": own}

    def _was_read_otherwise(self, graph: Data) -> bool:
        """A graph without a schema is taken as encoded already, and so is any graph by a model that came trained."""
        schema = graph.get("schema")
        if schema is None or self.width is None or graph.get("x") is None:
            return False
        has_other_columns = self.features is not None and schema.get("features") not in (None, self.features)
        return has_other_columns or (self.from_files and schema.get("encoders", {}) != self.encoders)

    @property
    def from_files(self) -> bool:
        return self.features is not None or self.classes is not None
