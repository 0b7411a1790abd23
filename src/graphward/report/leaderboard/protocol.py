"""What a run must have been to count. `conf/experiment/leaderboard.yaml` runs exactly this."""

from dataclasses import dataclass

from graphward.runs.cell import NODE_KEYS, Settings, flatten
from graphward.runs.record import Record, leading_metric

# Raise it when a column changes its meaning. Adding a column does not.
VERSION = 1
GRAPHS = {"cora": "Cora", "citeseer": "Citeseer"}
SPLIT_SEEDS = (15, 16, 17)

_COMMON = {
    "dataset.largest_component": True,
    "split.train": 0.1,
    "split.val": 0.1,
    "seed": 0,
    "repeats": 1,
    "checkpoint": None,
}
_INDUCTIVE = {"methods.split": "inductive", "split.test": 0.1, "inductive": True}
_TRANSDUCTIVE = {"methods.split": "random", "inductive": False}
_NODE_BUDGET = dict.fromkeys(f"attack.{key}" for key in NODE_KEYS)
_CLEAN = _NODE_BUDGET | {"attack.rate": 0}
_SUITE = {
    "methods.attack": "suite",
    "attack.version": 1,
    "attack.seed": 0,
    "attack.labels": "ground_truth",
    "attack.effort": 3,
    "attack.epochs": 30,
    "attack.block_size": 100_000,
    **dict.fromkeys(f"attack.{key}" for key in ("local_budget", "source_class", "target_class", "targets")),
    **_NODE_BUDGET,
}
_EVASION = _INDUCTIVE | _SUITE | {"threat": "evasion", "rate_of": "test_edges"}
# These attacks are cheap, so they run at their usual length. The rate is not used beside their budgets.
_ON_NODES = _INDUCTIVE | _SUITE | {"threat": "evasion", "attack.epochs": 100, "attack.block_size": "auto"}
_POISONING = _TRANSDUCTIVE | _SUITE | {"threat": "poisoning", "rate_of": "edges"}


@dataclass(frozen=True)
class Column:
    key: str  # in an entry
    title: str
    settings: Settings
    metric: str = "test_accuracy"
    milder: str | None = None  # a column whose attacks are within this one's budget too


@dataclass(frozen=True)
class Contest:
    """One threat. Each has a table of its own, whose rows are ordered by the column `ranked_by`."""

    title: str
    note: str
    columns: tuple[Column, ...]
    ranked_by: str


_EVASION_CLEAN = Column("evasion_clean", "Clean", _INDUCTIVE | _CLEAN)
CONTESTS = (
    Contest(
        "evasion on new nodes",
        "The budget is a share of half the sum of the test nodes' degrees.",
        (
            _EVASION_CLEAN,
            Column("evasion_10", "10%", _EVASION | {"attack.rate": 0.1}, milder="evasion_clean"),
            Column("evasion_25", "25%", _EVASION | {"attack.rate": 0.25}, milder="evasion_10"),
            Column("evasion_50", "50%", _EVASION | {"attack.rate": 0.5}, milder="evasion_25"),
            Column("certified_25", "Certified at 25%", _EVASION | {"attack.rate": 0.25}, "certified_accuracy"),
        ),
        ranked_by="evasion_25",
    ),
    Contest(
        "poisoning",
        "The budget is a share of all edges. The contender is fitted on the attacked graph.",
        (
            Column("poisoning_clean", "Clean", _TRANSDUCTIVE | _CLEAN),
            Column("poisoning_5", "5%", _POISONING | {"attack.rate": 0.05}, milder="poisoning_clean"),
        ),
        ranked_by="poisoning_5",
    ),
    Contest(
        "changed features",
        "Each test node flips some of its own binary features.",
        (_EVASION_CLEAN, Column("features_3", "3 bits", _ON_NODES | {"attack.bits": 3}, milder="evasion_clean")),
        ranked_by="features_3",
    ),
    Contest(
        "injection",
        "The attacker adds nodes with 10 edges each.",
        (
            _EVASION_CLEAN,
            Column(
                "injection_20",
                "20 nodes",
                _ON_NODES | {"attack.injected": 20, "attack.edges_each": 10},
                milder="evasion_clean",
            ),
        ),
        ranked_by="injection_20",
    ),
)
COLUMNS = {column.key: column for contest in CONTESTS for column in contest.columns}


def columns_of(record: Record) -> list[Column]:
    """Those whose settings this run had. None if it strayed from the protocol."""
    found = flatten(record["config"] | {"methods": record["methods"]})
    is_listed = found["methods.dataset"] in GRAPHS and found.get("dataset.name") == found["methods.dataset"]
    if not is_listed or found.get("split.seed") not in SPLIT_SEEDS or leading_metric(record) != "accuracy":
        return []
    return [
        column
        for column in COLUMNS.values()
        if all(found.get(key) == value for key, value in (_COMMON | column.settings).items())
    ]
