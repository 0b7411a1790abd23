"""A graph from a table of edges and a table of nodes, whatever format they came in."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphward.datasets.canonical import RawGraph, require_room
from graphward.datasets.files.content import FileContent
from graphward.datasets.files.node_columns import describe_nodes
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import Column, TextTable, as_text, flags, matches, plain_name, text_column, trimmed
from graphward.support.errors import GraphwardError

_TOTALS = ("total", "total:", "totals", "grandtotal", "sum")
_LAST_ROWS = 3  # a footer may follow the totals


def from_tables(
    edges: TextTable, ends: tuple[int, int], nodes: TextTable | None, id_column: int, options: FileOptions
) -> FileContent:
    """`ends` and `id_column` are the positions of the columns that hold ids."""
    require_room(len(nodes) if nodes else 0, len(edges))
    listed = [] if nodes is None else [_node_ids(nodes, id_column)]
    sources, targets, *listed = _undo_float_ids([*(_ids(edges, position) for position in ends), *listed])
    mentions = pa.chunked_array(sources.chunks + targets.chunks, pa.string())
    ids = pa.chunked_array([pc.unique(mentions)]) if nodes is None else listed[0]
    _refuse_mangled_ids(ids, nodes or edges, is_listed=nodes is not None)
    positions = np.asarray(pc.index_in(mentions, ids).fill_null(-1), dtype=np.int64).reshape(2, -1)

    known = positions.min(axis=0) >= 0
    unknown_edges = int((~known).sum())
    if nodes is not None and unknown_edges and not options.drop_unknown:
        row = int(known.argmin())
        culprit = (sources if positions[0, row] < 0 else targets)[row].as_py()
        raise GraphwardError(
            f"{edges.where(row)}: {culprit!r} is not a node of {nodes.path.name}{_lookalike(culprit, ids)}. "
            f"{unknown_edges:,} edge(s) name unknown ids. Add the nodes, or set dataset.drop_unknown=true to drop "
            "those edges."
        )
    if nodes is None:
        _refuse_totals(edges, ends[0], mentions, own=1)
    else:
        _refuse_totals(nodes, id_column, mentions)
    edges = edges.keep(known)
    extra = [
        (name or f"column_{position + 1}", as_text(column))
        for position, (name, column) in enumerate(zip(edges.names, edges.columns, strict=True))
        if position not in ends
    ]
    content = FileContent(
        RawGraph(len(ids), positions[:, known]), ids, [edges.path], extra, [], unknown_edges, edges.delimiter
    )
    if nodes is not None:
        content.paths = list(dict.fromkeys([edges.path, nodes.path]))
        describe_nodes(content, nodes, id_column, options)
    return content


def _ids(table: TextTable, position: int) -> Column:
    ids = trimmed(table.columns[position])
    if (empty := flags(pc.equal(ids, ""))).any():
        raise GraphwardError(
            f"{table.where(int(empty.argmax()))}: the id in column {table.title(position)} is empty "
            f"({empty.sum():,} such row(s)). Complete or remove the row."
        )
    return ids


def _undo_float_ids(columns: list[Column]) -> list[Column]:
    """pandas writes 1 as 1.0 throughout a column that once had a gap. Beside a column of integers, that is undone."""

    def all_are(column: Column, pattern: str) -> bool:
        return bool(len(column) and re.fullmatch(pattern, column[0].as_py()) and matches(column, pattern).all())

    floats = [all_are(column, r"-?\d+[.,]0+") for column in columns]
    if not any(floats) or not any(all_are(column, r"-?\d+") for column in columns):
        return columns
    return [
        pc.replace_substring_regex(column, r"[.,]0+$", "") if is_float else column
        for column, is_float in zip(columns, floats, strict=True)
    ]


def _refuse_mangled_ids(ids: Column, table: TextTable, is_listed: bool) -> None:
    """Such ids would join unrelated nodes in one."""
    mangled = matches(ids, r"\d[.,]\d+E\+\d\d" + ("" if is_listed else r"|NULL|\\N|#N/A|#REF!|<NA>"))
    if mangled.any():
        raise GraphwardError(
            f"{table.path}: the id {ids[int(mangled.argmax())].as_py()!r} is a missing value, or a number that a "
            "spreadsheet has rounded. Remove such rows, or export the ids as text."
        )


def _lookalike(unknown: str, ids: Column) -> str:
    """Point at an id that differs in case, Unicode form, leading zeros or a decimal point, which are easy to miss."""

    def loose(column: Column) -> Column:
        return pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(column, "NFKD")), r"^0+|\.0+$", "")

    position = pc.index(loose(ids), loose(text_column([unknown]))[0]).as_py()
    return f" (ids are exact text, and {ids[position].as_py()!a} is not {unknown!a})" if position >= 0 else ""


def _refuse_totals(table: TextTable, position: int, mentions: Column, own: int = 0) -> None:
    """A spreadsheet's last row of sums would pass for a node. `own` of the `mentions` are in that row itself."""
    for row in range(max(0, len(table) - _LAST_ROWS), len(table)):
        word = table.cell(row, position)
        if plain_name(word) in _TOTALS and flags(pc.equal(mentions, word)).sum() <= own:
            raise GraphwardError(
                f"{table.where(row)}: {word!r} looks like a row of totals. Remove it, or if it is data, move it up."
            )


def _node_ids(nodes: TextTable, position: int) -> Column:
    if not len(nodes):
        raise GraphwardError(f"{nodes.path} lists no nodes.")
    ids = _ids(nodes, position)
    first = np.asarray(pc.index_in(ids, ids))
    if (repeated := first != np.arange(len(ids))).any():
        row = int(repeated.argmax())
        raise GraphwardError(
            f"{nodes.where(row)}: the id {ids[row].as_py()!r} is already on {nodes.unit} {nodes.lines[first[row]]} "
            f"({repeated.sum():,} repeat(s) in all). Keep one row for each node."
        )
    return ids
