"""Finding records, and splitting each one's settings into graph, attack and victim."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from graphward.runs.cell import Settings, cell_settings, flatten, is_clean, strength, strength_key, victim_names
from graphward.runs.record import (
    FILE_NAME,
    FORMAT,
    Record,
    headline_score,
    read_record,
    score,
    validation_score,
)
from graphward.support.errors import GraphwardError
from graphward.support.fingerprint import digest

# These say how often, or with what beside it, a cell was measured, and not what was measured.
_MEASURING = ("seed", "repeats", "baselines")


class Victim(NamedTuple):
    """A column of the papers' tables: defenses, in their order, and then a model."""

    defenses: tuple[str, ...]
    model: str

    def __str__(self) -> str:
        return " + ".join([*self.defenses, self.model])


@dataclass(frozen=True)
class Run:
    record: Record
    path: Path
    graph: Settings  # of the dataset and the split
    attack: Settings  # all but its strength; empty for the clean graph
    strength: Any
    unit: str  # the key of the strength
    metric: str  # the nodes that count: "test" or "target"
    score: str  # what is measured on them
    victim: Victim
    settings: Settings  # the rest: of the defense, the model and the training

    @property
    def ok(self) -> bool:
        return self.record["status"] == "ok"

    @property
    def finished(self) -> str:
        return self.record.get("finished", "")

    @property
    def split(self) -> str:
        """The digest of the graph with its split. A failure has none."""
        return self.record["graph"]["digest"]

    @property
    def attack_digest(self) -> str:
        """Equal for two runs under the same attack. It covers the flips, unless each victim gets its own."""
        attack, targets = self.record["attack"], self.record.get("targets", ())
        if attack.get("adaptive"):
            return digest(sorted(row["node"] for row in targets), self.record.get("stamp", {}).get("attack"))
        return digest(attack.get("digest"), sorted((row["node"], sorted(row["flips"])) for row in targets))


@dataclass
class Found:
    runs: list[Run] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)
    untrained: int = 0  # records of graphward-purify


def find_runs(folders: Iterable[Path]) -> Found:
    paths: dict[Path, Path] = {}
    for folder in folders:
        if not folder.is_dir():
            raise GraphwardError(f"{folder} is not a folder. Name one under outputs/.")
        # Keyed by the real path, so that a folder named twice, or inside another, counts once.
        real = folder.resolve()
        paths |= {real / path.relative_to(folder): path for path in sorted(folder.rglob(FILE_NAME))}
    found = Found()
    for path in paths.values():
        record = read_record(path.parent)
        try:
            if record is None or record["format"] > FORMAT:
                found.unreadable.append(path)
            elif "model" not in record["methods"]:
                found.untrained += 1
            else:
                found.runs.append(_run(record, path))
        except (LookupError, TypeError, ValueError, AttributeError):
            found.unreadable.append(path)
    return found


def _run(record: Record, path: Path) -> Run:
    methods, config, (nodes, metric) = record["methods"], record["config"], headline_score(record)
    if record["status"] == "ok":
        # A record without these is damaged, and is better named here than met halfway through a table.
        float(score(record) + validation_score(record) + record["seconds"]["train"])
        str(record["graph"]["digest"] + record["attack"]["threat"])
    elif nodes == "test" and config.get("metric", "auto") != "auto":
        metric = str(config["metric"])
    rest = cell_settings(methods, config)
    for key in ("methods", "metric", *_MEASURING):
        rest.pop(key, None)
    if nodes == "target" and config.get("metric", "auto") != "auto":
        rest["metric"] = config["metric"]  # the victim was trained for it, though its row shows accuracy
    graph = {group: methods[group] for group in ("dataset", "split")}
    graph |= flatten({group: rest.pop(group) for group in ("dataset", "split")})
    graph["inductive"] = rest.pop("inductive", False)
    attack: Settings = {}
    amount, unit = 0, "rate"
    if not is_clean(methods, config):
        amount, unit = strength(config), strength_key(config)
        unused = (unit, "rate", "flips_per_target", "risk")
        own = {key: value for key, value in rest.pop("attack").items() if key not in unused}
        attack = {"attack": methods["attack"], "threat": rest.pop("threat"), **flatten(own, "attack.")}
        attack |= {"rate_of": rest.pop("rate_of", "edges")}
    defenses, model = victim_names(methods)
    kinds = {"smoothed": rest.get("smoothing"), "adversarial": (rest["model"].get("training") or {}).get("adversary")}
    model = "_".join([model, *(kind for kind in kinds if kinds[kind] and kind not in methods["model"])])
    victim = Victim(defenses, model)
    return Run(record, path, graph, attack, amount, unit, nodes, metric, victim, flatten(rest))
