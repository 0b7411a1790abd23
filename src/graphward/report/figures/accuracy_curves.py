"""The leading metric against the strength of an attack, with a line for each victim."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.flips import falls_short, flips_made
from graphward.report.results import Results
from graphward.report.rows import Row

TITLE = "Score against the attack's strength"
NOTE = (
    "Bars are 95% confidence intervals over splits, or on one split the standard deviation. Each point has the "
    "settings that the validation score picked there."
)

_MARKERS = "osD^vPX"


def panels(results: Results) -> Iterator[Panel]:
    for series, group in groupby(results.rows, lambda row: row.series):
        rows = [row for row in group if any(results.at(row, victim) for victim in results.victims())]
        rows = [row for row in rows if isinstance(row.strength, int | float)]
        if len(rows) > 1:
            yield Panel(series.title(with_strength=False), partial(_draw, results, rows))


def _draw(results: Results, rows: list[Row], axes: Axes) -> None:
    lines = {}
    # Numbered over the whole report, so that a victim looks the same in every panel.
    for index, victim in enumerate(results.victims()):
        points = [(row.shown_strength, entry.accuracy) for row in rows if (entry := results.at(row, victim))]
        if points:
            lines[str(victim)] = axes.errorbar(
                [strength for strength, _ in points],
                [100 * accuracy.mean for _, accuracy in points],
                [100 * accuracy.error for _, accuracy in points],
                color=f"C{index}",
                marker=_MARKERS[index % len(_MARKERS)],
                linestyle="-" if victim.defenses else "--",
                markersize=4,
                capsize=2,
            )
    axes.set(xlabel=rows[0].strength_name, ylabel=f"{rows[0].measure} (%)")
    if len(rows) <= 12:
        axes.set_xticks([row.shown_strength for row in rows], [_tick(results, row) for row in rows])
    axes.grid(alpha=0.25)
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": 7} if len(lines) > 5 else {}
    axes.legend(list(lines.values()), list(lines), frameon=False, **beside)


def _tick(results: Results, row: Row) -> str:
    return row.strength_text + (f"\n({flips_made(results, row)} flips)" if falls_short(results, row) else "")
