"""An Optuna search that ends as a grid does: with its failures listed, and a status that tells of them."""

import sys
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from hydra.types import HydraContext, TaskFunction
from hydra_plugins.hydra_optuna_sweeper.optuna_sweeper import OptunaSweeper
from omegaconf import DictConfig

from graphward.cli.launching import Contained, thread_limit
from graphward.cli.sweep import describe_failures
from graphward.runs.record import FILE_NAME, Record, read_record


def search(context: HydraContext, task: TaskFunction, master: DictConfig, arguments: list[str], **options: Any) -> None:
    sweeper = OptunaSweeper(**options)
    sweeper.setup(hydra_context=context, task_function=Contained(task), config=master)
    folder = Path(master.hydra.sweep.dir)
    earlier = _failures(folder)
    stopped = ""
    try:
        with env_override(thread_limit(master, options["n_jobs"])):
            sweeper.sweep(arguments)
    except ValueError as error:  # as when every trial failed, and Optuna has no best one to name
        stopped = f" The search stopped: {error}"
    failures = {place: record for place, record in _failures(folder).items() if record != earlier.get(place)}
    if failures or stopped:
        lines = describe_failures((place.name, record["error"], place) for place, record in failures.items())
        sys.exit("\n".join([*lines, f"Error: {len(failures):,} trial(s) failed.{stopped}"]))


def _failures(folder: Path) -> dict[Path, Record]:
    records = {path.parent: read_record(path.parent) for path in sorted(folder.rglob(FILE_NAME))}
    return {place: record for place, record in records.items() if record and record["status"] != "ok"}
