"""Numbers and dates from text. A cell that could be read in two ways is refused."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import Column, TextTable, flags, matches, trimmed
from graphward.support.errors import GraphwardError

# How R, pandas, SQL, Excel, Weka and people write a missing value, in lower case.
MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "unknown")
GAPS = ("", "-", "–", "—", "missing", "#div/0!", "#value!", "#ref!", "#num!", *MISSING_WORDS)
_MARKS = {"point": ".", "comma": ","}
_SPACE, _CURRENCY = r"[\s\x{a0}\x{202f}]", r"(?:usd|eur|gbp|chf|inr|brl|sek|nok|dkk|pln|czk|kr\.?|zł|kč|rs\.?)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ t]\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}|(?:19|20)\d\d-(?:0\d|1[0-2])"
_YEAR_LAST = rf"(?:\d\d?[-/]\d\d?[-/](?:\d\d){{1,2}}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d){_TIME}"
_WITH_MONTH_NAME = rf"(?:[a-z]+, )?(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(?:\d\d){{1,2}}{_TIME}"


class Cells:
    """Reads the columns at `positions`, in double precision and with NaN for a gap."""

    def __init__(self, table: TextTable, positions: list[int], options: FileOptions) -> None:
        self.table, self.positions, self.options = table, positions, options

    def kind(self, position: int) -> str:
        """`number`, `date` or `text`: what at least half of the filled cells are. The others are then mistakes."""
        cells = self.table.columns[position]
        cells = _lowered(cells.take(np.arange(0, len(cells), len(cells) // 2000 + 1)))
        cells = cells.filter(pa.array(~_is_gap(cells)))
        kinds = {
            "date": matches(cells, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_WITH_MONTH_NAME}"),
            "number": matches(_bare(cells), f"{_number('.', ',', True)}|{_number(',', '.', True)}|[+-]?inf"),
        }
        found = (kind for kind, fits in kinds.items() if 2 * fits.sum() >= len(cells))
        return next(found, "text") if len(cells) else "number"

    def plain_numbers(self, position: int) -> np.ndarray | None:
        """The quick way, for a column of nothing but numbers as programs write them."""
        column = self.table.columns[position]
        if pa.types.is_string(column.type) and self.mark != ".":
            if _holds(column, "."):
                return None
            column = pc.replace_substring(column, self.mark, ".")
        try:
            values = np.asarray(pc.cast(column, pa.float64(), safe=False))
        except pa.ArrowInvalid:
            return None
        return values if abs(values).max(initial=0) <= np.finfo(np.float32).max else None

    def numbers(self, position: int) -> np.ndarray:
        """They may have padding, decimal commas, thousands, a currency or a per cent sign, or be true or false."""
        if (values := self.plain_numbers(position)) is not None:
            return values
        cells = _lowered(self.table.columns[position])
        mark = self.mark if pa.types.is_string(self.table.columns[position].type) else "."
        bare, separator = _bare(cells), "," if mark == "." else "."
        # 1.234 beside 0,5 may be a thousand or a stray point, so only the user's word makes it a thousand.
        valid = matches(bare, _number(mark, separator, self.options.setting("decimal") is not None))
        plain = pc.replace_substring(pc.replace_substring(bare, separator, ""), mark, ".")
        values = np.asarray(pc.cast(pc.if_else(pa.array(valid), plain, "nan"), pa.float64()))
        values = values / np.where(flags(pc.ends_with(cells, "%")), 100, 1)
        bad = ~(valid | _is_gap(cells)) | (abs(values) > np.finfo(np.float32).max)
        self._refuse(position, bad, f"a finite number with the decimal mark {mark!r}", "set dataset.decimal, ")
        return values

    def day_first(self, position: int, earlier: bool | None = None) -> bool | None:
        """Whether 01/02/2024 is in February, if some cell or a setting tells. None if no cell needs it."""
        cells = _lowered(self.table.columns[position])
        if not (doubtful := matches(cells, _YEAR_LAST)).any():
            return None
        parts = pc.extract_regex(cells.filter(pa.array(doubtful)), r"(?P<a>\d+)\D(?P<b>\d+)").flatten()
        first, second = (pc.max(part.cast(pa.int64())).as_py() > 12 for part in parts)
        if first != second and self.options.dates is None:
            return first
        if order := self.options.setting("dates"):
            return order == "day_first"
        if earlier is not None:
            return earlier
        row = int(doubtful.argmax())
        if "." in self.table.cell(row, position)[:3]:  # only those who put the day first write points
            return True
        raise GraphwardError(
            f"{self.table.where(row)}: {self.table.cell(row, position)!r} in column {self.table.title(position)} could "
            "start with the day or the month. Set dataset.dates to day_first or month_first."
        )

    def dates(self, position: int, earlier: bool | None = None) -> np.ndarray:
        """In seconds since 1970. A time without a zone is taken as UTC. `earlier` is `day_first` of earlier files."""
        cells = _lowered(self.table.columns[position])
        text, seconds = pd.Series(pc.utf8_upper(cells).to_pandas()), np.full(len(cells), np.nan)
        spellings: list[tuple[str, dict[str, str | bool]]] = [
            (_YEAR_FIRST, {"format": "ISO8601"}),
            (f"{_YEAR_FIRST}|{_WITH_MONTH_NAME}", {"format": "mixed"}),
            (_YEAR_LAST, {"format": "mixed", "dayfirst": bool(self.day_first(position, earlier))}),
        ]
        for pattern, how in spellings:
            rows = matches(cells, pattern) & np.isnan(seconds)
            times = pd.to_datetime(text[rows], utc=True, errors="coerce", **how)
            seconds[rows] = (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()
        self._refuse(position, np.isnan(seconds) & ~_is_gap(cells), "a date", "")
        return seconds

    def _refuse(self, position: int, bad: np.ndarray, expected: str, way_out: str) -> None:
        if bad.any():
            table, row = self.table, int(bad.argmax())
            raise GraphwardError(
                f"{table.where(row)}: {table.cell(row, position)[:60]!r} in column {table.title(position)} is not "
                f"{expected} ({bad.sum():,} such cell(s)). Correct it, {way_out}or name the column in "
                "dataset.category_columns or dataset.ignore_columns."
            )

    @cached_property
    def mark(self) -> str:
        """The mark that some cell proves to be the decimal one: 0,5 does, but 1,500 could be fifteen hundred."""
        table, doubtful, remembered = self.table, None, self.options.remembered("decimal")
        if self.options.decimal:
            return _MARKS[self.options.decimal]
        # Semicolons are the sign of a language that may write a thousand as 1.000.
        for mark, other in ((",", "."), (".", ","))[: 1 + (table.delimiter == ";" or remembered == "comma")]:
            for position in self.positions:
                if not _holds(table.columns[position], mark) or self.kind(position) != "number":
                    continue
                if mark == "," and matches(table.columns[position][:1000], r"-?\d+,(?:\d\d?|\d{4,})").any():
                    return mark  # as the first rows mostly show
                cells = _bare(_lowered(table.columns[position]))
                numeric = matches(cells, rf"[+-]?(?:\d*|{_grouped(other)})[{mark}]\d+(?:e[+-]?\d+)?")
                if (numeric & ~matches(cells, rf"[+-]?{_grouped(mark)}")).any():
                    return mark
                if numeric.any():
                    doubtful = doubtful or (int(numeric.argmax()), position)
        if doubtful and remembered:
            return _MARKS[remembered]
        if doubtful:
            row, position = doubtful
            raise GraphwardError(
                f"{table.where(row)}: {table.cell(row, position)!r} in column {table.title(position)} could have "
                "decimals or thousands. Set dataset.decimal to point or comma."
            )
        return "."


def _holds(column: Column, mark: str) -> bool:
    chunks = column.chunks if pa.types.is_string(column.type) else ()
    return any(mark.encode() in chunk.buffers()[2].to_pybytes() for chunk in chunks if len(chunk))


def _lowered(column: Column) -> Column:
    return pc.utf8_lower(trimmed(column))


def _is_gap(cells: Column) -> np.ndarray:
    return flags(pc.is_in(cells, pa.array(GAPS)))


def _bare(cells: Column) -> Column:
    """Numbers without what a spreadsheet's formats add to them."""
    for pattern, replacement in (
        (r"^\p{Sc}\s*-$", "0"),  # as accountants write it
        (rf"{_SPACE}*(?:[a-z]{{0,2}}\p{{Sc}}|%){_SPACE}*|^{_CURRENCY}{_SPACE}?|{_SPACE}?{_CURRENCY}$|^'", ""),
        (r"[ '’\x{a0}\x{202f}](\d{3})\b", r"\1"),
        (r"^(-?\d\d?),(?:(\d\d),)?(\d\d),(\d{3})\b", r"\1\2\3\4"),  # India's groups
        (r"^\((.*)\)$|^−(.*)|^(.*\d)-$", r"-\1\2\3"),
        ("^true$", "1"),
        ("^false$", "0"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _grouped(separator: str, least: int = 1) -> str:
    return rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{3}}){{{least},}}"


def _number(mark: str, separator: str, is_mark_known: bool) -> str:
    whole = _grouped(separator, 1 if is_mark_known else 2)
    return rf"[+-]?(?:{whole}|{_grouped(separator)}[{mark}]\d+|\d+[{mark}]?\d*|[{mark}]\d+)(?:e[+-]?\d+)?"
