"""Edge lists with an optional table of nodes, and the LINQS format."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from graphward.datasets.files.content import FileContent
from graphward.datasets.files.edge_ends import names_both_ends, with_ends
from graphward.datasets.files.options import NODE_SETTINGS, TEXT_SETTINGS, FileOptions
from graphward.datasets.files.table import TextTable, matches, plain_name, trimmed
from graphward.datasets.files.table_files import read_table
from graphward.datasets.files.tabular import from_tables
from graphward.datasets.files.vectors import with_vectors_spread
from graphward.datasets.files.workbooks import Sheet
from graphward.support.errors import GraphwardError

_EDGE_SETTINGS = ("header", "source_column", "target_column", "decimal", *TEXT_SETTINGS)


def read_edge_list(
    edge_path: Path,
    node_path: Path | None,
    options: FileOptions,
    sheets: tuple[Sheet | None, Sheet | None] = (None, None),
) -> FileContent:
    options.refuse_all_but([*_EDGE_SETTINGS, *(("id_column", *NODE_SETTINGS) if node_path else ())], edge_path)
    nodes, id_column = _read_nodes(node_path, options, sheets[1]) if node_path else (None, 0)
    is_header = None if options.header is False else partial(names_both_ends, options)
    edges = read_table(edge_path, options, is_header, sheets[0])
    edges, ends = with_ends(edges, nodes.columns[id_column] if nodes else None, options)
    return from_tables(edges, ends, nodes, id_column, options)


def read_linqs(cites: Path, content: Path, options: FileOptions) -> FileContent:
    """`cites` has two ids a line; `content` has an id, the features and a label. Neither has a header."""
    options.refuse_all_but([*TEXT_SETTINGS, *NODE_SETTINGS], content)
    nodes = read_table(content, options)
    edges, ends = with_ends(read_table(cites, options), None, replace(options, header=False))
    if nodes.had_empty_columns and matches(trimmed(nodes.columns[-1]), r"[+-]?\d+([.,]\d+)?").all():
        raise GraphwardError(
            f"{content} has an empty column, so its last numbers could be features or labels. Remove the column, "
            "or use edges.csv and nodes.csv for a graph without labels."
        )
    names = ["id", *map(str, range(2, len(nodes.names))), "label"]
    return from_tables(edges, ends, replace(nodes, names=names), 0, options)


def id_names(options: FileOptions) -> list[str]:
    """The plain names that the column of ids may have, the likeliest first."""
    named = [] if options.setting("id_column") is None else [plain_name(options.setting("id_column"))]
    return named if options.id_column else [*named, "id", "nodeid", "node"]


def _read_nodes(path: Path, options: FileOptions, sheet: Sheet | None) -> tuple[TextTable, int]:
    roles = {*id_names(options), plain_name(options.label_column or "label")}
    nodes = with_vectors_spread(
        read_table(path, options, lambda names: not roles.isdisjoint(names), sheet),
        [*options.ignore_columns, *options.category_columns],
    )
    if options.id_column is not None:
        named = nodes if any(nodes.names) else replace(nodes, names=nodes.row(0))  # for the suggestion
        return nodes, named.named("dataset.id_column", options.id_column)
    for name in id_names(options):
        if (position := nodes.find([name])) is not None:
            return nodes, position
    if any(nodes.names) and not nodes.names[0]:  # pandas writes its index so
        return nodes, 0
    raise GraphwardError(
        f"{path} has no column named id. Set dataset.id_column, or give it a header such as id,label,split,feature_1."
    )
