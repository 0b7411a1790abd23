"""The GUARD paper's second observation: attacker nodes have few edges."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.results import Results
from graphward.report.targets import Rows, attackers

TITLE = "Degrees of the attacker nodes"
NOTE = "Each node counts as often as it was picked. Compare Figure 3 of the GUARD paper."

_HIGHEST = 10


def panels(results: Results) -> Iterator[Panel]:
    return (Panel(title, partial(_draw, nodes)) for title, nodes in attackers(results))


def _draw(nodes: Rows, axes: Axes) -> None:
    degrees, picks = [min(node["degree"], _HIGHEST) for node in nodes], [node["picked"] for node in nodes]
    shares = np.bincount(degrees, picks, _HIGHEST + 1) / sum(picks)
    axes.bar([*map(str, range(_HIGHEST)), f"{_HIGHEST}+"], 100 * shares)
    axes.set(xlabel="Degree in the clean graph", ylabel="Share of the links (%)")
