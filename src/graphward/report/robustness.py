"""The worst case over all attacks, and its area above an MLP: RAUC (Mujkanovic et al., NeurIPS 2022)."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from graphward.report.results import Results
from graphward.report.rows import Row
from graphward.report.runs import Victim
from graphward.report.table import Cell, Table

RAUC_RATE = 0.15
_SHOWN_RATES = (0.05, 0.1, RAUC_RATE)
_GRID = np.linspace(0, RAUC_RATE, 1501)
_MLP = Victim((), "mlp")
_TRANSFERRED = "† Tested against transferred attacks only."

Curve = list[tuple[float, float]]  # flips made as a share of the edges, and accuracy


def worst_case(curves: Iterable[Curve], rates: np.ndarray) -> np.ndarray:
    """The lowest of the curves at each rate. An attacker need not spend its budget, so no curve rises."""
    lines = []
    for curve in curves:
        spent, accuracies = zip(*sorted(curve), strict=True)
        lines.append(np.interp(rates, spent, np.minimum.accumulate(accuracies)))
    return np.min(lines, axis=0)


def rauc(curves: Iterable[Curve], mlp: float) -> float:
    above = (worst_case(curves, _GRID) - mlp).clip(min=0)
    return float(np.trapezoid(above, _GRID) / (RAUC_RATE * (1 - mlp))) if mlp < 1 else 0.0


def _global_rows(results: Results, rate_of: str) -> dict[tuple[str, str], list[Row]]:
    """The attacked rows of each graph and stage whose rate is a share of that."""
    rows: dict[tuple[str, str], dict[Row, None]] = defaultdict(dict)
    for (row, _), entry in sorted(results.picked.items(), key=lambda item: item[0][0].order()):
        if (
            row.metric == "test"
            and isinstance(row.strength, int | float)
            and entry.run.attack.get("rate_of") == rate_of
        ):
            rows[row.graph, row.threat][row] = None
    return {key: list(found) for key, found in rows.items()}


def _name(victim: Victim, rows: Iterable[Row]) -> str:
    return f"{victim}{'' if any(row.adaptive for row in rows) else ' †'}"


def robustness_of_test_edges(results: Results) -> Table:
    """The audit's main protocol, whose rates are shares of the test nodes' edges."""
    attacked = _global_rows(results, "test_edges")
    rates = sorted({row.strength for rows in attacked.values() for row in rows})
    body: list[list[Cell]] = []
    for (graph, threat), rows in attacked.items():
        floor = results.at(Row("test", graph), _MLP)
        for victim in results.victims("test"):
            if met := {row: 100 * entry.accuracy.mean for row in rows if (entry := results.at(row, victim))}:
                clean, ran = results.at(Row("test", graph), victim), {row.strength for row in met}
                worst = [
                    min(met[row] for row in met if row.strength <= rate) if rate in ran else None for rate in rates
                ]
                ends = [None if each is None else 100 * each.accuracy.mean for each in (clean, floor)]
                body.append([graph, threat, _name(victim, met), ends[0], *worst, ends[1]])
    header = ["Graph", "Threat", "Victim", "Clean", *(f"{100 * rate:g}%" for rate in rates), "MLP"]
    notes = [
        "The lowest accuracy (%) over all attacks at that rate or a lower one. A rate is a share of half the sum of "
        "the test nodes' degrees. Below the MLP, ignoring the graph is better.",
        _TRANSFERRED,
    ]
    return Table("worst_case", "Worst case by the share of the test nodes' edges", header, body, 3, notes)


def robustness(results: Results) -> Table:
    """Has a row where a victim ran on the clean graph and at a rate of 15% or more, and an MLP on the clean graph."""
    attacked = _global_rows(results, "edges")
    body: list[list[Cell]] = []
    for (graph, threat), rows in attacked.items():
        floor = results.at(Row("test", graph), _MLP)
        for victim in results.victims("test"):
            clean = results.at(Row("test", graph), victim)
            met = [(row, entry) for row in rows if (entry := results.at(row, victim))]
            if floor is None or clean is None or max((row.strength for row, _ in met), default=0) < RAUC_RATE:
                continue
            curves: dict[Row, Curve] = {row.series: [(0, clean.accuracy.mean)] for row, _ in met}
            for row, entry in met:
                record = entry.run.record
                curves[row.series].append((record["attack"]["flips"] / record["graph"]["edges"], entry.accuracy.mean))
            name = _name(victim, (row for row, _ in met))
            accuracies = [
                clean.accuracy.mean,
                *worst_case(curves.values(), np.array(_SHOWN_RATES)),
                floor.accuracy.mean,
            ]
            area = rauc(curves.values(), floor.accuracy.mean)
            body.append([graph, threat, name, *(100 * float(each) for each in accuracies), area])
    header = ["Graph", "Threat", "Victim", "Clean", *(f"{rate:.0%}" for rate in _SHOWN_RATES), "MLP", "RAUC"]
    notes = [
        "The lowest accuracy (%) over all attacks, interpolated between the rates that ran.",
        "RAUC is the area between that curve and the MLP up to 15%, as a share of the most possible. At 0, ignoring "
        "the graph is as good.",
        _TRANSFERRED,
    ]
    return Table("robustness", "Worst case and RAUC", header, body, 3, notes)
