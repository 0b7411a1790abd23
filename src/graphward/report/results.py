"""From runs to the cells of a table. Only seeds and splits are pooled, and only the validation score picks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from graphward.report.labels import described, key_of, stated, varying
from graphward.report.rows import Row, rows_of
from graphward.report.runs import Run, Victim
from graphward.report.statistics import Ranking, Spread, rank
from graphward.runs.record import Record, leading_metric, metric_keys, same_code_and_files

Place = tuple[Row, Victim]


@dataclass(frozen=True)
class Entry:
    """One victim with one set of settings in one row, over all its splits and training seeds."""

    row: Row
    victim: Victim
    runs: list[Run]  # oldest first
    accuracy: Spread  # in the row's metric
    validation: float
    undefended: Spread | None  # the same model without the defense, on the same attacked graph
    is_baseline: bool = False  # made from another entry's `undefended`

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @property
    def by_split(self) -> dict[str, Record]:
        """The newest record on each split."""
        return {run.split: run.record for run in self.runs}


class Results:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = sorted(runs, key=lambda run: run.finished)
        alike: dict[tuple[Row, Victim, str], list[Run]] = defaultdict(list)
        for run, row in zip(self.runs, rows_of(self.runs), strict=True):
            alike[row, run.victim, key_of(stated(run.settings))].append(run)

        self.entries: dict[Place, list[Entry]] = defaultdict(list)
        self.failures: dict[Place, list[Run]] = defaultdict(list)
        self._rankings: dict[Row, Ranking] = {}
        self.outdated = 0  # runs that a newer one, from other code or files, stands in for
        for (row, victim, _), group in sorted(alike.items(), key=lambda item: item[0][2]):
            good = [run for run in group if run.ok]
            newest = {run.split: run.record for run in good}
            current = [run for run in good if same_code_and_files(run.record, newest[run.split])]
            self.outdated += len(good) - len(current)
            if current:
                self.entries[row, victim].append(_entry(row, current))
            last_tries = {key_of([run.record["config"].get("seed"), stated(run.graph)]): run for run in group}
            if failed := [run for run in last_tries.values() if not run.ok]:
                self.failures[row, victim] += failed

    @cached_property
    def picked(self) -> dict[Place, Entry]:
        """The entry with the best validation score in each place."""
        picked = {place: best(entries) for place, entries in self.entries.items()}
        # Where a model was never run without a defense, the baseline that the defended runs measured stands in.
        # An adaptive attack is made for one victim, and says little about another.
        for entry in sorted(picked.values(), key=_merit, reverse=True):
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
        repeated = {series for series in attacked if series.unattacked in rows}
        return sorted((rows - {series.unattacked for series in attacked}) | repeated, key=Row.order)

    def victims(self, metric: str | None = None, score: str | None = None) -> list[Victim]:
        places = (*self.picked, *self.failures)
        found = {victim for row, victim in places if metric in (None, row.metric) and score in (None, row.score)}
        return sorted(found, key=lambda victim: (bool(victim.defenses), victim.model != "gcn", victim.model, victim))

    def entries_in(self, row: Row) -> list[Entry]:
        return [entry for victim in self._victims if (entry := self.at(row, victim))]

    @cached_property
    def _victims(self) -> list[Victim]:
        return self.victims()

    def ranking(self, row: Row) -> Ranking:
        if (row := _source(row)) not in self._rankings:
            self._rankings[row] = rank({entry.victim: entry.accuracy for entry in self.entries_in(row)})
        return self._rankings[row]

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
    return max(entries, key=_merit)


def _merit(entry: Entry) -> tuple[int, float]:
    """Settings that ran on fewer splits may have missed the hard ones."""
    return len(entry.accuracy.by_split), round(entry.validation, 12)


def _source(row: Row) -> Row:
    return row.unattacked if row.metric == "test" and row.strength == 0 else row


def _entry(row: Row, runs: list[Run]) -> Entry:
    accuracy, validation = pooled(runs, row.metric, row.score), pooled(runs, "val", leading_metric(runs[-1].record))
    assert accuracy is not None and validation is not None
    undefended = pooled(runs, "attacked" if row.metric == "test" else "attacked_target", row.score)
    return Entry(row, runs[-1].victim, runs, accuracy, validation.mean, undefended)


def pooled(runs: list[Run], nodes: str, metric: str) -> Spread | None:
    """Each seed of a split counts once, with its newest value."""
    mean, _, each = metric_keys(nodes, metric)
    splits: dict[str, dict[int, float]] = defaultdict(dict)
    for run in runs:
        if (metrics := run.record["metrics"]).get(mean) is not None:
            splits[run.split].update(enumerate(metrics.get(each) or [metrics[mean]], run.record["config"]["seed"]))
    return Spread.pooled(splits) if splits else None
