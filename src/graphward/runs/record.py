"""`result.json`: the one thing that a run leaves for reports. This module does not import torch."""

import json
import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from graphward.runs.cell import is_targeted
from graphward.runs.job import Job
from graphward.support.files import atomic_write

FORMAT = 1
FILE_NAME = "result.json"

Record = dict[str, Any]

_PACKAGES = ("graphward", "torch", "torch_geometric", "pytorch-lightning", "hydra-core", "numpy", "scipy")


def new_record(job: Job, status: str, **sections: Any) -> Record:
    device = sections.pop("device", None)
    return {
        "format": FORMAT,
        "status": status,
        "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
        "methods": job.methods,
        **sections,
        # JSON has no NaN or infinity, and a setting may be either.
        "config": json.loads(json.dumps(job.config), parse_constant=str),
        "versions": {**_versions(), "device": device},
    }


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{package: version(package) for package in _PACKAGES}}


def write_record(record: Record, folder: Path, name: str = FILE_NAME) -> None:
    with atomic_write(folder / name) as file:
        file.write(json.dumps(record, indent=1, allow_nan=False).encode())


def read_record(folder: Path) -> Record | None:
    """None if the folder has no record, or something else under that name."""
    try:
        record = json.loads((folder / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.keys() >= {"format", "status", "methods", "config"} else None


def headline(record: Record) -> str:
    """Whose accuracy a run is judged by: that of the attack's targets, or of all test nodes."""
    targeted = "target_accuracy" in record["metrics"] if "metrics" in record else is_targeted(record["config"])
    return "target" if targeted else "test"


def leading_metric(record: Record) -> str:
    """What a run is trained for, attacked on and judged by. A record that does not say so means accuracy."""
    return record.get("metrics", {}).get("metric", "accuracy")


def metric_keys(nodes: str, metric: str) -> tuple[str, str, str]:
    """Under `metrics`: the mean over the repeats, its deviation, and each repeat's value. `nodes` is such as `test`."""
    each = "accuracies" if metric == "accuracy" else f"{metric}_values"
    return f"{nodes}_{metric}", f"{nodes}_{metric}_std", f"{nodes}_{each}"


def headline_score(record: Record) -> tuple[str, str]:
    """The nodes and the metric that a run is judged by. On targets, only accuracy is recorded."""
    nodes = headline(record)
    return nodes, leading_metric(record) if nodes == "test" else "accuracy"


def score(record: Record) -> float:
    return record["metrics"][metric_keys(*headline_score(record))[0]]


def validation_score(record: Record) -> float:
    """All that a search or a report may choose settings by."""
    return record["metrics"][metric_keys("val", leading_metric(record))[0]]


def same_code_and_files(first: Record, second: Record) -> bool:
    """Whether no code or file that both runs used was changed between them."""
    one, other = dict(first.get("stamp") or {}), dict(second.get("stamp") or {})
    files, others = one.pop("sources", {}), other.pop("sources", {})
    return one == other and all(files[path] == others[path] for path in files.keys() & others.keys())
