"""The files that hold a table: text, gzipped text, Parquet and Excel workbooks."""

import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from graphward.datasets.files.delimited import HeaderTest, header_in, parse_table
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import Column, TextTable, as_text, text_column
from graphward.datasets.files.workbooks import (
    SHEET_OPTIONS,
    Sheet,
    require_no_other_table,
    several_sheets,
    sheets_of,
    with_header,
)
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.memory import require_memory

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
_MEMORY_PER_BYTE = 8


def suffix_of(path: Path) -> str:
    """In lower case, and without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).stem


def read_table(
    path: Path, options: FileOptions, is_header: HeaderTest | None = None, sheet: Sheet | None = None
) -> TextTable:
    if suffix_of(path) == ".parquet":
        return _read_parquet(path)
    if suffix_of(path) == ".xlsx":
        options = replace(options, delimiter="comma")
        table = parse_table(path, (sheet or _only_sheet(path, options, is_header)).text, options, is_header)
        return replace(table, unit=f"sheet {sheet.name}, row" if sheet else "row")
    return parse_table(path, read_text(path, options.encoding), options, is_header)


def column_names(path: Path, options: FileOptions, is_header: HeaderTest) -> list[str]:
    """Without reading the rows, where the format allows."""
    if suffix_of(path) == ".parquet":
        with reading(path, "a Parquet file"):
            schema = pyarrow.parquet.read_schema(path)
        indices = (schema.pandas_metadata or {}).get("index_columns", ())
        return [*schema.names, *(str(index["name"]) for index in indices if isinstance(index, dict))]
    if suffix_of(path) == ".xlsx":
        return [name for sheet in sheets_of(path) for name in header_in(sheet.text, SHEET_OPTIONS, is_header)]
    return header_in(read_text(path, options.encoding), options, is_header)


def read_bytes(path: Path) -> bytes:
    """Unzipped, if it ends in `.gz`."""
    with reading(path, "a readable file"):
        _require_room(path, path.stat().st_size)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        parts: list[bytes] = []
        with gzip.open(path) as file:
            while part := file.read(1 << 26):
                parts.append(part)
                _require_room(path, sum(map(len, parts)))
        return b"".join(parts)


def read_text(path: Path, encoding: str) -> str:
    way_out = "Save it as UTF-8, or set dataset.encoding (cp1252 and utf-16 are usual for Excel)."
    try:
        text = read_bytes(path).decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GraphwardError(f"{path}, line {line}: not {error.encoding} text. {way_out}") from error
    if "\0" in text:
        raise GraphwardError(f"{path} holds NUL characters, so it is not plain text. {way_out}")
    return text


def _require_room(path: Path, size: int, factor: int = _MEMORY_PER_BYTE) -> None:
    require_memory(factor * size, f"Reading {path}", "A .npz file needs far less.")


def _only_sheet(path: Path, options: FileOptions, is_header: HeaderTest | None) -> Sheet:
    sheets = sheets_of(path, options.setting("decimal"))
    found = with_header(sheets, is_header) or [sheet for sheet in sheets if sheet.is_table] or sheets
    if len(found) > 1:
        raise several_sheets(path, sheets)
    require_no_other_table(path, sheets, found)
    return found[0] if found else Sheet("", "", False)


def _read_parquet(path: Path) -> TextTable:
    with reading(path, "a Parquet file"), path.open("rb") as opened:
        file = pyarrow.parquet.ParquetFile(opened)
        _require_room(path, file.metadata.num_rows * file.metadata.num_columns, 4 * _MEMORY_PER_BYTE)
        table = file.read()
        for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index["name"]:  # pandas stores an index that counts up as its range alone
                table = table.append_column(index["name"], [index["start"] + index["step"] * np.arange(len(table))])
        kept = [index for index, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
        columns = [_numbers_or_text(table.column(index)) for index in kept]
    names = [table.column_names[index] for index in kept]
    return TextTable(path, names, columns, np.arange(len(table)) + 1, unit="row")


def _numbers_or_text(column: Column) -> Column:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    try:
        if pa.types.is_nested(column.type):
            joined = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
            return as_text(pc.binary_join_element_wise("[", joined, "]", ""))
        return as_text(column)
    except pa.ArrowException:  # structs and bytes
        return text_column(["" if cell is None else str(cell) for cell in column.to_pylist()])
