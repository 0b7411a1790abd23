"""Which of a user's files hold the graph. A file that looks like a part of it is never passed over in silence."""

import logging
import re
from functools import partial
from pathlib import Path

from graphward.datasets.files.delimited import HeaderTest
from graphward.datasets.files.edge_ends import names_both_ends
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import plain_name
from graphward.datasets.files.table_files import TABLE_SUFFIXES, column_names, stem_of, suffix_of
from graphward.datasets.files.text_formats import id_names
from graphward.datasets.files.workbooks import Sheet, require_no_other_table, sheets_of, with_header
from graphward.support.errors import GraphwardError
from graphward.support.files import reading

log = logging.getLogger("graphward")

EDGE_STEMS = ("edges", "edge", "out1_graph_edges")
NODE_STEMS = ("nodes", "node", "vertices", "out1_node_feature_label")
_ABOUT_NODES = re.compile(r"(.*[\W_])?(nodes?|vert|feat|labels?|targets?|attr|class|splits?)[a-z]*([\W_].*)?")
_OTHER_DATA = (".json", ".jsonl", ".npy", ".xls", ".feather", ".pkl")
_OURS = re.compile(r"(scores|predictions|risk)(_for_spreadsheets)?|result|readme|licen[cs]e")
_NAME_THEM = "Name the files with dataset.edges and dataset.nodes_file"


def files_in(folder: Path, suffixes: tuple[str, ...], stems: tuple[str, ...] | None = None) -> list[Path]:
    with reading(folder, "a readable folder"):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")) and path.is_file())
    return [path for path in paths if suffix_of(path) in suffixes and (stems is None or stem_of(path) in stems)]


def only(paths: list[Path]) -> Path | None:
    if len(paths) > 1:
        raise GraphwardError(
            f"{paths[0].parent} holds both {paths[0].name} and {paths[1].name}. {_NAME_THEM}, or move one away."
        )
    return paths[0] if paths else None


def tables_in(folder: Path, options: FileOptions, edges: Path | None = None) -> tuple[Path, Path | None] | None:
    """The table of edges and that of nodes: by their file names, or else by their column names."""
    is_named = edges is not None
    edges = edges or only(files_in(folder, TABLE_SUFFIXES, EDGE_STEMS))
    nodes, by_name = only(files_in(folder, TABLE_SUFFIXES, NODE_STEMS)), edges is not None
    others = [path for path in _data_files(folder) if path not in (edges, nodes)]
    edges = edges or only([path for path in others if _has_header(path, options, partial(names_both_ends, options))])
    if edges is None:
        return None
    others = [path for path in others if path != edges]
    for name in id_names(options) if options.setting("id_column") or not by_name else ():
        nodes = nodes or only([path for path in others if _has_header(path, options, partial(_holds, name))])
    others = [path for path in others if path != nodes]
    parts = [path for path in others if _ABOUT_NODES.fullmatch(stem_of(path)) or (nodes is None and not by_name)]
    if parts and nodes is None:
        raise GraphwardError(
            f"{folder} also holds {_listed(parts)}, which may describe the nodes. Name their table with "
            f"dataset.nodes_file and its ids with dataset.id_column, or read dataset.edges={edges} alone."
        )
    if parts := [path for path in parts if suffix_of(path) not in (".txt", *_OTHER_DATA)]:
        raise GraphwardError(
            f"{folder} also holds {_listed(parts)}, which may describe the nodes. Join it to their table; or "
            "to leave it out, name the other two with dataset.edges and dataset.nodes_file."
        )
    if not is_named:  # a second table of edges may be the rest of the graph
        only([edges, *(path for path in others if _has_header(path, options, partial(names_both_ends, options)))])
    if others:
        log.warning("%s: did not read %s.", folder, _listed(others))
    return edges, nodes


def sheets_in(path: Path, options: FileOptions) -> tuple[Sheet, Sheet] | None:
    """The sheets of edges and of nodes, if the workbook has both: by their names, or else by their columns."""
    sheets = sheets_of(path, options.setting("decimal"))
    by_name = {sheet.name.strip().lower(): sheet for sheet in sheets}
    if by_name.keys() >= {"edges", "nodes"}:
        if others := [
            sheet.name for name, sheet in by_name.items() if name not in ("edges", "nodes") and sheet.is_table
        ]:
            log.warning("%s: did not read the sheet(s) %s.", path, ", ".join(others))
        return by_name["edges"], by_name["nodes"]
    edges, ids = with_header(sheets, partial(names_both_ends, options)), set(id_names(options))
    nodes = with_header([sheet for sheet in sheets if sheet not in edges], lambda names: not ids.isdisjoint(names))
    if len(edges) != 1 or len(nodes) != 1:
        return None
    require_no_other_table(path, sheets, edges + nodes)
    return edges[0], nodes[0]


def note_neighbours(edges: Path) -> None:
    """For an edge list that was named by itself."""
    if parts := [path for path in _data_files(edges.parent) if _ABOUT_NODES.fullmatch(stem_of(path)) and path != edges]:
        log.warning("%s: did not read %s. dataset.nodes_file names a table of nodes.", edges.parent, _listed(parts))


def _data_files(folder: Path) -> list[Path]:
    return [path for path in files_in(folder, (*TABLE_SUFFIXES, *_OTHER_DATA)) if not _OURS.fullmatch(stem_of(path))]


def _has_header(path: Path, options: FileOptions, is_header: HeaderTest) -> bool:
    if suffix_of(path) not in TABLE_SUFFIXES:
        return False
    try:
        return is_header([plain_name(name) for name in column_names(path, options, is_header)])
    except GraphwardError:  # a file that cannot be read may be no part of the graph; it is listed as unread
        return False


def _holds(name: str, names: list[str]) -> bool:
    return name in names


def _listed(paths: list[Path]) -> str:
    return ", ".join(path.name for path in paths[:5]) + " and more" * (len(paths) > 5)
