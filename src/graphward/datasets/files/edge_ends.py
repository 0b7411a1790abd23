"""Which columns of a table of edges are their ends, and whether its first row is one of them."""

import logging

import pyarrow.compute as pc

from graphward.datasets.files.cells import Cells
from graphward.datasets.files.delimited import with_header
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import Column, TextTable, matches, plain_name, text_column, trimmed
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")

Names = tuple[set[str], set[str]]


def _spellings(*words: str) -> set[str]:
    return {word + ending for word in words for ending in ("", "id", "node", "nodeid")}


_USUAL_ENDS: list[Names] = [
    ({"source"}, {"target"}),
    (
        _spellings("source", "src", "from") | {"node1", "id1"},
        _spellings("target", "dst", "dest", "destination", "to") | {"node2", "id2"},
    ),
    ({"startid"}, {"endid"}),
    (_spellings("sender", "payer"), _spellings("receiver", "recipient", "payee")),
]
_NUMBER = r"[+-]?\d+([.,]\d+)?"
_MANY_ROWS = 20
_NAME_THEM = "Set dataset.source_column and dataset.target_column"


def end_names(options: FileOptions) -> list[Names]:
    """The plain names that the two ends may have, the likeliest first."""
    source, target = options.setting("source_column"), options.setting("target_column")
    named = [] if source is None else [({plain_name(source)}, {plain_name(target)})]
    return named if options.source_column else named + _USUAL_ENDS


def names_both_ends(options: FileOptions, names: list[str]) -> bool:
    """Ends that are given by number, as 2 and 3, name nothing: a row of data may hold those."""
    return any(
        all(any(not name.isdecimal() for name in each.intersection(names)) for each in ends)
        for ends in end_names(options)
    )


def with_ends(edges: TextTable, node_ids: Column | None, options: FileOptions) -> tuple[TextTable, tuple[int, int]]:
    """The table with its header, if it has one, and the positions of the two ends."""
    if len(edges.columns) < 2:
        raise GraphwardError(f"{edges.path} needs two columns of ids.")
    if not any(edges.names) and _starts_with_header(edges, node_ids, options):
        log.info("%s: took %s for the header.", edges.where(0), edges.row(0))
        row = edges.row(0)
        are_counts = all(cell.isdecimal() for cell in row)
        edges = edges.keep(edges.lines > edges.lines[0]) if are_counts else with_header(edges, row)
    return edges, _positions(edges, options)


def _positions(edges: TextTable, options: FileOptions) -> tuple[int, int]:
    source_name, target_name = options.setting("source_column"), options.setting("target_column")
    if options.source_column is not None or (source_name is not None and (source_name + target_name).isdecimal()):
        given = {"dataset.source_column": source_name, "dataset.target_column": target_name}
        numbers = [str(position + 1) for position in range(len(edges.names))]
        first, second = (
            numbers.index(name) if name in numbers and name not in edges.names else edges.named(key, name)
            for key, name in given.items()
        )
        if first == second:
            raise GraphwardError("dataset.source_column and dataset.target_column must name different columns.")
        return first, second
    for names in end_names(options):
        source, target = map(edges.find, names)
        if source is not None and target is not None:
            # Beside a sender and a receiver, a source and a destination may well be places.
            others = set(map(edges.find, _USUAL_ENDS[-1])) if names in _USUAL_ENDS[:-1] else {None}
            if None in others:
                return source, target
            break
    if len(edges.names) == 3 and not edges.names[0] and all(edges.names[1:]):  # the index column of pandas
        return 1, 2
    if len(edges.names) > 2 and any(edges.names):
        raise GraphwardError(
            f"{edges.path}: cannot tell which of {', '.join(edges.names[:20])} are the ends. {_NAME_THEM}."
        )
    if len(edges.names) > 2 and _starts_with_key(edges):
        raise GraphwardError(
            f"{edges.path}: the first column could be a time or an edge's id. {_NAME_THEM} to the numbers of the "
            "columns with the ends, such as 2 and 3."
        )
    return 0, 1


def _starts_with_key(edges: TextTable) -> bool:
    """Whether the first column holds dates; or never repeats, and has less in common with the second than ends do."""
    if Cells(edges, [], FileOptions()).kind(0) == "date":
        return True
    first, second, third = (set(trimmed(column[:10_000]).to_pylist()) for column in edges.columns[:3])
    before, after = (len(second & other) / len(second | other) for other in (first, third))
    is_apart = before == 0 and len(first) >= _MANY_ROWS and len(second) < len(first)
    return len(first) == min(len(edges), 10_000) > 3 and (after > max(before, 0.25) or is_apart)


def _starts_with_header(edges: TextTable, node_ids: Column | None, options: FileOptions) -> bool:
    """Whether a first row that names no known column is a header all the same."""
    if options.header is not None:
        return options.header
    if options.remembered("header") is not None and str(options.remembered("source_column")).isdecimal():
        return options.remembered("header")
    if options.source_column is not None and not options.source_column.isdecimal():
        return True
    _refuse_counts(edges)
    row = edges.row(0)
    if not row[0] and len(row) > 2:  # the index column of pandas
        return True
    first, later = row[:2], [trimmed(column[1:]) for column in edges.columns]
    ids = later[:2] if node_ids is None else [trimmed(node_ids)]
    if any(pc.index(column, cell).as_py() >= 0 for column in ids for cell in first):
        return False
    is_number = matches(text_column(row), _NUMBER)
    if is_number[:2].any() or len(edges) == 1:
        return False
    has_numbers = [matches(column, _NUMBER).all() for column in later]
    if all(has_numbers[:2]) or (any(has_numbers[2:]) and all(row) and not is_number.any()):
        return True
    # Two plain words that the table of nodes does not list. With digits they could be mistyped ids.
    if node_ids is not None and not any(character.isdigit() for character in "".join(first)):
        return True
    raise GraphwardError(
        f"{edges.where(0)}: {first} could be a header or an edge. Start the file with the header source,target, "
        "or set dataset.header to true or false."
    )


def _refuse_counts(edges: TextTable) -> None:
    """Many formats start with the numbers of nodes and of edges."""
    row = edges.row(0)
    if len(edges) < 3 or not all(cell.isdecimal() for cell in row[:2]):
        return
    listed = {str(len(edges) - 1), str((len(edges) - 1) / 2).removesuffix(".0")}  # each edge once, or both ways
    if listed.isdisjoint(row[1:3]):
        return
    ids = {cell for column in edges.columns[:2] for cell in pc.unique(trimmed(column[1:])).to_pylist()}
    largest = max((int(cell) for cell in ids if cell.isdecimal() and len(cell) < 19), default=0)
    if (
        int(row[0]) == len(ids)
        or int(row[0]) > max(largest, len(ids))
        or (int(row[0]) == largest and row[1] not in ids)
    ):
        raise GraphwardError(
            f"{edges.where(0)}: {' '.join(row)!r} looks like the numbers of nodes and edges. Set dataset.header=true "
            "to skip it, or false if it is an edge."
        )
