"""The leaderboard's tables and plots. They show what was measured, and nothing in place of what was not."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from matplotlib.axes import Axes

from graphward.report.drawing import Panel, render
from graphward.report.formats import markdown, one_line
from graphward.report.leaderboard.entry import Entry
from graphward.report.leaderboard.protocol import CONTESTS, GRAPHS, VERSION, Column, Contest
from graphward.report.statistics import Spread
from graphward.report.table import Cell, Measure, Table
from graphward.support.files import atomic_write

_MARKERS = "osD^x"
_LEGEND = (
    "Each cell is the test accuracy in percent, with the number of splits in brackets. Over several splits, ± is half\n"
    "of the 95% confidence interval. ‡ marks a cell with fewer splits than others in its column, which is not\n"
    "comparable with them. A cell, column or table that is absent was not measured.\n"
)


class Standing:
    """One contest on one graph: the contenders that were attacked there, best first."""

    def __init__(self, entries: Sequence[Entry], graph: str, contest: Contest) -> None:
        self.graph, self.contest = graph, contest
        self.title, self.name = f"{GRAPHS[graph]}, {contest.title}", f"{graph}_{contest.ranked_by.partition('_')[0]}"
        attacked = [column.key for column in contest.columns if column.milder]
        met = [
            each for each in entries if each.protocol == VERSION and any(each.measured(graph, key) for key in attacked)
        ]
        self.entries = sorted(met, key=self._rank)
        self.columns = [each for each in contest.columns if any(entry.measured(graph, each.key) for entry in met)]

    def _rank(self, entry: Entry) -> tuple[float, str]:
        return -fmean(entry.accuracies(self.graph, self.contest.ranked_by).values() or [0]), entry.name

    def spread(self, entry: Entry, column: Column) -> Spread | None:
        splits = {split: {0: value} for split, value in entry.accuracies(self.graph, column.key).items()}
        return Spread.pooled(splits) if splits else None

    def table(self) -> Table:
        def cell(entry: Entry, column: Column) -> Cell:
            spread, most = (
                self.spread(entry, column),
                max(len(each.measured(self.graph, column.key)) for each in self.entries),
            )
            return None if spread is None else Measure(spread, 100, partial=spread.n < most)

        rows: list[list[Cell]] = [[entry.name, *(cell(entry, each) for each in self.columns)] for entry in self.entries]
        header = ["Contender", *(column.title for column in self.columns)]
        return Table(self.name, self.title, header, rows, 1, [self.contest.note])

    def draw(self, axes: Axes) -> None:
        for index, column in enumerate(self.columns):
            spreads = (self.spread(entry, column) for entry in self.entries)
            points = [(100 * spread.mean, row) for row, spread in enumerate(spreads) if spread]
            marker = _MARKERS[index % len(_MARKERS)]
            axes.plot(*zip(*points, strict=True), marker, markersize=4.5, label=column.title)
        axes.set_yticks(range(len(self.entries)), [one_line(entry.name)[:40] for entry in self.entries], fontsize=7)
        axes.set(xlabel="Test accuracy (%)", ylim=(len(self.entries) - 0.5, -0.5))
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=7)


def standings(entries: Sequence[Entry]) -> Iterator[Standing]:
    every = (Standing(entries, graph, contest) for contest in CONTESTS for graph in GRAPHS)
    return (standing for standing in every if standing.entries)


def page_text(entries: Sequence[Entry], plots: str) -> str:
    """Markdown, with links to the plots in the folder `plots`."""
    parts = [f"{markdown(each.table())}\n![{each.title}]({plots}/{each.name}.png)\n" for each in standings(entries)]
    return "\n".join([_LEGEND, *parts]) if parts else ""


def write_plots(entries: Sequence[Entry], folder: Path) -> None:
    for standing in standings(entries):
        with atomic_write(folder / f"{standing.name}.png") as file:
            file.write(render(Panel(standing.title, standing.draw))["png"])
