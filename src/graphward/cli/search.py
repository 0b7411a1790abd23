"""A search with Hydra's Optuna sweeper, in which a trial is a small grid and its value is that grid's mean."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, TaskFunction
from hydra_plugins.hydra_optuna_sweeper.optuna_sweeper import OptunaSweeper
from omegaconf import DictConfig

from graphward.cli.arguments import quote_text
from graphward.cli.cells import Cell, Composer
from graphward.cli.grid import Axes, Overrides, as_arguments, narrow, parse_axes
from graphward.cli.launching import FailureAsNone, launch, shared_work
from graphward.cli.sweep import describe_failures, finished_check
from graphward.runs.record import validation_score
from graphward.runs.store import Store
from graphward.runs.tracking import check_logger
from graphward.support.errors import GraphwardError

# What a defender does not choose. A search over these would find the easiest split and the weakest attack.
_CONDITIONS = re.compile(r"[+~]*(dataset|split|attack|seed|repeats|threat|inductive|rate_of|metric)\b")


def search(context: HydraContext, task: TaskFunction, master: DictConfig, arguments: list[str], **options: Any) -> None:
    parser = OverridesParser.create(context.config_loader)
    given = map(quote_text, [*as_arguments(options["params"] or {}), *arguments])
    options["params"] = None
    searched: list[str] = []
    averaged: list[str] = []
    for key, override in {each.get_key_element(): each for each in parser.parse_overrides(list(given))}.items():
        if override.is_interval_sweep() and _CONDITIONS.match(key):
            raise GraphwardError(f"A search for {key} would find its easiest value. List values to average over.")
        varies = override.is_interval_sweep() or len(parse_axes([str(override.input_line)], parser)[key]) > 1
        (searched if varies and not _CONDITIONS.match(key) else averaged).append(str(override.input_line))

    trials = _Trials(context, task, master, parse_axes(averaged, parser), Composer(context.config_loader, master))
    sweeper = OptunaSweeper(**options)
    sweeper.setup(hydra_context=context, task_function=task, config=master)
    sweeper.sweeper.launcher = trials  # type: ignore[assignment]
    stopped = ""
    try:
        with shared_work(master):
            sweeper.sweep(searched)
    except GraphwardError:
        raise
    except ValueError as error:  # as when every trial failed, and Optuna has no best one to name
        stopped = f" The search stopped: {error}"
    if trials.failed or stopped:
        lines = describe_failures(trials.failures.values())
        sys.exit("\n".join([*lines, f"Error: {trials.failed:,} trial(s) failed.{stopped}"]))


@dataclass
class _Trials:
    """Stands where the sweeper expects a launcher, and hands each trial's cells to the real one."""

    context: HydraContext
    task: TaskFunction
    master: DictConfig
    averaged: Axes
    composer: Composer
    failed: int = 0
    failures: dict[tuple[Path, str], tuple[str, str, Path]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._is_finished = finished_check()

    def launch(self, trials: Sequence[Sequence[str]], initial_job_idx: int) -> list[JobReturn]:
        chosen = [dict(argument.split("=", 1) for argument in trial) for trial in trials]
        grids = [self._cells(each) for each in chosen]
        cells = {cell.key: cell for grid in grids for cell in grid}.values()
        for cell in cells:
            check_logger(cell.job.config)
        pending = [cell for cell in cells if not self._is_finished(cell.job)]
        before = {cell.key: Store(cell.job).latest()[0] for cell in pending}
        if pending:
            launch([cell.arguments for cell in pending], 1, FailureAsNone(self.task), self.context, self.master)
        return [self._outcome([self._score(cell, before) for cell in grid]) for grid in grids]

    def _cells(self, chosen: Overrides) -> list[Cell]:
        # Where a trial chooses the model or the defense, it may choose one that lacks a setting.
        keys = [*chosen, *self.averaged]
        optional = [key for key in keys if key.partition(".")[0] in chosen]
        return self.composer.cells(narrow([chosen], self.averaged), keys, optional)

    def _score(self, cell: Cell, before: dict[Any, Any]) -> float | None:
        store = Store(cell.job)
        record, folder = store.latest() if cell.key in before else (store.good(), cell.job.folder)
        if record is None or record == before.get(cell.key):
            self.failures[cell.key] = (cell.job.folder.name, "The job left no record.", folder)
        elif record["status"] != "ok":
            self.failures[cell.key] = (cell.job.folder.name, record["error"], folder)
        else:
            return validation_score(record)
        return None

    def _outcome(self, scores: list[float | None]) -> JobReturn:
        """A mean over only the cells that finished would favour the settings that fail on the hard ones."""
        outcome, known = JobReturn(), [score for score in scores if score is not None]
        if len(known) == len(scores):
            outcome.status, outcome.return_value = JobStatus.COMPLETED, fmean(known)
        else:
            self.failed += 1
            outcome.status, outcome.return_value = JobStatus.COMPLETED, "no result"  # which fails the trial
        return outcome
