"""Excel workbooks. A sheet is turned into CSV, since it has the same titles and empty rows."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from graphward.datasets.files.delimited import HeaderTest, header_in
from graphward.datasets.files.options import FileOptions
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.memory import require_memory

_MEMORY_PER_BYTE = 100
SHEET_OPTIONS = FileOptions(delimiter="comma")


class Sheet(NamedTuple):
    name: str
    text: str
    is_table: bool  # and not a few notes


def sheets_of(path: Path, decimal: str | None = None) -> list[Sheet]:
    """Those that are not empty. Cells that are numbers are written with the decimal mark of those that are text."""
    with reading(path, "an Excel workbook"):
        require_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path}", "CSV and Parquet need far less.")
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    if decimal == "comma":
        sheets = {name: cells.map(_with_comma) for name, cells in sheets.items()}
    return [
        Sheet(str(name), cells.to_csv(header=False, index=False), int(((cells != "").sum(axis=1) > 1).sum()) > 2)
        for name, cells in sheets.items()
        if not cells.empty
    ]


def _with_comma(cell: object) -> object:
    return str(cell).replace(".", ",") if isinstance(cell, float) else cell


def with_header(sheets: list[Sheet], is_header: HeaderTest | None) -> list[Sheet]:
    return [sheet for sheet in sheets if is_header and header_in(sheet.text, SHEET_OPTIONS, is_header)]


def require_no_other_table(path: Path, sheets: list[Sheet], used: list[Sheet]) -> None:
    if any(sheet.is_table and sheet not in used for sheet in sheets):
        raise several_sheets(path, sheets)


def several_sheets(path: Path, sheets: list[Sheet]) -> GraphwardError:
    names = ", ".join(sheet.name for sheet in sheets)
    return GraphwardError(f"{path} has the sheets {names}. Name two of them edges and nodes, or save each by itself.")
