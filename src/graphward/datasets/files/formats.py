"""Which reader a path needs."""

from pathlib import Path

from graphward.datasets.files.content import FileContent, from_arrays
from graphward.datasets.files.finding import (
    EDGE_STEMS,
    NODE_STEMS,
    files_in,
    note_neighbours,
    only,
    sheets_in,
    tables_in,
)
from graphward.datasets.files.graph_formats import GRAPH_SUFFIXES, read_graph_format
from graphward.datasets.files.matlab import read_matlab
from graphward.datasets.files.options import LABEL_SETTINGS, FileOptions
from graphward.datasets.files.pyg import read_pyg
from graphward.datasets.files.table_files import TABLE_SUFFIXES, stem_of, suffix_of
from graphward.datasets.files.text_formats import read_edge_list, read_linqs
from graphward.datasets.npz import read_npz
from graphward.support.errors import GraphwardError

_FORMATS = (
    "a folder with edges.csv or LINQS text; a table of edges as text, Parquet or xlsx; "
    "or a .graphml, .gml, .gexf, .adjlist, .npz, .mat or .pt file"
)


def read_content(path: Path | None, edges: Path | None, nodes: Path | None, *, options: FileOptions) -> FileContent:
    if path is not None and not path.exists():
        raise GraphwardError(f"dataset.path: {path} does not exist. It should name {_FORMATS}.")
    if edges is not None or nodes is not None:
        return _read_named_tables(path, edges, nodes, options)
    if path is None:
        raise GraphwardError(f"Set dataset.path to {_FORMATS}. Or set dataset.edges and dataset.nodes_file.")
    suffix = suffix_of(path)
    if path.is_dir() or (suffix in TABLE_SUFFIXES and stem_of(path) in NODE_STEMS):
        return _read_folder(path if path.is_dir() else path.parent, options)
    if suffix in (".npz", ".mat"):
        options.refuse_all_but([*LABEL_SETTINGS, *(["split_column"] if suffix == ".npz" else [])], path)
        graph, weights = read_npz(path, options.split_column) if suffix == ".npz" else read_matlab(path)
        return from_arrays(path, graph, {"weight": weights} if (weights != 1).any() else {}, options)
    if suffix in (".pt", ".pth"):
        return read_pyg(path, options)
    if suffix in GRAPH_SUFFIXES:
        return read_graph_format(path, options)
    if suffix in (".cites", ".content"):
        return read_linqs(path.with_suffix(".cites"), path.with_suffix(".content"), options)
    if suffix == ".xlsx" and (sheets := sheets_in(path, options)):
        return read_edge_list(path, path, options, sheets)
    if suffix in TABLE_SUFFIXES and stem_of(path) in EDGE_STEMS and (tables := tables_in(path.parent, options, path)):
        return read_edge_list(*tables, options)
    if suffix in (*TABLE_SUFFIXES, ".edges", ".edgelist"):
        return _read_named_tables(None, path, None, options)
    raise GraphwardError(f"dataset.path: cannot read {path}. It should name {_FORMATS}.")


def _read_named_tables(path: Path | None, edges: Path | None, nodes: Path | None, options: FileOptions) -> FileContent:
    """Where `path` is a folder, the names may be those of files in it."""
    if path is not None and not path.is_dir():
        if edges is not None:
            raise GraphwardError("dataset.path and dataset.edges both name a file. Leave one out.")
        path, edges = None, path
    edges, nodes = (path / each if path and each and (path / each).exists() else each for each in (edges, nodes))
    edges = edges or (path and only(files_in(path, TABLE_SUFFIXES, EDGE_STEMS)))
    nodes = nodes or (path and only(files_in(path, TABLE_SUFFIXES, NODE_STEMS)))
    if edges is None:
        raise GraphwardError("dataset.nodes_file needs dataset.edges, the table of edges.")
    content = read_edge_list(edges, nodes, options)
    if nodes is None:
        note_neighbours(edges)
    return content


def _read_folder(folder: Path, options: FileOptions) -> FileContent:
    cites = None if files_in(folder, TABLE_SUFFIXES, EDGE_STEMS) else only(files_in(folder, (".cites",)))
    if cites is not None:
        content = only(files_in(folder, (".content",), (stem_of(cites),))) or cites.with_suffix(".content")
        return read_linqs(cites, content, options)
    if tables := tables_in(folder, options):
        if tables[1] is None and suffix_of(tables[0]) == ".xlsx" and (sheets := sheets_in(tables[0], options)):
            return read_edge_list(tables[0], tables[0], options, sheets)
        return read_edge_list(*tables, options)
    if whole := only(files_in(folder, (*GRAPH_SUFFIXES, ".npz", ".mat", ".pt"))):
        return read_content(whole, None, None, options=options)
    raise GraphwardError(
        f"{folder} has no edges.csv, and no other table whose ends are known. Set dataset.source_column and "
        "dataset.target_column, or name the files with dataset.edges and dataset.nodes_file."
    )
