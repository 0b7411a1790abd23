"""A table, apart from the format that it is written in."""

from dataclasses import dataclass, field

from graphward.report.results import Spread


@dataclass(frozen=True)
class Measure:
    """A cell with a mean, a deviation and a count, or with the reason that it has none."""

    spread: Spread | None
    scale: float = 1
    best: bool = False
    failed: bool = False  # beside a spread: other settings or seeds of this cell failed

    def text(self) -> str:
        if self.spread is None:
            return "failed" if self.failed else "missing"
        mean, std, count = self.spread
        deviation = f" ± {self.scale * std:.2f}" if count > 1 else ""
        return f"{self.scale * mean:.2f}{deviation} ({count}){'!' if self.failed else ''}"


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

    def shown(self) -> list[list[tuple[str, bool]]]:
        """Each cell's text and whether it is the best. A label that repeats the one above it is left out."""
        shown = []
        for above, row in zip([[], *self.rows], self.rows, strict=False):
            same = max(count for count in range(self.labels) if row[:count] == above[:count])
            shown.append(
                [("", False)] * same + [(_text(cell), isinstance(cell, Measure) and cell.best) for cell in row[same:]]
            )
        return shown

    def numeric(self) -> list[bool]:
        """For each column."""
        return [not isinstance(cell, str) for cell in self.rows[0]]


def _text(cell: Cell) -> str:
    if isinstance(cell, Measure):
        return cell.text()
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)
