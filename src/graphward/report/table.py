"""A table, apart from the format that it is written in."""

from dataclasses import dataclass, field

from graphward.report.statistics import Spread


@dataclass(frozen=True)
class Measure:
    """A cell with a mean, its uncertainty and a count, or with the reason that it has none."""

    spread: Spread | None
    scale: float = 1
    best: bool = False
    failed: bool = False  # beside a spread: other settings or seeds of this cell failed
    partial: bool = False  # it lacks some of its row's splits

    @property
    def count(self) -> str:
        return "" if self.spread is None else f"{self.spread.n}{' splits' if self.spread.is_pooled else ''}"

    def text(self, counted: bool = True) -> str:
        if self.spread is None:
            return "failed" if self.failed else "missing"
        error = f" ± {self.scale * self.spread.error:.2f}" if self.spread.n > 1 else ""
        count = f" ({self.count})" if counted else ""
        return f"{self.scale * self.spread.mean:.2f}{error}{count}{'!' * self.failed}{'‡' * self.partial}"


class Probability(float):
    """A number that is shown by its leading digits, however small it is."""


Cell = str | int | float | Measure | None


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    title: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int  # how many leading columns name a row
    notes: list[str] = field(default_factory=list)
    csv_only: bool = False
    leads: bool = False  # it is shown in the terminal

    def shown(self, counted: bool = True) -> list[list[tuple[str, bool]]]:
        """Each cell's text and whether it is the best. A label that repeats the one above it is left out."""
        shown = []
        for above, row in zip([[], *self.rows], self.rows, strict=False):
            same = max((count for count in range(self.labels) if row[:count] == above[:count]), default=0)
            shown.append(
                [("", False)] * same
                + [(_text(cell, counted), isinstance(cell, Measure) and cell.best) for cell in row[same:]]
            )
        return shown

    def numeric(self) -> list[bool]:
        """For each column."""
        return [not isinstance(cell, str) for cell in self.rows[0]]


def _text(cell: Cell, counted: bool) -> str:
    if isinstance(cell, Measure):
        return cell.text(counted)
    if isinstance(cell, Probability):
        return f"{cell:.2g}"
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)
