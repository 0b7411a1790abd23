"""Results as CSV, in the user's own ids: a purified graph and its edge scores, or a table of nodes."""

import csv
import io
import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import torch
from torch import Tensor

from graphward.datasets.files import SourceGraph
from graphward.datasets.files.finding import EDGE_STEMS, files_in
from graphward.datasets.files.table import Column, plain_name
from graphward.datasets.files.table_files import TABLE_SUFFIXES
from graphward.graph.edges import locate, pair_keys, undirected_pairs, unordered_edges
from graphward.support.errors import GraphwardError
from graphward.support.files import atomic_folder, atomic_write
from graphward.support.folders import PathLike

log = logging.getLogger("graphward")

EDGES, SCORES, SPREADSHEET_SCORES = "edges.csv", "scores.csv", "scores_for_spreadsheets.csv"

_NEEDS_QUOTES = r'[,"\r\n]|^[#\s]'
_FORMULA = r"^[=+\-@]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def check_output(folder: PathLike, source: SourceGraph, overwrite: bool = False) -> None:
    """Refuse a folder in which writing would replace the input, or an earlier output unless `overwrite` is set."""
    folder, inputs = Path(folder).expanduser(), [path for path in source.paths if path.exists()]
    for path in (folder / name for name in (EDGES, SCORES, SPREADSHEET_SCORES)):
        if path.exists() and any(path.samefile(given) for given in inputs):
            raise GraphwardError(f"{path} is the input. Choose another folder for out.")
        if path.exists() and not overwrite:
            raise GraphwardError(f"{path} already exists. Choose another folder for out, or set overwrite=true.")
    # The folder would load as another graph from then on, or not at all.
    if folder.is_dir() and (
        [path for path in files_in(folder, TABLE_SUFFIXES, EDGE_STEMS) if path.name != EDGES]
        or (len(inputs) > 1 and folder.samefile(inputs[0].parent))
    ):
        raise GraphwardError(f"{folder} holds a graph's edges already. Choose another folder for out.")


def write_purified(
    folder: PathLike,
    source: SourceGraph,
    purified: Tensor,
    scores: Tensor,
    overwrite: bool = False,
    then: Callable[[Path], None] = lambda _: None,
) -> list[Path]:
    """Write a purified graph as `edges.csv` and its edge scores as `scores.csv`, and return the paths.

    If anything fails, any earlier output stays as it was.

    Args:
        folder: Where to write.
        source: The graph before the defense, as `read_graph` returned it.
        purified: The edges that the defense left, as pairs or in both directions.
        scores: A score for each undirected edge of `source`, where low is suspect, as in `Purified.scores`.
        overwrite: Whether earlier output may be replaced.
        then: A function that may add files to the folder that it is given. They appear together with the others.

    Example:
        >>> from graphward.datasets.export import write_purified
        >>> from graphward.datasets.files import SourceGraph
        >>> from graphward.defenses import Jaccard
        >>> result = Jaccard(threshold=0.1).purify(data)
        >>> [path.name for path in write_purified("out", SourceGraph.of(data), result.data.edge_index, result.scores)]
        ['edges.csv', 'scores.csv']
    """
    check_output(folder, source, overwrite)
    folder, num_nodes = Path(folder).expanduser(), source.data.num_nodes
    rows = _first_rows(source.edge_nodes, num_nodes)
    if scores.shape != rows.shape:
        raise GraphwardError(f"Expected one score for each of {len(rows):,} edges, not shape {tuple(scores.shape)}.")
    ends = source.edge_nodes[:, rows]
    purified = undirected_pairs(purified.cpu(), num_nodes)
    position = locate(ends, purified, num_nodes)
    removed = np.ones(len(rows), bool)
    removed[position[position >= 0].numpy()] = False

    ids = _arrow(source.ids)
    pair = torch.from_numpy(np.append(removed, False))[locate(ends, source.edge_nodes, num_nodes)]  # a loop is -1
    surviving, added = np.flatnonzero(~pair.numpy()), purified[:, position < 0]
    added = unordered_edges(added) if source.is_directed else added
    values = scores.detach().cpu().numpy()
    order = np.lexsort((~removed, values))
    ranked, verdicts = (
        ends.numpy()[:, order],
        [("score", pa.array(values[order])), ("removed", pa.array(removed[order]))],
    )
    quoted = _any_match(ids, _NEEDS_QUOTES)
    paths = [folder / name for name in (EDGES, SCORES, SPREADSHEET_SCORES)[: 2 + _has_formula(ids)]]
    with atomic_folder(folder, SPREADSHEET_SCORES) as draft:
        _write_edges(draft / EDGES, source, ids, surviving, added, quoted)
        _write(draft / SCORES, [*_id_columns(ids, ranked), *verdicts], quoted)
        if len(paths) > 2:
            escaped = _id_columns(pc.binary_join_element_wise("'", ids, ""), ranked)
            _write(draft / SPREADSHEET_SCORES, [*escaped, *verdicts], quoted)
            log.warning("A spreadsheet would run some ids as formulas. To view the scores in one, open %s.", paths[-1])
        then(draft)
    return paths


