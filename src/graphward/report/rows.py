"""The row of a table that each run belongs to: a graph with its split, an attack, a threat model and a strength."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphward.report.labels import distinct_labels, key_of
from graphward.report.runs import Run
from graphward.runs.cell import Settings


class Row(NamedTuple):
    metric: str  # "test" or "target"
    graph: str
    attack: str = "none"
    threat: str = ""
    adaptive: bool = False
    strength: Any = 0  # a rate, the flips for each target, or None for all that a file holds

    @property
    def clean(self) -> bool:
        return not self.threat

    @property
    def series(self) -> "Row":
        """The same for the rows that differ only in strength."""
        return self._replace(strength=0)

    @property
    def threat_model(self) -> str:
        return "" if self.clean else f"{self.threat}, {'adaptive' if self.adaptive else 'transfer'}"

    @property
    def strength_name(self) -> str:
        return "Rate (%)" if self.metric == "test" else "Flips per target"

    @property
    def shown_strength(self) -> Any:
        """In the unit of `strength_name`."""
        is_rate = self.metric == "test" and isinstance(self.strength, int | float)
        return round(100 * self.strength, 9) if is_rate else self.strength

    @property
    def strength_text(self) -> str:
        shown = self.shown_strength
        return f"{shown:g}" if isinstance(shown, int | float) else "all" if shown is None else str(shown)

    def title(self, with_strength: bool = True) -> str:
        if self.clean:
            return f"{self.graph}, clean"
        amount = f" at {self.strength_text}{'%' if self.metric == 'test' else ' flips'}"
        amount = amount if with_strength and self.strength is not None else ""
        return f"{self.graph}, {self.attack}{amount} ({self.threat_model})"

    def order(self) -> tuple:
        number = self.strength if isinstance(self.strength, int | float) else float("inf")
        return (self.metric != "test", *self[1:5], number, str(self.strength))


def rows_of(runs: Sequence[Run]) -> list[Row]:
    """`runs` are oldest first. A failure knows neither its graph nor its threat, so it takes those of a like run."""
    digests = {key_of(run.graph): run.record["graph"]["digest"] for run in runs if run.ok}
    threats = {key_of(run.attack): run.record["attack"]["threat"] for run in runs if run.ok}
    graphs: dict[str, Settings] = {}
    attacks: dict[tuple[str, bool], dict[str, Settings]] = defaultdict(dict)
    keyed = []
    for run in runs:
        graph = run.record["graph"]["digest"] if run.ok else digests.get(key := key_of(run.graph), key)
        graph += " inductive" * (run.graph["inductive"] is True)
        graphs.setdefault(graph, run.graph)
        row = Row(run.metric, graph)
        if run.attack:
            own = dict(run.attack)
            threat, adaptive = str(own.pop("threat")), own.pop("attack.adaptive", False) is True
            if run.ok:
                threat, adaptive = run.record["attack"]["threat"], run.record["attack"].get("adaptive", adaptive)
            else:
                threat = threats.get(key_of(run.attack), threat)
            attacks[threat, adaptive][attack := key_of(own)] = own
            amount = run.strength if isinstance(run.strength, int | float | None) else str(run.strength)
            row = Row(run.metric, graph, attack, threat, adaptive, amount)
        keyed.append(row)

    graph_labels = distinct_labels(graphs, "dataset")
    attack_labels = {threat_model: distinct_labels(members, "attack") for threat_model, members in attacks.items()}
    return [
        row._replace(
            graph=graph_labels[row.graph],
            attack=row.attack if row.clean else attack_labels[row.threat, row.adaptive][row.attack],
        )
        for row in keyed
    ]
