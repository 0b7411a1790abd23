"""The GUARD paper's first observation: attacks link most targets to a few nodes."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.results import Results
from graphward.report.targets import Rows, attackers

TITLE = "How often each attacker node is picked"
NOTE = "An attacker node is one that the attack linked to a target. Compare Figure 2 of the GUARD paper."

_TOP = 50


def panels(results: Results) -> Iterator[Panel]:
    return (Panel(title, partial(_draw, nodes)) for title, nodes in attackers(results))


def _draw(nodes: Rows, axes: Axes) -> None:
    counts = [node["picked"] for node in nodes]
    axes.stairs(counts, fill=True)
    share = f"The top {min(_TOP, len(counts))} take {sum(counts[:_TOP]) / sum(counts):.0%} of the links"
    axes.text(0.97, 0.93, share, ha="right", transform=axes.transAxes)
    axes.set(xlabel="Attacker nodes, most often picked first", ylabel="Times picked")
