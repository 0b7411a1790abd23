"""The files that hold a table: text, gzipped text, Parquet and Excel workbooks."""

import gzip
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from graphward.datasets.delimited import HeaderTest, header_in, parse_table
from graphward.datasets.options import FileOptions
from graphward.datasets.table import Column, TextTable, as_text, matches, plain_name, trimmed
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.memory import require_memory

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
_MEMORY_PER_BYTE, _MEMORY_PER_WORKBOOK_BYTE = 8, 100
_MOST_LISTED_FEATURES = 100_000


def suffix_of(path: Path) -> str:
    """In lower case, and without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).stem


def read_table(
    path: Path, options: FileOptions, is_header: HeaderTest | None = None, sheet: str | None = None
) -> TextTable:
    if suffix_of(path) == ".parquet":
        return _read_parquet(path)
    if suffix_of(path) == ".xlsx":
        options = replace(options, delimiter="comma")
        table = parse_table(path, _sheet_as_text(path, sheet, options, is_header), options, is_header)
        return replace(table, unit=f"sheet {sheet}, row" if sheet else "row")
    return parse_table(path, read_text(path, options.encoding), options, is_header)


def column_names(path: Path, options: FileOptions, is_header: HeaderTest) -> list[str]:
    """Without reading the rows, where the format allows."""
    if suffix_of(path) in (".parquet", ".xlsx"):
        return read_table(path, options, is_header).names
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


def sheet_names(path: Path) -> list[str]:
    with reading(path, "an Excel workbook"), pd.ExcelFile(path, engine="calamine") as workbook:
        return list(map(str, workbook.sheet_names))


def _sheet_as_text(path: Path, sheet: str | None, options: FileOptions, is_header: HeaderTest | None) -> str:
    """As CSV, since a sheet has the same titles and empty rows. Of several, it is the one with the wanted header."""
    with reading(path, "an Excel workbook"):
        _require_room(path, path.stat().st_size, _MEMORY_PER_WORKBOOK_BYTE)
        wanted = None if sheet is None else [sheet]
        sheets = pd.read_excel(path, wanted, header=None, dtype=object, na_filter=False, engine="calamine")
    texts = {name: cells.to_csv(header=False, index=False) for name, cells in sheets.items() if not cells.empty}
    texts = {name: text for name, text in texts.items() if is_header and header_in(text, options, is_header)} or texts
    if len(texts) > 1:
        raise GraphwardError(
            f"{path} has the sheets {', '.join(texts)}. Name two of them edges and nodes, or save each by itself."
        )
    return "".join(texts.values())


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
    if pa.types.is_nested(column.type):
        return as_text(
            pc.binary_join_element_wise("[", pc.binary_join(column.cast(pa.list_(pa.string())), ","), "]", "")
        )
    return column if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) else as_text(column)


def with_vectors_spread(table: TextTable) -> TextTable:
    """A column for each entry of cells such as `[0.1, 0.2]`, or Geom-GCN's `0,1,1` under the name `feature`."""
    names, columns = list[str](), list[Column]()
    number = r"\s*[+-]?[\d.]+(?:[eE][+-]?\d+)?\s*"
    for position, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        listed = re.fullmatch(r"feature\(featureamount(\d+)\)", plain_name(name))
        first = str(column[0].as_py()) if len(column) else ""
        is_bare = plain_name(name) in ("feature", "features") and first.count(",") > 1
        if not (listed or is_bare or re.fullmatch(rf"\s*\[{number}(?:,{number})+\]\s*", first)):
            names.append(name)
            columns.append(column)
            continue
        cells = pc.utf8_trim(trimmed(column), "[]")
        entries = pc.split_pattern(cells, ",")
        sizes = np.asarray(pc.list_value_length(entries))
        bad = ~matches(cells, r"\d{1,5}(?:,\d{1,5})*" if listed else f"{number}(?:,{number})*")
        if (bad := bad if listed else bad | (sizes != sizes[0])).any():
            raise GraphwardError(
                f"{table.where(int(bad.argmax()))}: column {table.title(position)} must hold lists of numbers, all of "
                "one length."
            )
        with reading(table.path, f"a table with numbers in column {table.title(position)}"):
            values = np.asarray(trimmed(pc.list_flatten(entries)).cast(pa.float64()))
        if listed:  # the numbers of the words that a node has
            width = max(min(int(listed[1]), _MOST_LISTED_FEATURES), int(values.max())) + 1
            _require_room(table.path, len(table) * width)
            matrix = np.zeros((len(table), width), np.int8)
            matrix[np.arange(len(table)).repeat(sizes), values.astype(int)] = 1
        else:
            matrix = values.reshape(len(table), -1)
        names += [f"{'feature' if listed else name}_{index}" for index in range(matrix.shape[1])]
        columns += [pa.chunked_array([entry]) for entry in np.ascontiguousarray(matrix.T)]
    return replace(table, names=names, columns=columns)