def write_table(path: Path, table: pd.DataFrame) -> list[Path]:
    """Write it exactly, and again with apostrophes if a spreadsheet would run some cell. Returns the paths written."""
    columns = [(str(name), pa.chunked_array(pa.table({"cells": cells})["cells"])) for name, cells in table.items()]
    texts = {
        name: cells.cast(pa.string())
        for name, cells in columns
        if pa.types.is_large_string(cells.type) or pa.types.is_string(cells.type)
    }
    quoted = any(_any_match(cells, _NEEDS_QUOTES) for cells in texts.values())
    escaped = {
        name: pc.binary_join_element_wise("'", cells, "") for name, cells in texts.items() if _has_formula(cells)
    }
    twin = path.with_stem(f"{path.stem}_for_spreadsheets")
    with atomic_folder(path.parent, twin.name) as draft:
        _write(draft / path.name, columns, quoted)
        if escaped:
            _write(draft / twin.name, [(name, escaped.get(name, cells)) for name, cells in columns], quoted)
            log.warning("A spreadsheet would run some cells of %s as formulas. In one, open %s.", path.name, twin.name)
    return [path, twin] if escaped else [path]


def _first_rows(edge_nodes: Tensor, num_nodes: int) -> Tensor:
    """For each of the graph's pairs, the first input row that names it."""
    rows = (edge_nodes[0] != edge_nodes[1]).nonzero().flatten()
    keys, order = pair_keys(edge_nodes, num_nodes)[rows].sort(stable=True)
    return rows[order[keys.diff(prepend=torch.tensor([-1])) > 0]]


def _write_edges(path: Path, source: SourceGraph, ids: Column, rows: np.ndarray, added: Tensor, quoted: bool) -> None:
    """The surviving rows as the input had them, then the added edges."""
    columns = _id_columns(ids, np.concatenate([source.edge_nodes.numpy()[:, rows], added.numpy()], axis=1))
    blanks = pa.nulls(added.shape[1], pa.string())
    for name, values in source.edge_table.items():
        cells = _arrow(values).take(rows)
        quoted = quoted or _any_match(cells, _NEEDS_QUOTES)
        if _has_formula(cells):
            log.warning(
                "A spreadsheet would run some cells of column %r as formulas. Import %s as text.", name, path.name
            )
        columns.append((_unused(str(name), columns), pa.chunked_array([*cells.chunks, blanks])))
    if len(blanks):
        columns.append((_unused("added", columns), pa.array(np.arange(len(rows) + len(blanks)) >= len(rows))))
    _write(path, columns, quoted)


def _id_columns(ids: Column, ends: np.ndarray) -> list[tuple[str, Column]]:
    # As dictionary codes, so that ten million rows do not each hold a copy of their ids.
    words = ids.combine_chunks()
    source, target = (pa.DictionaryArray.from_arrays(np.ascontiguousarray(nodes), words) for nodes in ends)
    return [("source", source), ("target", target)]


def _unused(name: str, columns: list[tuple[str, Column]]) -> str:
    taken = {plain_name(other) for other, _ in columns}
    candidates = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(candidate for candidate in candidates if plain_name(candidate) not in taken)


def _arrow(values: Iterable[str]) -> Column:
    array = pa.array(values)
    return (array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])).cast(pa.string())


def _any_match(column: Column, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _has_formula(column: Column) -> bool:
    suspects = column.filter(pc.match_substring_regex(column, _FORMULA))
    return bool(pc.any(pc.invert(pc.match_substring_regex(suspects, _NUMBER))).as_py())


def _write(path: Path, columns: list[tuple[str, Column]], quoted: bool) -> None:
    # Arrow quotes all text or none, and always its header.
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(name for name, _ in columns)
    style = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=65_536, quoting_style="needed" if quoted else "none"
    )
    with atomic_write(path) as file:
        file.write(header.getvalue().encode())
        pyarrow.csv.write_csv(pa.table(dict(columns)), file, style)
