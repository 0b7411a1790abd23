"""The scores of inserted and of honest edges: Figure 4 of the Talos paper."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.results import Results

TITLE = "Scores of inserted and honest edges"
NOTE = "At each attack's highest rate, on one split. Low is suspect; the last bin also holds all higher scores."


def panels(results: Results) -> Iterator[Panel]:
    strongest = {}
    for row in results.rows:  # weakest first
        for victim in results.victims():
            entry = results.at(row, victim)
            if entry and not entry.is_baseline and "histogram" in entry.run.record.get("detection", {}):
                strongest[row.series, victim] = entry
    for entry in strongest.values():
        title = f"{entry.row.title()}: {entry.victim} {results.settings_of(entry.run)}"
        yield Panel(title.strip(), partial(_draw, entry.run.record["detection"]))


def _draw(detection: dict[str, Any], axes: Axes) -> None:
    histogram = detection["histogram"]
    for group, colour in (("honest", "C0"), ("inserted", "C3")):
        axes.stairs(histogram[group], histogram["edges"], fill=True, alpha=0.6, color=colour, label=group)
    axes.margins(y=0.25)  # room for the legend
    axes.set(xlabel="Edge score", ylabel="Edges")
    measures = (
        f"KS {detection['ks']:.2f}, separation rate {detection['separation_rate']:.0%}, AUROC {detection['auroc']:.2f}"
    )
    axes.legend(title=measures, frameon=False, loc="upper right")
