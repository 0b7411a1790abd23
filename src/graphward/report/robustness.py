"""The worst case over all attacks, and its area above an MLP: RAUC (Mujkanovic et al., NeurIPS 2022)."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np

from graphward.report.flips import shortfalls
from graphward.report.results import Entry, Results
from graphward.report.rows import Row
from graphward.report.runs import Victim
from graphward.report.statistics import half_interval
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


def _global_rows(results: Results, rate_of: str) -> dict[tuple[Row, str], list[Row]]:
    """By the clean graph's row and the stage, the attacked rows whose rate is a share of that."""
    rows: dict[tuple[Row, str], dict[Row, None]] = defaultdict(dict)
    for (row, _), entry in sorted(results.picked.items(), key=lambda item: item[0][0].order()):
        is_rate = (row.metric, row.unit) == ("test", "rate") and isinstance(row.strength, int | float)
        if is_rate and entry.run.attack.get("rate_of") == rate_of:
            rows[row.unattacked, row.threat][row] = None
    return {key: list(found) for key, found in rows.items()}


def _name(victim: Victim, met: Iterable[Entry]) -> str:
    return f"{victim}{'' if any(entry.row.adaptive for entry in met) else ' †'}"


def _splits(entries: Iterable[Entry | None]) -> list[str]:
    """Those that all ran on. On a split that missed an attack, the worst case would be too kind."""
    return sorted(set.intersection(*(set(entry.accuracy.by_split) for entry in entries if entry)))


def _percent(entry: Entry | None, splits: list[str]) -> float | None:
    if entry is None or not entry.accuracy.by_split.keys() >= set(splits):
        return None
    return 100 * fmean(entry.accuracy.by_split[split] for split in splits)


def _table(name: str, title: str, header: list[str], body: list[list[Cell]], notes: list[str]) -> Table:
    """The last two cells of a row are an interval, and its number of splits."""
    if all(row[-1] == 1 for row in body):
        header, body = header[:-2], [row[:-2] for row in body]
    else:
        notes = [
            *notes,
            f"Each figure is found on each split, and then averaged. {header[-2]} is half of a 95% interval.",
        ]
    return Table(name, title, ["Graph", "Threat", "Victim", *header], body, 3, [*notes, _TRANSFERRED])


def robustness_of_test_edges(results: Results) -> Table:
    """The audit's main protocol, whose rates are shares of the test nodes' edges."""
    attacked = _global_rows(results, "test_edges")
    rates = sorted({row.strength for rows in attacked.values() for row in rows})
    body: list[list[Cell]] = []
    for (clean, threat), rows in attacked.items():
        for victim in results.victims("test"):
            met = [entry for row in rows if (entry := results.at(row, victim))]
            if not met or not (splits := _splits(met)):
                continue
            worst = {
                rate: [
                    100 * min(entry.accuracy.by_split[split] for entry in met if entry.row.strength <= rate)
                    for split in splits
                ]
                for rate in {entry.row.strength for entry in met}
            }
            means = [fmean(worst[rate]) if rate in worst else None for rate in rates]
            before, floor = (_percent(results.at(clean, each), splits) for each in (victim, _MLP))
            error = half_interval(worst[max(worst)]) if len(splits) > 1 else None
            body.append([clean.graph_with_score, threat, _name(victim, met), before, *means, floor, error, len(splits)])
    header = ["Clean", *(f"{100 * rate:g}%" for rate in rates), "MLP", "Highest rate ±", "Splits"]
    notes = [
        "The lowest accuracy (%), or the metric named beside the graph, over all attacks at that rate or a lower one. "
        "A rate is a share of half the sum of the test nodes' degrees. Below the MLP, ignoring the graph is better.",
        *shortfalls(results, (row for rows in attacked.values() for row in rows)),
    ]
    return _table("worst_case", "Worst case by the share of the test nodes' edges", header, body, notes)


def robustness(results: Results) -> Table:
    """Has a row where a victim ran on the clean graph and at a rate of 15% or more, and an MLP on the clean graph."""
    body: list[list[Cell]] = []
    for (clean, threat), rows in _global_rows(results, "edges").items():
        floor = results.at(clean, _MLP)
        for victim in results.victims("test"):
            before, met = results.at(clean, victim), [entry for row in rows if (entry := results.at(row, victim))]
            if floor is None or before is None or max((entry.row.strength for entry in met), default=0) < RAUC_RATE:
                continue
            if splits := _splits([floor, before, *met]):
                figures = np.array([_on_split(split, before, met, floor) for split in splits])
                error = half_interval(figures[:, -1].tolist()) if len(splits) > 1 else None
                names = [clean.graph_with_score, threat, _name(victim, met)]
                body.append([*names, *figures.mean(0).tolist(), error, len(splits)])
    header = ["Clean", *(f"{rate:.0%}" for rate in _SHOWN_RATES), "MLP", "RAUC", "RAUC ±", "Splits"]
    notes = [
        "The lowest accuracy (%), or the metric named beside the graph, over all attacks. It is interpolated between "
        "the shares of the edges that they really flipped.",
        "RAUC is the area between that curve and the MLP up to 15%, as a share of the most possible. At 0, ignoring "
        "the graph is as good.",
    ]
    return _table("robustness", "Worst case and RAUC", header, body, notes)


def _on_split(split: str, before: Entry, met: list[Entry], floor: Entry) -> list[float]:
    """The clean score, the worst cases and the MLP's score in percent, and then RAUC."""
    clean, mlp = before.accuracy.by_split[split], floor.accuracy.by_split[split]
    curves: dict[Row, Curve] = {entry.row.series: [(0, clean)] for entry in met}
    for entry in met:
        record = entry.by_split[split]
        spent = record["attack"]["flips"] / record["graph"]["edges"]
        curves[entry.row.series].append((spent, entry.accuracy.by_split[split]))
    scores = [clean, *worst_case(curves.values(), np.array(_SHOWN_RATES)), mlp]
    return [*(100 * float(each) for each in scores), rauc(curves.values(), mlp)]
