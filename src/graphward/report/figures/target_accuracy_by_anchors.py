"""Accuracy against the number of a patch's anchors."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from graphward.report.drawing import Panel
from graphward.report.results import Entry, Results, best, pooled

TITLE = "Target accuracy against k"
NOTE = "Solid: the attacked targets. Dotted: all test nodes of the clean graph, which shows what the patch costs."

Curve = dict[int, list[Entry]]


def panels(results: Results) -> Iterator[Panel]:
    for row in results.rows:
        curves: dict[str, Curve] = defaultdict(lambda: defaultdict(list))
        for victim in results.victims("target") if row.metric == "target" else ():
            for entry in results.entries.get((row, victim), ()):
                if victim.defenses and any(name.startswith("guard") for name in victim.defenses):
                    curves[str(victim)][entry.run.record["defense"]["k"]].append(entry)
        if swept := {victim: curve for victim, curve in curves.items() if len(curve) > 1}:
            yield Panel(row.title(), partial(_draw, swept))


def _draw(curves: dict[str, Curve], axes: Axes) -> None:
    lines = []
    for index, curve in enumerate(curves.values()):
        ks = sorted(curve)
        entries, color = [best(curve[k]) for k in ks], f"C{index}"
        lines += axes.plot(ks, [100 * entry.accuracy.mean for entry in entries], "o-", color=color, markersize=4)
        tested = (pooled(entry.runs, "test", "accuracy") for entry in entries)
        axes.plot(ks, [100 * spread.mean for spread in tested if spread], ":", color=color)
    axes.set(xlabel="Anchors, k", ylabel="Accuracy (%)")
    axes.legend(lines, list(curves), frameon=False)
