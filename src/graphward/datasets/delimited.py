"""Delimited text as spreadsheets and other tools save it: finds the table in a file and reads it as text."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from graphward.datasets.options import DELIMITERS, FileOptions
from graphward.datasets.table import Column, TextTable, plain_name
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.memory import require_memory

log = logging.getLogger("graphward")

HeaderTest = Callable[[list[str]], bool]

_MEMORY_PER_FILE_BYTE = 8
_MAX_TITLE_LINES = 10
_HEAD_LINES = 500
_BATCH_CELLS = 1_000_000
_COMMENT = re.compile(r"#+( |[\r\n]*$)")
_COMMENT_OR_PADDED_QUOTE = re.compile(rb'#(?<![^\r\n]#)#*[ \r\n]| "')


def read_table(path: Path, options: FileOptions, is_header: HeaderTest | None = None) -> TextTable:
    """Read a file's table. Unless `is_header` accepts a row's plain names, every row is data and no column is named."""
    content = _utf8(path, options.encoding)
    head = list(islice(_lines(content), _HEAD_LINES))
    filled = [index for index, line in enumerate(head) if line.strip(' \t\r\n,;|"') and not _COMMENT.match(line)]
    if not filled:
        raise GraphwardError(f"{path} holds no rows.")
    delimiters = [DELIMITERS[options.delimiter]] if options.delimiter else list(DELIMITERS.values())
    header = _find_header(head, filled, delimiters, is_header) if is_header else None
    start, delimiter = header or _find_rows(path, head, filled, delimiters)
    if titles := [index for index in filled if index < start]:
        log.warning("%s: skipped %d title line(s), beginning with %r.", path, len(titles), head[titles[0]].strip()[:60])

    names, height = _cells(head[start:], delimiter)
    body = start + height if header else start
    offset = sum(len(line.encode()) for line in head[:body])
    columns, lines = _parse(path, content[offset:], delimiter, len(names), body + 1)
    table = TextTable(path, [""] * len(names), columns, lines, delimiter)
    table = table.keep(~table.rows_equal_to(table.names))
    if header:
        table = with_header(table, names)
    # Spreadsheets pad rows with empty cells.
    used = [index for index, name in enumerate(table.names) if name or _has_text(table.columns[index])]
    names, columns = [table.names[index] for index in used], [table.columns[index] for index in used]
    return replace(table, names=names, columns=columns, had_empty_columns=len(used) < len(table.names))


def with_header(table: TextTable, names: list[str]) -> TextTable:
    """Name the columns, and drop the rows that repeat the names, as files joined end to end have."""
    return replace(table.keep(~table.rows_equal_to(names)), names=names)


def _has_text(column: Column) -> bool:
    return any(cell.as_py().strip() for cell in column)


def _utf8(path: Path, encoding: str) -> bytes:
    with reading(path, "a text file"):
        size = path.stat().st_size
        require_memory(_MEMORY_PER_FILE_BYTE * size, f"Reading {path}", "A .npz file needs far less.")
        content = path.read_bytes()
    way_out = "Save it as UTF-8, or set dataset.encoding (cp1252 and utf-16 are usual for Excel)."
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GraphwardError(f"{path}, line {line}: not {error.encoding} text. {way_out}") from error
    if "\0" in text:
        raise GraphwardError(f"{path} holds NUL characters, so it is not plain text. {way_out}")
    return text.encode()


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _cells(lines: list[str], delimiter: str) -> tuple[list[str], int]:
    """The first row of `lines`, and how many lines it takes."""
    first = lines[0].removeprefix("# ").rstrip(" \r\n") + "\n"  # NumPy and SNAP write the header as a comment
    reader = csv.reader([first, *lines[1:]], delimiter=delimiter, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader)], reader.line_num
    except csv.Error:  # a very long cell, as a wide row is under the wrong delimiter
        return [], 1


def _find_header(
    head: list[str], filled: list[int], delimiters: list[str], is_header: HeaderTest
) -> tuple[int, str] | None:
    """The line that names the columns, and its delimiter. Spaces come last, since any title holds them."""
    lines = range(filled[: _MAX_TITLE_LINES + 1][-1] + 1)
    for index, delimiter in sorted(product(lines, delimiters), key=lambda pair: pair[1] == " "):
        names, _ = _cells(head[index:], delimiter)
        if not is_header([plain_name(name) for name in names]):
            continue
        # A comment, or words between spaces, may be prose that happens to hold a column's name.
        following = [head[later] for later in filled if later > index]
        may_be_prose = delimiter == " " or index not in filled
        if may_be_prose and following and len(_cells(following, delimiter)[0]) != len(names):
            continue
        if len(names) > 1:
            return index, delimiter
        if not any(other in head[index] for other in delimiters):
            return index, "," if "," in delimiters else delimiter
    return None


def _find_rows(path: Path, head: list[str], filled: list[int], delimiters: list[str]) -> tuple[int, str]:
    """Without a header: the one delimiter that splits most lines, and the first line that it splits."""
    sample = filled[: 5 * _MAX_TITLE_LINES]
    starts = {}
    for delimiter in delimiters:
        rows = [_cells([head[index]], delimiter)[0] for index in sample]
        titles = next((number for number, row in enumerate(rows) if sum(map(bool, row)) > 1), len(rows))
        split = sum(len(row) > 1 for row in rows[titles:])
        if titles <= _MAX_TITLE_LINES and 2 * split > len(rows) - titles and split >= titles:
            starts[delimiter] = sample[titles]
    # Cells often hold spaces, rarely tabs, and commas between digits are decimal commas.
    if len(starts) > 1:
        starts.pop(" ", None)
    if ";" in starts and not any(re.search(r"\D,|,\D", head[index]) for index in sample if index >= starts[";"]):
        starts.pop(",", None)
    if len(starts) == 1 or "\t" in starts:
        delimiter, start = next(iter(starts.items()))
        return start, delimiter
    if not starts:
        raise GraphwardError(
            f"{path}, line {filled[0] + 1}: found no header and no rows of two or more cells. "
            f"Separate the cells by one of {', '.join(DELIMITERS)}."
        )
    choices = " or ".join(name for name, delimiter in DELIMITERS.items() if delimiter in starts)
    raise GraphwardError(f"{path}: cannot tell what separates the cells. Set dataset.delimiter to {choices}.")


def _parse(path: Path, body: bytes, delimiter: str, width: int, first_line: int) -> tuple[list[Column], np.ndarray]:
    """The columns, and the line on which each row starts."""
    if (columns := _parse_regular(body, delimiter, width)) is not None:
        return columns, np.arange(len(columns[0])) + first_line
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines = [np.empty(0, np.int64)]
    rows = _rows(path, body, delimiter, width, first_line)
    while batch := list(islice(rows, _BATCH_CELLS // width + 1)):
        lines.append(np.array([line for line, _ in batch]))
        for position, chunk in enumerate(chunks):
            chunk.append(pa.array([row[position] for _, row in batch], pa.string()))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks], np.concatenate(lines)


def _parse_regular(body: bytes, delimiter: str, width: int) -> list[Column] | None:
    """Arrow's fast reader, for a table of one full row to a line. It is lax about quotes, and gives no line numbers."""
    if body.count(b'"') % 2 or ((b"#" in body or b'"' in body) and _COMMENT_OR_PADDED_QUOTE.search(body)):
        return None
    if delimiter == " " and (b"  " in body or b"\n " in body or body.startswith(b" ")):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if len(table) == body.count(b"\n") + (not body.endswith(b"\n")) else None


def _rows(path: Path, body: bytes, delimiter: str, width: int, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """The standard library's strict reader, for comments, cells of several lines, and errors with their line."""
    between_rows = True

    def uncommented() -> Iterator[str]:
        nonlocal between_rows
        for text in _lines(body):
            is_comment, between_rows = between_rows and _COMMENT.match(text), False
            yield "\n" if is_comment else text

    reader = csv.reader(uncommented(), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for row in reader:
            if len(row) >= width and not "".join(row[width:]).strip():
                yield line, row
            elif "".join(row).strip():
                raise GraphwardError(
                    f"{path}, line {line}: {len(row)} cell(s), where the first row has {width}. "
                    f"Complete or remove the row, and quote any cell that holds {delimiter!r}."
                )
            line, between_rows = first_line + reader.line_num, True
    except csv.Error as error:
        raise GraphwardError(f"{path}, line {line}: a quote is misplaced or never closed ({error}).") from error
