"""Cells that hold several numbers: `[0.1, 0.2]`, or Geom-GCN's `0,1,1` under the name `feature`."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphward.datasets.canonical import require_room
from graphward.datasets.files.table import Column, TextTable, matches, plain_name, trimmed

_NUMBER = r"\s*(?:[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*"
_MOST_WORDS = 100_000


def with_vectors_spread(table: TextTable, but: Collection[str] = ()) -> TextTable:
    """A column for each entry. Lists of unequal lengths stay text, and so do the columns named in `but`."""
    names, columns, kept = list[str](), list[Column](), set(map(plain_name, but))
    for name, column in zip(table.names, table.columns, strict=True):
        matrix = None if plain_name(name) in kept or not pa.types.is_string(column.type) else _matrix(name, column)
        if matrix is None:
            names.append(name)
            columns.append(column)
        else:
            names += [f"{name.partition('(')[0]}_{index}" for index in range(matrix.shape[1])]
            columns += [
                pa.chunked_array([pa.array(entry, from_pandas=True)]) for entry in np.ascontiguousarray(matrix.T)
            ]
    return replace(table, names=names, columns=columns)


def _matrix(name: str, column: Column) -> np.ndarray | None:
    words = re.fullmatch(r"feature\(featureamount(\d+)\)", plain_name(name))
    first = next((text for cell in column if (text := cell.as_py().strip())), "")
    is_bare = plain_name(name) in ("feature", "features") and first.count(",") > 1
    if not (words or is_bare or first.startswith("[")):
        return None
    cells = pc.utf8_trim(trimmed(column), "[]")
    filled = ~matches(cells, "")
    cells = cells.filter(pa.array(filled))
    if not len(cells) or not matches(cells, r"\d{1,5}(?:,\d{1,5})*" if words else f"{_NUMBER}(?:,{_NUMBER})*").all():
        return None
    entries = pc.split_pattern(cells, ",")
    sizes, values = (
        np.asarray(pc.list_value_length(entries)),
        np.asarray(trimmed(pc.list_flatten(entries)).cast(pa.float64())),
    )
    if words:  # the numbers of the words that a node has
        width = max(min(int(words[1]), _MOST_WORDS), int(values.max())) + 1
        require_room(len(column), 0, len(column) * width)
        flags = np.zeros((len(column), width), np.int8)
        flags[np.flatnonzero(filled).repeat(sizes), values.astype(int)] = 1
        return flags
    if (sizes != sizes[0]).any():
        return None
    matrix = np.full((len(column), sizes[0]), np.nan)
    matrix[filled] = values.reshape(len(cells), -1)
    return matrix
