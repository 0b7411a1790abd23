"""The margin of each target, before the attack, after it, and defended."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.results import Results
from graphward.report.targets import Rows, stages, target_rows

TITLE = "Margins of the targets"
NOTE = "The true class's probability less the best other's. Below 0, a target is misclassified."


def panels(results: Results) -> Iterator[Panel]:
    return (Panel(title, partial(_draw, rows)) for title, rows in target_rows(results))


def _draw(rows: Rows, axes: Axes) -> None:
    margins = [[row[f"{stage}_margin"] for row in rows] for stage in stages(rows)]
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    for position, values in enumerate(margins, 1):
        axes.scatter(position + jitter, values, s=5, alpha=0.4, linewidths=0)
    axes.boxplot(margins, tick_labels=stages(rows), widths=0.6, showfliers=False, medianprops={"color": "black"})
    axes.axhline(0, color="grey", linestyle="--", linewidth=0.8)
    axes.set(ylabel="Margin", ylim=(-1.05, 1.05))
