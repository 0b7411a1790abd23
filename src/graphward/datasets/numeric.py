"""Feature columns from text. A cell that could be read in two ways is refused."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphward.datasets.options import FileOptions
from graphward.datasets.table import Column, TextTable, flags, trimmed
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")

# How R, pandas, SQL, Excel and Weka write a missing value, in lower case.
MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "?")
_MARKS = {"point": ".", "comma": ","}


def read_features(table: TextTable, positions: list[int], options: FileOptions) -> np.ndarray | None:
    if not positions:
        return None
    features = np.empty((len(table), len(positions)), np.float32, order="F")
    mark = _MARKS[options.decimal] if options.decimal else _decimal_mark(table, positions)
    filled = 0
    for index, position in enumerate(positions):
        values = _plain_numbers(table.columns[position]) if mark == "." else None
        if values is None:
            values, missing = _spelt_numbers(table, position, mark, options)
            filled += missing
        features[:, index] = values
    if filled:
        log.warning("%s: filled %s missing feature value(s) with %s.", table.path, f"{filled:,}", options.fill_missing)
    return features


def _plain_numbers(column: Column) -> np.ndarray | None:
    try:
        values = np.asarray(pc.cast(column, pa.float32()))
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def _grouped(separator: str) -> str:
    return rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+"


def _decimal_mark(table: TextTable, positions: list[int]) -> str:
    """The mark that some cell proves to be the decimal one: 0,5 does, but 1,500 could be fifteen hundred."""
    doubtful = None
    # Semicolons are the sign of a language that may write a thousand as 1.000.
    for mark, other in ((",", "."), (".", ","))[: 1 + (table.delimiter == ";")]:
        for position in positions:
            column = table.columns[position]
            if not any(mark.encode() in chunk.buffers()[2].to_pybytes() for chunk in column.chunks if len(chunk)):
                continue
            numeric = _matches(column, rf"\s*[+−-]?(?:\d*|{_grouped(other)})[{mark}]\d+(?:[eE][+-]?\d+)?\s*")
            if (numeric & ~_matches(column, rf"\s*[+−-]?{_grouped(mark)}\s*")).any():
                return mark
            if numeric.any():
                doubtful = doubtful or (int(numeric.argmax()), position)
    if doubtful:
        row, position = doubtful
        raise GraphwardError(
            f"{table.where(row)}: {table.row(row)[position]!r} in column {table.title(position)} could have decimals "
            "or thousands. Set dataset.decimal to point or comma."
        )
    return "."


def _spelt_numbers(table: TextTable, position: int, mark: str, options: FileOptions) -> tuple[np.ndarray, int]:
    """Numbers with padding, decimal commas, true and false, or gaps; and the count of gaps."""
    cells = pc.replace_substring(pc.utf8_lower(trimmed(table.columns[position])), "\N{MINUS SIGN}", "-")
    for word, digit in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    missing = flags(pc.is_in(cells, pa.array(["", *MISSING_WORDS])))
    separator = "," if mark == "." else "."
    # 1.234 beside 0,5 may be a thousand or a stray point, so only the user's word makes it a thousand.
    grouped = rf"{_grouped(separator)}(?:[{mark}]\d+){'?' if options.decimal else ''}"
    valid = _matches(cells, rf"[+-]?(?:{grouped}|\d+[{mark}]?\d*|[{mark}]\d+)(?:e[+-]?\d+)?")
    plain = pc.replace_substring(pc.replace_substring(cells, separator, ""), mark, ".")
    values = np.asarray(pc.cast(pc.if_else(pa.array(valid), plain, "0"), pa.float32()))

    if (bad := ~(valid | missing) | ~np.isfinite(values)).any():
        row = int(bad.argmax())
        raise GraphwardError(
            f"{table.where(row)}: {table.row(row)[position][:60]!r} in feature column {table.title(position)} is not "
            f"a finite number with the decimal mark {mark!r} ({bad.sum():,} such cell(s)). Correct it, set "
            "dataset.decimal, or name the column in dataset.ignore_columns or dataset.label_column."
        )
    if missing.any():
        if options.fill_missing is None:
            raise GraphwardError(
                f"{table.where(int(missing.argmax()))}: feature column {table.title(position)} is empty or missing a "
                f"value ({missing.sum():,} such cell(s)). Set dataset.fill_missing=0, or name the column in "
                "dataset.ignore_columns."
            )
        values = np.where(missing, options.fill_missing, values)
    return values, int(missing.sum())


def _matches(column: Column, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(column, f"^(?:{pattern})$"))
