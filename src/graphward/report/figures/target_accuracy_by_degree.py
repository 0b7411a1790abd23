"""Accuracy on the targets, by their degree."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import fmean

from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.results import Results
from graphward.report.targets import Rows, stages, target_rows

TITLE = "Target accuracy by degree"
NOTE = "Degrees are those of the clean graph, in groups that double in width; n is the number of targets."


def panels(results: Results) -> Iterator[Panel]:
    return (Panel(title, partial(_draw, rows)) for title, rows in target_rows(results))


def _draw(rows: Rows, axes: Axes) -> None:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["degree"]):
        groups[row["degree"].bit_length()].append(row)
    labels = [
        f"{f'{2 ** (bits - 1)}–{2**bits - 1}' if bits > 1 else bits}\nn={len(group)}" for bits, group in groups.items()
    ]
    for stage in stages(rows):
        means = [100 * fmean(row[f"{stage}_accuracy"] for row in group) for group in groups.values()]
        axes.plot(labels, means, marker="o", markersize=4, label=stage)
    axes.set(xlabel="Degree", ylabel="Target accuracy (%)", ylim=(-3, 103))
    axes.legend(frameon=False)
