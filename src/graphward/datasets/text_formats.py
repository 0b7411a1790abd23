"""Edge lists with an optional table of nodes, and the LINQS format."""

import logging
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from graphward.datasets.content import FileContent
from graphward.datasets.delimited import read_table, with_header
from graphward.datasets.options import NODE_SETTINGS, TEXT_SETTINGS, FileOptions
from graphward.datasets.table import Column, TextTable, flags, plain_name, trimmed
from graphward.datasets.tabular import from_tables
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")


def _spellings(*words: str) -> set[str]:
    return {word + ending for word in words for ending in ("", "id", "node", "nodeid")}


_SOURCE = _spellings("source", "src", "from") | {"node1", "id1"}
_TARGET = _spellings("target", "dst", "dest", "destination", "to") | {"node2", "id2"}
_ID = ("id", "nodeid", "node")
_NUMBER = r"^[+-]?\d+([.,]\d+)?$"


def read_edge_list(edge_path: Path, node_path: Path | None, options: FileOptions) -> FileContent:
    options.refuse_all_but(["header", *TEXT_SETTINGS, *(NODE_SETTINGS if node_path else ["drop_unknown"])], edge_path)
    nodes, id_column = _read_nodes(node_path, options) if node_path else (None, 0)
    edges = read_table(edge_path, options, None if options.header is False else _names_both_ends)
    _require_two_columns(edges)
    if not any(edges.names) and _starts_with_header(edges, nodes.columns[id_column] if nodes else None, options):
        log.warning("%s: took %s for the header.", edges.where(0), edges.row(0))
        edges = with_header(edges, edges.row(0))
    return from_tables(edges, _end_columns(edges), nodes, id_column, options)


def read_linqs(cites: Path, content: Path, options: FileOptions) -> FileContent:
    """`cites` has two ids a line; `content` has an id, the features and a label. Neither has a header."""
    options.refuse_all_but([*TEXT_SETTINGS, *NODE_SETTINGS], content)
    nodes, edges = read_table(content, options), read_table(cites, options)
    _require_two_columns(edges)
    if nodes.had_empty_columns and flags(pc.match_substring_regex(trimmed(nodes.columns[-1]), _NUMBER)).all():
        raise GraphwardError(
            f"{content} has an empty column, so its last numbers could be features or labels. Remove the column, "
            "or use edges.csv and nodes.csv for a graph without labels."
        )
    names = ["id", *map(str, range(2, len(nodes.names))), "label"]
    return from_tables(edges, (0, 1), replace(nodes, names=names), 0, options)


def _require_two_columns(edges: TextTable) -> None:
    if len(edges.columns) < 2:
        raise GraphwardError(f"{edges.path} needs two columns of ids.")


def _names_both_ends(names: list[str]) -> bool:
    return not _SOURCE.isdisjoint(names) and not _TARGET.isdisjoint(names)


def _read_nodes(path: Path, options: FileOptions) -> tuple[TextTable, int]:
    roles = {*_ID, plain_name(options.label_column or "label")}
    nodes = read_table(path, options, lambda names: not roles.isdisjoint(names))
    for name in _ID:
        if (position := nodes.find([name])) is not None:
            return nodes, position
    if any(nodes.names) and not nodes.names[0]:  # pandas writes its index so
        return nodes, 0
    raise GraphwardError(
        f"{path} has no column named id. Give it a header such as id,label,split,feature_1, in which only id is needed."
    )


def _end_columns(edges: TextTable) -> tuple[int, int]:
    for names in (["source"], ["target"]), (_SOURCE, _TARGET):
        source, target = map(edges.find, names)
        if source is not None and target is not None:
            return source, target
    numbered = not edges.names[0] and all(edges.names[1:]) and len(edges.names) > 2
    return (1, 2) if numbered else (0, 1)


def _starts_with_header(edges: TextTable, node_ids: Column | None, options: FileOptions) -> bool:
    """Whether a first row that names no known column is a header all the same."""
    if options.header is not None:
        return options.header
    first = edges.row(0)[:2]
    if not first[0] and len(edges.columns) > 2:  # the index column of pandas
        return True
    later = [trimmed(column[1:]) for column in edges.columns[:2]]
    ids = later if node_ids is None else [trimmed(node_ids)]
    if any(pc.index(column, cell).as_py() >= 0 for column in ids for cell in first):
        return False
    if flags(pc.match_substring_regex(first, _NUMBER)).any() or len(edges) == 1:
        return False
    if all(flags(pc.match_substring_regex(column, _NUMBER)).all() for column in later):
        return True
    # Two plain words that the table of nodes does not list. With digits they could be mistyped ids.
    if node_ids is not None and not any(character.isdigit() for character in "".join(first)):
        return True
    raise GraphwardError(
        f"{edges.where(0)}: {first} could be a header or an edge. Start the file with the header source,target, "
        "or set dataset.header to true or false."
    )
