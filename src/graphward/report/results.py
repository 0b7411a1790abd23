"""From runs to the cells of a table. Only training seeds are pooled, and only validation accuracy picks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from graphward.report.labels import described, key_of, varying
from graphward.report.rows import Row, rows_of
from graphward.report.runs import Run, Victim

Place = tuple[Row, Victim]


class Spread(NamedTuple):
    mean: float
    std: float
    n: int

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(fmean(values), float(np.std(values)), len(values))


@dataclass(frozen=True)
class Entry:
    """One victim with one set of settings in one row, over all its training seeds."""

    row: Row
    victim: Victim
    run: Run  # the newest
    accuracy: Spread  # the headline one
    validation: float
    undefended: Spread | None  # the same model without the defense, on the same attacked graph
    is_baseline: bool = False  # made from another entry's `undefended`


class Results:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = sorted(runs, key=lambda run: run.finished)
        alike: dict[tuple[Row, Victim, str], list[Run]] = defaultdict(list)
        for run, row in zip(self.runs, rows_of(self.runs), strict=True):
            alike[row, run.victim, key_of(run.settings)].append(run)

        self.entries: dict[Place, list[Entry]] = defaultdict(list)
        self.failures: dict[Place, list[Run]] = defaultdict(list)
        self.outdated = 0  # runs that a newer one, from other code or files, stands in for
        for (row, victim, _), group in sorted(alike.items(), key=lambda item: item[0][2]):
            good = [run for run in group if run.ok]
            current = [run for run in good if run.record.get("stamp") == good[-1].record.get("stamp")]
            self.outdated += len(good) - len(current)
            if current:
                self.entries[row, victim].append(_entry(row, current))
            last_tries = {repr(run.record["config"].get("seed")): run for run in group}
            if failed := [run for run in last_tries.values() if not run.ok]:
                self.failures[row, victim] += failed

    @cached_property
    def picked(self) -> dict[Place, Entry]:
        """The entry with the best validation accuracy in each place."""
        picked = {place: best(entries) for place, entries in self.entries.items()}
        # Where a model was never run without a defense, the baseline that the defended runs measured stands in.
        # An adaptive attack is made for one victim, and says little about another.
        for entry in sorted(picked.values(), key=lambda entry: -entry.validation):
            bare = Victim((), entry.victim.model)
            if entry.undefended and not entry.row.adaptive and (entry.row, bare) not in self.failures:
                picked.setdefault(
                    (entry.row, bare), replace(entry, victim=bare, accuracy=entry.undefended, is_baseline=True)
                )
        return picked

    @cached_property
    def rows(self) -> list[Row]:
        """As in the papers, the clean graph is rate 0 of each global attack on it."""
        rows = {row for row, _ in (*self.entries, *self.failures)}
        attacked = {row.series for row in rows if row.metric == "test" and not row.clean}
        repeated = {series for series in attacked if Row("test", series.graph) in rows}
        return sorted((rows - {Row("test", series.graph) for series in attacked}) | repeated, key=Row.order)

    def victims(self, metric: str | None = None) -> list[Victim]:
        found = {victim for row, victim in (*self.picked, *self.failures) if metric in (None, row.metric)}
        return sorted(found, key=lambda victim: (bool(victim.defenses), victim.model != "gcn", victim.model, victim))

    def at(self, row: Row, victim: Victim) -> Entry | None:
        return self.picked.get((_source(row), victim))

    def failed_at(self, row: Row, victim: Victim) -> bool:
        return (_source(row), victim) in self.failures

    def transfer_only(self, victim: Victim, metric: str) -> bool:
        """Whether, on some graph, it met attacks but none that was made against it."""
        met = [row for row, each in self.picked if each == victim and row.metric == metric and not row.clean]
        return bool({row.graph for row in met} - {row.graph for row in met if row.adaptive})

    def settings_of(self, run: Run) -> str:
        """Those in which it differs from other runs of its victim."""
        return described(run.settings, self._varying[run.victim])

    @cached_property
    def _varying(self) -> dict[Victim, set[str]]:
        settings = defaultdict(list)
        for run in self.runs:
            settings[run.victim].append(run.settings)
        return {victim: set(varying(many)) for victim, many in settings.items()}


def best(entries: Sequence[Entry]) -> Entry:
    """A tie goes to the first, and entries are in the order of their settings."""
    return max(entries, key=lambda entry: round(entry.validation, 12))


def _source(row: Row) -> Row:
    return Row("test", row.graph) if row.metric == "test" and row.strength == 0 else row


def _entry(row: Row, runs: list[Run]) -> Entry:
    accuracy, validation = _pooled(runs, row.metric), _pooled(runs, "val")
    assert accuracy is not None and validation is not None
    undefended = _pooled(runs, "attacked" if row.metric == "test" else "attacked_target")
    return Entry(row, runs[-1].victim, runs[-1], accuracy, validation.mean, undefended)


def _pooled(runs: list[Run], name: str) -> Spread | None:
    """Each seed counts once, with its newest value."""
    runs = [run for run in runs if f"{name}_accuracy" in run.record["metrics"]]
    by_seed: dict[int, float] = {}
    for run in runs:
        metrics, config = run.record["metrics"], run.record["config"]
        if len(runs) == 1 and f"{name}_accuracy_std" in metrics:
            return Spread(metrics[f"{name}_accuracy"], metrics[f"{name}_accuracy_std"], config["repeats"])
        by_seed |= enumerate(metrics.get(f"{name}_accuracies") or [metrics[f"{name}_accuracy"]], config["seed"])
    return Spread.of(list(by_seed.values())) if by_seed else None
