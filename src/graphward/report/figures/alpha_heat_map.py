"""Accuracy over a grid of `defense.alpha` and `defense.edges_removed`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from graphward.report.drawing import Panel
from graphward.report.labels import described, key_of, varying
from graphward.report.results import Entry, Results, best

TITLE = "Alpha against edges removed"
NOTE = "The frame marks the best validation score. Choosing the brightest cell would be tuning on the test nodes."

_ALPHA, _REMOVED = "defense.alpha", "defense.edges_removed"
_MOST_LABELLED = 12  # along one side


def panels(results: Results) -> Iterator[Panel]:
    for row, victim in sorted(results.entries, key=lambda place: (place[0].order(), place[1])):
        entries = results.entries[row, victim]
        others = set(varying(entry.run.settings for entry in entries)) - {_ALPHA, _REMOVED}
        grids = defaultdict(list)
        for entry in entries:
            rest = dict(entry.run.settings)
            if rest.pop(_ALPHA, None) is not None and rest.pop(_REMOVED, None) is not None:
                grids[key_of(rest)].append(entry)
        for grid in grids.values():
            alphas, amounts = _values(grid, _ALPHA), _values(grid, _REMOVED)
            # The scattered trials of a search are no grid.
            if len(grid) > 1 and 3 * len(grid) > len(alphas) * len(amounts):
                title = f"{row.title()}: {victim} {described(grid[0].run.settings, others)}"
                yield Panel(title.strip(), partial(_draw, grid, alphas, amounts))


def _values(grid: list[Entry], key: str) -> list[Any]:
    return sorted({entry.run.settings[key] for entry in grid}, key=lambda value: (isinstance(value, str), value))


def _draw(grid: list[Entry], alphas: list[Any], amounts: list[Any], axes: Axes) -> None:
    def position(entry: Entry) -> tuple[int, int]:
        return alphas.index(entry.run.settings[_ALPHA]), amounts.index(entry.run.settings[_REMOVED])

    accuracy = np.full((len(alphas), len(amounts)), np.nan)
    for entry in grid:
        accuracy[position(entry)] = 100 * entry.accuracy.mean
    image = axes.imshow(accuracy, origin="lower", aspect="auto", interpolation="nearest")
    axes.figure.colorbar(image, label=f"{grid[0].row.measure} (%)")
    middle = (np.nanmin(accuracy) + np.nanmax(accuracy)) / 2
    if max(accuracy.shape) <= _MOST_LABELLED:
        for (y, x), value in np.ndenumerate(accuracy):
            text, dark = ("none", False) if np.isnan(value) else (f"{value:.1f}", value < middle)
            axes.text(
                x, y, text, ha="center", va="center", fontsize=8, color="white" if dark else "black", in_layout=False
            )
    y, x = position(best(grid))
    axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, edgecolor="red", linewidth=2, clip_on=False))
    for axis, values, name in ((axes.xaxis, amounts, _REMOVED), (axes.yaxis, alphas, _ALPHA)):
        step = -(-len(values) // _MOST_LABELLED)
        axis.set_ticks(range(0, len(values), step), [str(value) for value in values[::step]])
        axis.set_label_text(name)
