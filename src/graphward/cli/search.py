"""An Optuna search that ends as a grid does: with its failures listed, and a status that tells of them."""

import sys
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from hydra.types import HydraContext, TaskFunction
from hydra_plugins.hydra_optuna_sweeper.optuna_sweeper import OptunaSweeper
from omegaconf import DictConfig

from graphward.cli.launching import Contained, thread_limit
from graphward.cli.sweep import describe_failure
from graphward.experiment.record import FILE_NAME, Record, read_record
from graphward.support.errors import GraphwardError


def search(context: HydraContext, task: TaskFunction, master: DictConfig, arguments: list[str], **options: Any) -> None:
    sweeper = OptunaSweeper(**options)
    sweeper.setup(hydra_context=context, task_function=Contained(task), config=master)
    folder = Path(master.hydra.sweep.dir)
    earlier = _failures(folder)
    try:
        with env_override(thread_limit(master, options["n_jobs"])):
            sweeper.sweep(arguments)
    except ValueError as error:
        # Optuna raises this when it has no best trial to name, and the failures below then say why.
        if _failures(folder) == earlier:
            raise GraphwardError(f"The search stopped: {error}") from error
    failures = {place: record for place, record in _failures(folder).items() if record != earlier.get(place)}
    if failures:
        lines = [describe_failure(place.name, record["error"], place) for place, record in failures.items()]
        sys.exit("\n".join([*lines, f"Error: {len(lines):,} trial(s) failed."]))


def _failures(folder: Path) -> dict[Path, Record]:
    records = {path.parent: read_record(path.parent) for path in sorted(folder.rglob(FILE_NAME))}
    return {place: record for place, record in records.items() if record and record["status"] != "ok"}
