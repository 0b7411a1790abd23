"""A table of text cells that can say where in its file each row stands."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphward.support.errors import GraphwardError, suggestion

Column: TypeAlias = pa.ChunkedArray


@dataclass(frozen=True)
class TextTable:
    """A column without a header has the name "". One from a typed format may hold numbers in place of text."""

    path: Path
    names: list[str]
    columns: list[Column]
    lines: np.ndarray
    delimiter: str = ""
    had_empty_columns: bool = False
    unit: str = "line"  # what `lines` counts

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, row: int) -> list[str]:
        return [self.cell(row, column) for column in range(len(self.columns))]

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def cell(self, row: int, column: int) -> str:
        return trimmed(self.columns[column][row : row + 1])[0].as_py()

    def title(self, column: int) -> str:
        return repr(self.names[column]) if self.names[column] else str(column + 1)

    def find(self, names: Collection[str]) -> int | None:
        """The position of the one column with any of these names, whatever its case and spacing."""
        wanted = {plain_name(name) for name in names}
        found = [position for position, name in enumerate(self.names) if plain_name(name) in wanted]
        if len(found) > 1:
            raise GraphwardError(
                f"{self.path}: columns {self.title(found[0])} and {self.title(found[1])} mean the same. "
                "Rename or remove one."
            )
        return found[0] if found else None

    def named(self, key: str, name: str) -> int:
        """The position of the column that the setting `key` names."""
        position = self.names.index(name) if self.names.count(name) == 1 else self.find([name])
        if position is None:
            raise GraphwardError(f"{key}: {self.path} has no column {name!r}.{suggestion(name, self.names)}")
        return position

    def keep(self, rows: np.ndarray) -> "TextTable":
        if rows.all():
            return self
        mask = pa.array(rows)
        return replace(self, columns=[column.filter(mask) for column in self.columns], lines=self.lines[rows])

    def rows_equal_to(self, cells: Sequence[str]) -> np.ndarray:
        equal = np.ones(len(self), bool)
        for column, cell in zip(self.columns, cells, strict=True):
            if not equal.any():
                break
            equal &= flags(pc.equal(trimmed(column), cell))
        return equal


@lru_cache(2**16)
def plain_name(name: str) -> str:
    """A header cell without case, spaces, underscores, hyphens, a comment sign, or the marks of Gremlin and Neo4j."""
    return re.sub(r"[\s_#~:-]", "", re.sub(r"^.*:((?:START_|END_)?ID)(\(.*\))?$", r"\1", name)).casefold()


def text_column(cells: Sequence[str]) -> Column:
    return pa.chunked_array([pa.array(cells, pa.string())])


def trimmed(column: Column) -> Column:
    return pc.utf8_trim_whitespace(as_text(column))


def as_text(values: Column | np.ndarray) -> Column:
    column = pa.chunked_array([values]) if isinstance(values, np.ndarray) else values
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):  # whole numbers, which Arrow would write with an exponent if they are large
            column = column.cast(pa.int64())
    column = column.cast(pa.string())
    return column.fill_null("") if column.null_count else column


def matches(column: Column, pattern: str) -> np.ndarray:
    """For each cell, whether all of it fits the pattern."""
    return flags(pc.match_substring_regex(column, f"^(?:{pattern})$"))


def flags(column: Column) -> np.ndarray:
    return np.asarray(column, dtype=bool)
