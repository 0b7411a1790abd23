"""A user's own graph: finds the format, reads it, and cleans it aloud."""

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
from graphward.datasets.content import FileContent, as_text, from_arrays
from graphward.datasets.graphml import read_graphml
from graphward.datasets.npz import read_npz
from graphward.datasets.options import FileOptions
from graphward.datasets.pyg import read_pyg
from graphward.datasets.text_formats import read_edge_list, read_linqs
from graphward.graph.edges import pairs_of
from graphward.support.errors import GraphwardError, check_flag
from graphward.support.files import reading
from graphward.support.folders import PathLike

log = logging.getLogger("graphward")

_TABLES = (".csv", ".tsv", ".txt")
_LINQS = (".cites", ".content")
_FORMATS = "edges.csv (with or without nodes.csv), a .cites and a .content file, or a .npz, .pt or .graphml file"
_NOTICES = {
    "unknown_edges": (logging.WARNING, "dropped %s edge(s) that name unknown nodes"),
    "loops": (logging.WARNING, "dropped %s self-loop(s)"),
    "duplicates": (logging.WARNING, "merged %s duplicate edge(s), keeping the first row of each"),
    "one_way": (logging.INFO, "made %s one-way edge(s) undirected"),
    "nodes_dropped": (logging.WARNING, "dropped %s node(s) outside the largest component"),
}


@dataclass(frozen=True)
class SourceGraph:
    """A loaded graph, with what it takes to write results in the user's own terms.

    `ids[i]` is the id of node i. `edge_table` has the input's extra edge columns as text, one row for each input
    edge among the loaded nodes (loops and repeats too), and `edge_nodes[:, row]` are that row's nodes.
    """

    data: Data
    ids: pd.Index
    edge_table: pd.DataFrame
    edge_nodes: Tensor
    class_names: list[str] = field(default_factory=list)
    cleanups: dict[str, int] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, data: Data) -> "SourceGraph":
        """For a named or generated graph, whose ids are its node numbers."""
        pairs = pairs_of(data).cpu()
        return cls(data, _index(as_text(np.arange(data.num_nodes))), pd.DataFrame(index=range(pairs.shape[1])), pairs)


def load_file(path: PathLike, largest_component: bool = False, root: PathLike | None = None, **options: Any) -> Data:
    """The graph alone; see `read_graph`."""
    return read_graph(path, largest_component, root, **options).data


def read_graph(
    path: PathLike, largest_component: bool = False, root: PathLike | None = None, **options: Any
) -> SourceGraph:
    """Read a file or folder. `options` are the fields of `FileOptions`; `root`, a key of every dataset, is unused."""
    check_flag("dataset.largest_component", largest_component)
    path = Path(str(path)).expanduser()
    content = _read(path, checked := FileOptions.checked(options))
    graph = content.graph
    data, nodes = canonical(graph, "file", largest_component)
    if data.num_edges == 0:
        raise GraphwardError(f"{content.paths[0]} holds no edge between two different nodes.")

    if content.feature_names or content.class_names:
        data.schema = _schema(content, checked)

    edge_nodes = renumber(torch.from_numpy(graph.edges), nodes, graph.num_nodes)
    inside = (edge_nodes >= 0).all(0)
    edge_nodes, rows = edge_nodes[:, inside], pa.array(inside.numpy())
    edge_table = pd.DataFrame(
        {index: _index(column.filter(rows)) for index, (_, column) in enumerate(content.edge_columns)},
        index=range(edge_nodes.shape[1]),
    ).set_axis([name for name, _ in content.edge_columns], axis="columns")

    cleanups = _count_cleanups(edge_nodes, data)
    cleanups |= {"unknown_edges": content.unknown_edges, "nodes_dropped": graph.num_nodes - data.num_nodes}
    _announce(path, data, cleanups)
    ids = _index(content.ids.take(nodes.numpy()))
    return SourceGraph(data, ids, edge_table, edge_nodes, content.class_names, cleanups, content.paths)


def _schema(content: FileContent, options: FileOptions) -> dict[str, Any]:
    """What a classifier must remember to read later files alike, and to answer in the user's own terms."""
    reader = {key: value for key in ("fill_missing", "decimal") if (value := getattr(options, key)) is not None}
    return {"features": content.feature_names or None, "classes": content.class_names or None, "reader": reader}


def _index(column: pa.ChunkedArray) -> pd.Index:
    return pd.Index(pd.arrays.ArrowExtensionArray(column))


def _read(path: Path, options: FileOptions) -> FileContent:
    if not path.exists():
        raise GraphwardError(f"dataset.path: {path} does not exist. It should name {_FORMATS}.")
    suffix = path.suffix.lower()
    if path.is_dir():
        return _read_folder(path, options)
    if suffix == ".npz":
        options.refuse_all_but(["drop_unknown", "missing_labels"], path)
        graph, weights = read_npz(path)
        return from_arrays(path, graph, {"weight": weights} if (weights != 1).any() else {}, options)
    if suffix in (".pt", ".pth"):
        return read_pyg(path, options)
    if suffix in (".graphml", ".xml"):
        return read_graphml(path, options)
    if suffix in _LINQS:
        return read_linqs(path.with_suffix(".cites"), path.with_suffix(".content"), options)
    if suffix in _TABLES and path.stem.lower() == "nodes":
        return _read_folder(path.parent, options)
    if suffix in (*_TABLES, ".edges", ".edgelist"):
        nodes = _only_file(path.parent, "nodes", _TABLES) if path.stem.lower() == "edges" else None
        return read_edge_list(path, nodes, options)
    raise GraphwardError(f"dataset.path: cannot read {path}. It should name {_FORMATS}.")


def _read_folder(folder: Path, options: FileOptions) -> FileContent:
    if edges := _only_file(folder, "edges", _TABLES):
        return read_edge_list(edges, _only_file(folder, "nodes", _TABLES), options)
    if cites := _only_file(folder, None, (".cites",)):
        content = _only_file(folder, cites.stem.lower(), (".content",)) or cites.with_suffix(".content")
        return read_linqs(cites, content, options)
    raise GraphwardError(f"{folder} has no edges.csv, edges.tsv or *.cites. dataset.path should name {_FORMATS}.")


def _only_file(folder: Path, stem: str | None, suffixes: tuple[str, ...]) -> Path | None:
    with reading(folder, "a readable folder"):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    found = [path for path in paths if path.suffix.lower() in suffixes and stem in (None, path.stem.lower())]
    if len(found) > 1:
        raise GraphwardError(f"{folder} holds both {found[0].name} and {found[1].name}. Move one of them away.")
    return found[0] if found else None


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
        log.warning("%s: most labels occur once. If they are names, set dataset.ignore_columns=[label].", path)
