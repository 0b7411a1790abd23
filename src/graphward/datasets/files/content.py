"""What every reader of a user's files returns, and how it is made from arrays."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from graphward.datasets.canonical import RawGraph, require_room
from graphward.datasets.files.encoders import Features, array_table, read_features
from graphward.datasets.files.labels import array_labels
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import Column, as_text
from graphward.support.errors import GraphwardError


@dataclass
class FileContent:
    """A graph as its files hold it. Each of `edge_columns` has a name and a text cell for each of `graph.edges`."""

    graph: RawGraph
    ids: Column
    paths: list[Path]
    edge_columns: list[tuple[str, Column]] = field(default_factory=list)
    class_names: list[str] = field(default_factory=list)
    unknown_edges: int = 0
    delimiter: str = ""  # of the table of edges
    features: Features | None = None  # how `graph.features` came from named columns


def from_arrays(path: Path, graph: RawGraph, edge_values: dict[str, np.ndarray], options: FileOptions) -> FileContent:
    """Check the arrays of a binary file against each other. Ids are node numbers."""
    if graph.num_nodes < 1:
        raise GraphwardError(f"{path} holds no nodes.")
    require_room(graph.num_nodes, graph.edges.shape[1])
    if graph.features is not None:
        _check_features(path, graph)
    known = ((graph.edges >= 0) & (graph.edges < graph.num_nodes)).all(0)
    unknown_edges = int((~known).sum())
    if unknown_edges and not options.drop_unknown:
        first = int(known.argmin())
        raise GraphwardError(
            f"{path}: edge {first} joins {graph.edges[:, first].tolist()}, but the nodes go from 0 to "
            f"{graph.num_nodes - 1}. {unknown_edges:,} edge(s) name unknown nodes. "
            "Set dataset.drop_unknown=true to drop them."
        )
    graph = replace(graph, edges=graph.edges[:, known])
    class_names: list[str] = []
    if options.label_column is None:
        graph.labels = None
    if graph.labels is not None:
        graph.labels, class_names = array_labels(graph.labels, graph.num_nodes, path, options)
    columns = [(name, as_text(values[known])) for name, values in edge_values.items()]
    content = FileContent(graph, as_text(np.arange(graph.num_nodes)), [path], columns, class_names, unknown_edges)
    may_scale = options.like.get("encoders") if options.like else options.scale is not False
    if may_scale and isinstance(graph.features, np.ndarray):
        table = array_table(path, graph.features)
        features = read_features(table, {name: position for position, name in enumerate(table.names)}, options)
        if features and features.encoders:
            content.features, graph.features = features, features.values
    return content


def _check_features(path: Path, graph: RawGraph) -> None:
    shape = graph.features.shape
    if len(shape) != 2 or shape[0] != graph.num_nodes or shape[1] == 0:
        raise GraphwardError(
            f"{path}: the features have shape {shape}, not a row for each of {graph.num_nodes:,} nodes."
        )
    values = graph.features.data if sp.issparse(graph.features) else graph.features
    limit = np.finfo(np.float32).max
    # NaN fails both comparisons.
    if values.dtype.kind not in "biuf" or not (-limit <= values.min(initial=0) and values.max(initial=0) <= limit):
        raise GraphwardError(f"{path}: some features are NaN, infinite or not real numbers. Replace them.")
