"""A user's own graph in the canonical form, with a notice of each thing that had to be cleaned up."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.datasets.canonical import canonical, renumber
from graphward.datasets.files.formats import read_content
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.schema import schema_of
from graphward.datasets.files.table import as_text
from graphward.datasets.files.weights import set_directions_and_weights
from graphward.graph.edges import pairs_of
from graphward.support.errors import GraphwardError, check_flag
from graphward.support.folders import PathLike

log = logging.getLogger("graphward")

_NOTICES = {
    "unknown_edges": (logging.WARNING, "dropped %s edge(s) that name unknown nodes"),
    "loops": (logging.INFO, "models will not see %s self-loop(s)"),
    "duplicates": (logging.INFO, "%s duplicate edge(s) count as the edge that they repeat"),
    "one_way": (logging.INFO, "made %s one-way edge(s) undirected"),
    "nodes_dropped": (logging.WARNING, "dropped %s node(s) outside the largest component"),
}


@dataclass(frozen=True)
class SourceGraph:
    """What `read_graph` returns: a loaded graph, with what it takes to write results in your own ids.

    Args:
        data: The graph.
        ids: The id of each node, by its number.
        edge_table: The other columns of the table of edges, as text. It has a row for each input edge among the loaded
            nodes, loops and repeats included.
        edge_nodes: The two nodes of each of those rows, as a 2 x k tensor.
        class_names: The name of each class, by its number.
        cleanups: How many loops, repeated edges and the like were found.
        paths: The files that were read.
    """

    data: Data
    ids: pd.Index
    edge_table: pd.DataFrame
    edge_nodes: Tensor
    class_names: list[str] = field(default_factory=list)
    cleanups: dict[str, int] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)

    @property
    def is_directed(self) -> bool:
        return bool(self.data.get("schema", {}).get("reader", {}).get("directed"))

    @classmethod
    def of(cls, data: Data) -> "SourceGraph":
        """For a named or generated graph, whose ids are its node numbers."""
        pairs = pairs_of(data).cpu()
        return cls(data, _index(as_text(np.arange(data.num_nodes))), pd.DataFrame(index=range(pairs.shape[1])), pairs)


def read_graph(
    path: PathLike | None = None,
    largest_component: bool = False,
    root: PathLike | None = None,
    *,
    edges: PathLike | None = None,
    nodes_file: PathLike | None = None,
    like: Any = None,
    **options: Any,
) -> SourceGraph:
    """Read your own files as `load` does, but keep the node ids and edge columns, and draw no split.

    Args:
        path: A file or folder. Leave it out if you give `edges` and `nodes_file`.
        largest_component: Whether to keep only the largest connected component.
        root: Not used. The config gives it to every dataset.
        edges, nodes_file: The table of edges and the table of nodes.
        like: A fitted classifier. The files are then read as its training files were.
        options: Further settings, which the page on file formats lists.

    Example:
        >>> from pathlib import Path
        >>> from graphward.datasets.files import read_graph
        >>> _ = Path("edges.csv").write_text("ann,bob")
        >>> read_graph("edges.csv", header=False).ids.tolist()
        ['ann', 'bob']
    """
    check_flag("dataset.largest_component", largest_component)
    checked = FileOptions.checked(options | ({} if like is None else {"like": like.encoding.schema}))
    content = read_content(
        *(None if each is None else Path(str(each)).expanduser() for each in (path, edges, nodes_file)), options=checked
    )
    graph = content.graph
    data, nodes = canonical(graph, "file", largest_component)
    if data.num_edges == 0:
        raise GraphwardError(f"{content.paths[0]} holds no edge between two different nodes.")

    if content.class_names or graph.features is not None or checked.directed or checked.setting("weight_column"):
        data.schema = schema_of(content.features, content.class_names, nodes, checked)

    edge_nodes = renumber(torch.from_numpy(graph.edges), nodes, graph.num_nodes)
    inside = (edge_nodes >= 0).all(0)
    edge_nodes, rows = edge_nodes[:, inside], pa.array(inside.numpy())
    edge_table = pd.DataFrame(
        {index: _index(column.filter(rows)) for index, (_, column) in enumerate(content.edge_columns)},
        index=range(edge_nodes.shape[1]),
    ).set_axis([name for name, _ in content.edge_columns], axis="columns")

    cleanups = _count_cleanups(edge_nodes, data)
    cleanups |= {"unknown_edges": content.unknown_edges, "nodes_dropped": graph.num_nodes - data.num_nodes}
    cleanups["one_way"] *= not (checked.directed or checked.remembered("directed"))
    _announce(content.paths[0], data, cleanups)
    set_directions_and_weights(data, edge_nodes, content, inside, checked)
    ids = _index(content.ids.take(nodes.numpy()))
    return SourceGraph(data, ids, edge_table, edge_nodes, content.class_names, cleanups, content.paths)


def _index(column: pa.ChunkedArray) -> pd.Index:
    return pd.Index(pd.arrays.ArrowExtensionArray(column))


def _count_cleanups(edge_nodes: Tensor, data: Data) -> dict[str, int]:
    source, target = edge_nodes.numpy()
    arcs = np.sort((source * data.num_nodes + target)[source != target])
    distinct = 1 + int(np.count_nonzero(np.diff(arcs)))
    return {"loops": len(source) - len(arcs), "duplicates": len(arcs) - distinct, "one_way": data.num_edges - distinct}


def _announce(path: Path, data: Data, cleanups: dict[str, int]) -> None:
    for key, (level, message) in _NOTICES.items():
        if cleanups[key]:
            log.log(level, f"%s: {message}.", path, f"{cleanups[key]:,}")
    features = 0 if data.x is None else data.x.shape[1]
    labels = torch.empty(0) if data.y is None else data.y[data.y >= 0]
    classes = len(labels.unique())
    log.info(
        "%s: %s",
        path,
        f"{data.num_nodes:,} nodes, {data.num_edges // 2:,} edges, {features:,} features, "
        f"{len(labels):,} labelled nodes in {classes:,} classes.",
    )
    if classes > max(len(labels) / 2, 20):
        log.warning("%s: most labels occur once. If they are names, set dataset.label_column=null.", path)
