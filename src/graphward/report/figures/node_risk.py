"""How many nodes change their class under how few flips."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.results import Results

TITLE = "Nodes at risk"
NOTE = "Each node is attacked alone. A curve that rises sooner means more exposed nodes; risk.csv lists them."


def panels(results: Results) -> Iterator[Panel]:
    graphs: dict[str, dict[str, Any]] = {}
    for (row, victim), entry in results.picked.items():
        if not entry.is_baseline and (risk := entry.run.record.get("risk")) and risk["nodes"]:
            goal = (entry.run.attack.get(f"attack.{key}") for key in ("source_class", "target_class", "local_budget"))
            title = row.graph if all(each is None for each in goal) else f"{row.graph}, {row.attack}"
            graphs.setdefault(title, {})[str(victim)] = risk
    return (Panel(title, partial(_draw, risks)) for title, risks in graphs.items())


def _draw(risks: dict[str, Any], axes: Axes) -> None:
    flips = np.arange(11)
    for victim, risk in risks.items():
        changed = (np.array(risk["flips"]) <= flips[:, None]) @ np.array(risk["counts"])
        axes.plot(flips, 100 * changed / risk["nodes"], marker="o", markersize=3, label=victim)
    axes.set(xlabel="Flips at the node", ylabel="Nodes that change class (%)", ylim=(0, 102), xticks=flips)
    axes.legend(frameon=False)
