"""The `graphward-report` command."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from graphward.cli.app import tidy_exit
from graphward.cli.imports import fast_imports
from graphward.support.errors import check_count

if TYPE_CHECKING:
    from graphward.report.table import Table

_MOST_ROWS = 40  # in the terminal


def main() -> None:
    parser = argparse.ArgumentParser(
        "graphward-report", description="Turn result records into tables, plots and a page."
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="searched, at any depth, for result.json")
    parser.add_argument("--out", type=Path, help="where to write (default: report/ in the first DIR)")
    parser.add_argument("--max-figures", type=int, default=12, metavar="N", help="of each kind (default: %(default)s)")
    with tidy_exit():
        options = parser.parse_args()
        with fast_imports():
            from graphward.report.writing import PAGE, write_report

        out = options.out or options.folders[0] / "report"
        report = write_report(options.folders, out, check_count("--max-figures", options.max_figures))
        for table in report.tables:
            if table.leads and len(table.rows) <= _MOST_ROWS:
                print(_aligned(table), end="\n\n")
        print(*report.remarks, f"Report: {out / PAGE}", sep="\n")


def _aligned(table: "Table") -> str:
    rows = [table.header, *([text + "*" * best for text, best in row] for row in table.shown())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([table.title, *lines, *(note.replace("Bold:", "*") for note in table.notes)])
