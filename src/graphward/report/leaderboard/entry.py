"""A contender's measurements, kept as one JSON file."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from graphward.report.labels import stated
from graphward.report.leaderboard.protocol import COLUMNS, VERSION, columns_of
from graphward.report.runs import Run
from graphward.runs.cell import run_folder
from graphward.support.files import atomic_write, reading, require_known_format

FORMAT = 1
SHIPPED = Path(__file__).with_name("entries")

_OWN_SETTINGS = ("defense.", "model.", "smoothing.", "tolerance")
_OF_BATCHES = ("training.batch_size", "training.neighbours")

Measurement = dict[str, Any]


@dataclass
class Entry:
    """`graphs[graph]` has the contender's `settings` there, and `results[column][split seed]`."""

    name: str
    protocol: int = VERSION
    graphs: dict[str, dict[str, Any]] = field(default_factory=dict)

    def measured(self, graph: str, column: str) -> dict[str, Measurement]:
        """By split seed."""
        return self.graphs.get(graph, {}).get("results", {}).get(column, {})

    def accuracies(self, graph: str, column: str) -> dict[str, float]:
        """On each split that was measured. An attacker need not spend its budget, so milder attacks count too."""
        lowest = {split: each["accuracy"] for split, each in self.measured(graph, column).items()}
        milder = COLUMNS[column].milder
        while milder is not None:
            for split in lowest.keys() & (found := self.measured(graph, milder)).keys():
                lowest[split] = min(lowest[split], found[split]["accuracy"])
            milder = COLUMNS[milder].milder
        return lowest

    def add(self, run: Run) -> None:
        """Results under other settings are dropped, so that no mean mixes two contenders."""
        record, graph = run.record, run.record["methods"]["dataset"]
        settings = {key: value for key, value in stated(run.settings).items() if key.startswith(_OWN_SETTINGS)}
        if not isinstance(run.settings.get("model.training.batch_size"), int):  # these graphs fit in one batch
            settings = {key: value for key, value in settings.items() if not key.endswith(_OF_BATCHES)}
        if self.graphs.get(graph, {}).get("settings") != settings:
            self.graphs[graph] = {"settings": settings, "results": {}}
        for column in columns_of(record):
            if record["metrics"].get(column.metric) is not None:
                results = self.graphs[graph]["results"].setdefault(column.key, {})
                results[str(record["config"]["split"]["seed"])] = _measurement(run, column.metric)


def _measurement(run: Run, metric: str) -> Measurement:
    attack = run.record["attack"]
    found = {"accuracy": round(run.record["metrics"][metric], 6), "graphward": run.record["versions"]["graphward"]}
    if metric == "test_accuracy" and (members := attack.get("members")):
        ran = [member for member in members if member["error"] is None]
        found |= {"flips": attack["flips"], "budget": attack["budget"], "attacks": f"{len(ran)} of {len(members)}"}
        found["worst"] = min(ran, key=lambda member: member["accuracy"])["name"]
    return found


def with_runs(entries: Iterable[Entry], runs: Iterable[Run]) -> tuple[list[Entry], int]:
    """The entries with these runs added, oldest first; and how many good runs were not under the protocol."""
    by_name = {entry.name: entry for entry in entries}
    good = sorted((run for run in runs if run.ok), key=lambda run: run.finished)
    counted = [run for run in good if columns_of(run.record)]
    for run in counted:
        if (name := str(run.victim)) not in by_name or by_name[name].protocol != VERSION:
            by_name[name] = Entry(name)
        by_name[name].add(run)
    return list(by_name.values()), len(good) - len(counted)


def read_entries(folder: Path = SHIPPED) -> list[Entry]:
    entries = []
    for path in sorted(folder.glob("*.json")):
        with reading(path, "a leaderboard entry"):
            stored = json.loads(path.read_bytes())
            require_known_format(stored["format"], FORMAT, path)
            entries.append(Entry(stored["name"], stored["protocol"], stored["graphs"]))
    return entries


def write_entries(entries: Iterable[Entry], folder: Path) -> None:
    for entry in entries:
        name = run_folder(entry.name.replace(" + ", "+").replace(" ", "_").replace("/", "="))
        with atomic_write(folder / f"{name}.json") as file:
            file.write(json.dumps({"format": FORMAT, **asdict(entry)}, indent=1, sort_keys=True).encode() + b"\n")
