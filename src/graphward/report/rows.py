"""The row of a table that each run belongs to: a graph, a metric, an attack, a threat model and a strength."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphward.report.graphs import graph_labels
from graphward.report.labels import distinct_labels, key_of, metric_name, stated
from graphward.report.runs import Run
from graphward.runs.cell import Settings

# For each key of a strength: the heading of its column, and what follows a number.
_UNITS = {
    "rate": ("Rate (%)", "%"),
    "flips_per_target": ("Flips per target", " flips"),
    "bits": ("Bits per node", " bits"),
    "radius": ("Radius", " radius"),
    "injected": ("Injected nodes", " nodes"),
}


class Row(NamedTuple):
    metric: str  # the nodes that count: "test" or "target"
    graph: str
    attack: str = "none"
    threat: str = ""
    adaptive: bool = False
    strength: Any = 0  # in its unit, or None for all that a file holds
    score: str = "accuracy"  # what is measured on those nodes
    unit: str = "rate"

    @property
    def clean(self) -> bool:
        return not self.threat

    @property
    def series(self) -> "Row":
        """The same for the rows that differ only in strength."""
        return self._replace(strength=0)

    @property
    def unattacked(self) -> "Row":
        return Row("test", self.graph, score=self.score)

    @property
    def measure(self) -> str:
        """As in "Test accuracy"."""
        return f"{self.metric.capitalize()} {metric_name(self.score)}"

    @property
    def graph_with_score(self) -> str:
        """For the tables that hold rows of several metrics."""
        return self.graph if self.score == "accuracy" else f"{self.graph} ({metric_name(self.score)})"

    @property
    def threat_model(self) -> str:
        return "" if self.clean else f"{self.threat}, {'adaptive' if self.adaptive else 'transfer'}"

    @property
    def counts_flips(self) -> bool:
        return self.unit in ("rate", "flips_per_target")

    @property
    def strength_name(self) -> str:
        return _UNITS[self.unit][0]

    @property
    def shown_strength(self) -> Any:
        """In the unit of `strength_name`."""
        is_rate = self.unit == "rate" and isinstance(self.strength, int | float)
        return round(100 * self.strength, 9) if is_rate else self.strength

    @property
    def strength_text(self) -> str:
        shown = self.shown_strength
        return f"{shown:g}" if isinstance(shown, int | float) else "all" if shown is None else str(shown)

    @property
    def strength_with_unit(self) -> str:
        return self.strength_text + ("" if self.strength is None else _UNITS[self.unit][1])

    def title(self, with_strength: bool = True) -> str:
        if self.clean:
            return f"{self.graph_with_score}, clean"
        amount = f" at {self.strength_with_unit}" if with_strength and self.strength is not None else ""
        return f"{self.graph_with_score}, {self.attack}{amount} ({self.threat_model})"

    def order(self) -> tuple:
        number = self.strength if isinstance(self.strength, int | float) else float("inf")
        return (self.metric != "test", self.score, *self[1:5], self.unit, number, str(self.strength))


def rows_of(runs: Sequence[Run]) -> list[Row]:
    """`runs` are oldest first. A failure knows neither its metric nor its threat, so it takes those of a like run."""
    graphs = graph_labels(runs)
    scores = {_asked(run, graph): run.score for run, graph in zip(runs, graphs, strict=True) if run.ok}
    threats = {key_of(run.attack): run.record["attack"]["threat"] for run in runs if run.ok}
    rows, settings = [], []
    for run, graph in zip(runs, graphs, strict=True):
        row = Row(run.metric, graph, score=run.score if run.ok else scores.get(_asked(run, graph), run.score))
        own = dict(run.attack)
        if own:
            threat, adaptive = str(own.pop("threat")), own.pop("attack.adaptive", False) is True
            if run.ok:
                threat, adaptive = run.record["attack"]["threat"], run.record["attack"].get("adaptive", adaptive)
            else:
                threat = threats.get(key_of(run.attack), threat)
            amount = run.strength if isinstance(run.strength, int | float | None) else str(run.strength)
            row = row._replace(threat=threat, adaptive=adaptive, strength=amount, unit=run.unit)
        rows.append(row)
        settings.append(own)
    return _apart_by_flips(runs, _with_attacks(runs, rows, settings))


def _asked(run: Run, graph: str) -> tuple[str, str, str]:
    return graph, run.metric, str(run.record["config"].get("metric"))


def _with_attacks(runs: Sequence[Run], rows: list[Row], settings: list[Settings]) -> list[Row]:
    """Attacks with other settings get other names. A seed that changes only with the split is no other setting."""
    unseeded = [{key: value for key, value in own.items() if key != "attack.seed"} for own in settings]
    kinds = [(row.series, key_of(stated(own))) for row, own in zip(rows, unseeded, strict=True)]
    seeds = defaultdict(set)
    for run, kind, own in zip(runs, kinds, settings, strict=True):
        if run.ok:
            seeds[kind, run.split].add(key_of(own.get("attack.seed")))
    reseeded = {kind for (kind, _), found in seeds.items() if len(found) > 1}

    attacks: dict[str, dict[str, Settings]] = defaultdict(dict)
    keys = []
    for row, kind, own, plain in zip(rows, kinds, settings, unseeded, strict=True):
        telling = own if kind in reseeded else plain
        keys.append(key := key_of(stated(telling)))
        if not row.clean:
            attacks[row.threat_model][key] = telling
    labels = {threat_model: distinct_labels(members, "attack") for threat_model, members in attacks.items()}
    return [
        row if row.clean else row._replace(attack=labels[row.threat_model][key])
        for row, key in zip(rows, keys, strict=True)
    ]


def _apart_by_flips(runs: Sequence[Run], rows: list[Row]) -> list[Row]:
    """The same settings can still mean other flips, as when the attack was edited. The newest keep the plain name."""
    found: dict[tuple[Row, str], list[str]] = defaultdict(list)
    apart = []
    for run, row in zip(reversed(runs), reversed(rows), strict=True):
        if run.ok and not row.clean:
            if (version := run.attack_digest) not in (versions := found[row, run.split]):
                versions.append(version)
            if age := versions.index(version):
                row = row._replace(attack=f"{row.attack} (earlier version{f' {age}' if age > 1 else ''})")
        apart.append(row)
    return apart[::-1]
