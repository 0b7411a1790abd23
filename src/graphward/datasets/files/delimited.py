"""Delimited text as spreadsheets and other tools save it: finds where the table starts, and has Arrow read it.

The sniffers of CSV libraries take a ragged row for the end of a title, and drop the rows above it without a word.
"""

import csv
import logging
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphward.datasets.files.options import DELIMITERS, FileOptions
from graphward.datasets.files.table import Column, TextTable, plain_name
from graphward.support.errors import GraphwardError
from graphward.support.files import reading

log = logging.getLogger("graphward")

HeaderTest = Callable[[list[str]], bool]

_MAX_TITLE_LINES = 10
_HEAD_LINES = 500
_COMMENT = r"(?:#+|%+)(?: [^\n]*|(?=\r?$))"
_QUOTED = r'"(?:[^"]++|"")*+"'


def parse_table(path: Path, text: str, options: FileOptions, is_header: HeaderTest | None = None) -> TextTable:
    """Unless `is_header` accepts a row's plain names, every row is data and no column is named."""
    text, head, filled = _head(text)
    if not filled:
        raise GraphwardError(f"{path} holds no rows.")
    delimiters = _delimiters(options)
    header = _find_header(head, filled, delimiters, is_header) if is_header else None
    start, delimiter = header or _find_rows(path, head, filled, delimiters)
    if titles := [index for index in filled if index < start]:
        log.warning("%s: skipped %d title line(s), beginning with %r.", path, len(titles), head[titles[0]].strip()[:60])

    names, height = _cells(head[start:], delimiter)
    body = start + height if header else start
    # Where the first column is free text, a full row that starts with # is no comment.
    is_text_first = header and is_header and names[0] and len(names) > 2 and is_header(list(map(plain_name, names[1:])))
    tidied = _tidied(text[sum(map(len, head[:body])) :], delimiter, len(names) if is_text_first else None)
    columns, lines = _parse(path, tidied, delimiter, len(names), body + 1)
    table = TextTable(path, [""] * len(names), columns, lines, delimiter)
    table = table.keep(~table.rows_equal_to(table.names))
    if header:
        table = with_header(table, names)
    # Spreadsheets pad rows with empty cells.
    used = [index for index, name in enumerate(table.names) if name or _has_text(table.columns[index])]
    names, columns = [table.names[index] for index in used], [table.columns[index] for index in used]
    return replace(table, names=names, columns=columns, had_empty_columns=len(used) < len(table.names))


def header_in(text: str, options: FileOptions, is_header: HeaderTest) -> list[str]:
    """The row of names that `is_header` accepts, if there is one."""
    _, head, filled = _head(text)
    header = _find_header(head, filled, _delimiters(options), is_header) if filled else None
    return _cells(head[header[0] :], header[1])[0] if header else []


def _head(text: str) -> tuple[str, list[str], list[int]]:
    """The text without old Macs' line ends, its first lines, and which of those are neither empty nor comments."""
    text = text.replace("\r", "\n") if "\n" not in text[:100_000].rstrip() and "\r\n" not in text else text
    head = [line[0] for line in islice(re.finditer(r"[^\n]*\n|[^\n]+", text), _HEAD_LINES)]
    filled = [
        index for index, line in enumerate(head) if line.strip(' \t\r\n,;|"') and not re.match(_COMMENT, line.rstrip())
    ]
    return text, head, filled


def _delimiters(options: FileOptions) -> list[str]:
    return [DELIMITERS[options.delimiter]] if options.delimiter else list(DELIMITERS.values())


def with_header(table: TextTable, names: list[str]) -> TextTable:
    """Name the columns, and drop the rows that repeat the names, as files joined end to end have."""
    return replace(table.keep(~table.rows_equal_to(names)), names=names)


def _has_text(column: Column) -> bool:
    return any(cell.as_py().strip() for cell in column)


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


def _tidied(body: str, delimiter: str, data_width: int | None) -> str:
    """Without comments, and without the padding that CSV does not allow for. Quoted cells and line numbers stay."""
    body, start = (body.lstrip(" ") if delimiter == " " else body), rf"(?<![^{re.escape(delimiter)}\n])"
    if "#" in body:
        mark = re.escape(delimiter)
        no_row = rf"(?!(?:[^{mark}\n]*{mark}){{{data_width - 1}}})" if data_width else ""
        body = _reduced(rf"(?<![^\n])(?=#){no_row}{_COMMENT}|{start}( *{_QUOTED})", body)
    if delimiter == " " and ("  " in body or "\n " in body):
        body = _reduced(rf"{start}(?: +|({_QUOTED}))", body)
    if delimiter != " " and " " in body and '"' in body and ' "' in body:  # one character is found far faster
        body = _reduced(rf"{start} *({_QUOTED})", body)
    return body if body.endswith("\n") else body + "\n"


def _reduced(pattern: str, body: str) -> str:
    """Of each match, only the group stays."""
    return re.sub(pattern, r"\1", body, flags=re.MULTILINE)


def _parse(path: Path, body: str, delimiter: str, width: int, first_line: int) -> tuple[list[Column], np.ndarray]:
    """The columns, and the line on which each row starts."""
    names, skipped = [str(position) for position in range(width)], list[pyarrow.csv.InvalidRow]()

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row)
        return "skip"

    with reading(path, "a table of text"):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=True, invalid_row_handler=skip
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    if any(row.actual_columns > width for row in skipped):
        mark = re.escape(delimiter)
        cell = rf"(?:{_QUOTED}|[^{mark}\r\n]*+)"
        # Spreadsheets pad rows with empty cells.
        unpadded = _reduced(rf"(?<![^\n])((?:{cell}{mark}){{{width - 1}}}{cell})(?:{mark} *)*(?=\r?$)", body)
        if unpadded != body:
            return _parse(path, unpadded, delimiter, width, first_line)
    heights = np.ones(len(table) + len(skipped), np.int64)
    read = np.delete(np.arange(len(heights)), [row.number - 1 for row in skipped])
    if '"' in body and (len(heights) != body.count("\n") or body.count('"') % 2):
        _require_closed_quotes(path, body, delimiter, first_line)
        heights[read] += sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
    lines = first_line + heights.cumsum() - heights
    for row in skipped:
        if row.text.strip(f' \t"{delimiter}'):
            raise GraphwardError(
                f"{path}, line {lines[row.number - 1]}: {row.actual_columns} cell(s), where the first row has {width}. "
                f"Complete or remove the row, and quote any cell that holds {delimiter!r}."
            )
    return table.columns, lines[read]


def _require_closed_quotes(path: Path, body: str, delimiter: str, first_line: int) -> None:
    """Arrow would take all the rows after a stray quote for one cell."""
    inside = rf"[^{re.escape(delimiter)}\r\n]"
    sound = re.match(rf'(?:[^"]++|(?<={inside})"|{_QUOTED}(?!{inside}))*+', body)
    if sound and sound.end() < len(body):
        line = first_line + body.count("\n", 0, sound.end())
        raise GraphwardError(f"{path}, line {line}: a quote is misplaced or never closed.")
