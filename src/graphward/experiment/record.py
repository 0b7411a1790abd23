"""`result.json`: the one thing that a run leaves for reports. This module does not import torch."""

import json
import platform
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from graphward.experiment.job import Job
from graphward.support.files import atomic_write

FORMAT = 1
FILE_NAME = "result.json"

Record = dict[str, Any]

_PACKAGES = ("graphward", "torch", "torch_geometric", "pytorch-lightning", "hydra-core", "numpy", "scipy")


def new_record(job: Job, status: str, **sections: Any) -> Record:
    versions = {"python": platform.python_version(), **{package: version(package) for package in _PACKAGES}}
    versions["device"] = sections.pop("device", None)
    return {
        "format": FORMAT,
        "status": status,
        "methods": job.methods,
        **sections,
        "config": job.config,
        "versions": versions,
    }


def write_record(record: Record, folder: Path) -> None:
    with atomic_write(folder / FILE_NAME) as file:
        file.write(json.dumps(record, indent=1, allow_nan=False).encode())


class Stopwatch:
    """Seconds by stage. A stage may be entered more than once."""

    def __init__(self, *stages: str) -> None:
        self._start = time.perf_counter()
        self._seconds: dict[str, float] = defaultdict(float, dict.fromkeys(stages, 0.0))

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[stage] += time.perf_counter() - start

    def read(self) -> dict[str, float]:
        return {**self._seconds, "total": time.perf_counter() - self._start}
