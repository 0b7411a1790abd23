"""A grid sweep: list the cells, check them, run those that are unfinished, and tell how each ended."""

import logging
import sys
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from graphward.cli.cells import Cell, Composer
from graphward.cli.grid import as_arguments, expand, narrow, parse_axes, with_references
from graphward.cli.imports import fast_imports
from graphward.cli.launching import FailureAsNone, job_memory, launch, shared_work
from graphward.runs.job import Job
from graphward.runs.record import FILE_NAME
from graphward.runs.store import Store
from graphward.runs.tracking import check_logger
from graphward.support.errors import GraphwardError, check_count, check_flag
from graphward.support.fingerprint import digest
from graphward.support.progress import progress

if TYPE_CHECKING:
    from graphward.runs.plan import Plan

log = logging.getLogger("graphward")

_MOST_LISTED = 10


@dataclass
class Sweep:
    """The settings are those of conf/hydra/sweeper/grid.yaml."""

    context: HydraContext
    task: TaskFunction
    master: DictConfig
    cells: Any
    references: Any
    params: Any
    cells_per_job: int
    max_batch_size: int | None
    check_graphs: bool
    fail_fast: bool
    dry_run: bool
    _varying: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        check_count("hydra.sweeper.cells_per_job", self.cells_per_job, 1)
        if self.max_batch_size is not None:
            check_count("hydra.sweeper.max_batch_size", self.max_batch_size, 1)
        for key in ("check_graphs", "fail_fast", "dry_run"):
            check_flag(f"hydra.sweeper.{key}", getattr(self, key))

    def run(self, arguments: list[str]) -> None:
        cells = self._list(arguments)
        pending = self._unfinished(cells)
        refused = self._refused(pending)
        # A cell that was started and never ended may be the one that takes its worker down, so it goes last.
        runnable = sorted(
            (cell for index, (cell, _) in enumerate(pending) if index not in refused),
            key=lambda cell: (cell.job.folder / "job.log").exists(),
        )
        print(
            f"{len(cells):,} cell{'s' * (len(cells) > 1)}: "
            f"{len(cells) - len(pending):,} finished earlier, {len(runnable):,} to run"
            + (f", {len(refused):,} impossible" if refused else ""),
            flush=True,
        )
        if self.dry_run:
            print(*map(self._label, runnable), sep="\n")
            sys.exit(1 if refused else 0)

        from graphward.runs.attempt import failure_record

        before = [Store(cell.job).latest()[0] for cell, _ in pending]
        for index, error in refused.items():
            Store(job := pending[index][0].job).save(failure_record(job, error))
        if runnable:
            self._launch(runnable)
        self._conclude([cell for cell, _ in pending], before, len(cells))

    def _list(self, arguments: list[str]) -> list[Cell]:
        parser = OverridesParser.create(self.context.config_loader)
        typed = parse_axes([*as_arguments(self.params or {}), *arguments], parser)
        grid = narrow(expand(self.cells or [], parser), typed)
        if not grid:
            raise GraphwardError("The preset has no cell with all of these values. Leave one out to see which it has.")
        grid += with_references(grid, expand(self.references or [], parser, alternatives=True))
        cells = Composer(self.context.config_loader, self.master).cells(grid, typed)
        keys = {key for cell in cells for key in cell.overrides}
        self._varying = {key for key in keys if len({cell.overrides.get(key) for cell in cells}) > 1}
        return cells

    def _label(self, cell: Cell) -> str:
        telling = {key: value for key, value in cell.overrides.items() if key in self._varying}
        return " ".join(as_arguments(telling)) or cell.job.folder.name

    def _unfinished(self, cells: list[Cell]) -> list[tuple[Cell, "Plan"]]:
        """A mistake in any cell's settings stops the sweep here."""
        with fast_imports():
            from graphward.runs.plan import make_plan

        is_finished, pending, mistakes = finished_check(), [], []
        for cell in progress(cells, "Checking cells"):
            try:
                check_logger(cell.job.config)
                if not is_finished(cell.job):
                    pending.append((cell, make_plan(cell.job)))
            except GraphwardError as error:
                mistakes.append((cell, error))
        if mistakes:
            raise GraphwardError("\n".join(self._by_reason(mistakes)))
        return pending

    def _refused(self, pending: list[tuple[Cell, "Plan"]]) -> dict[int, GraphwardError]:
        from graphward.runs.preflight import impossible

        jobs = [(cell.job, plan) for cell, plan in pending] if self.check_graphs else []
        refused = dict(impossible(jobs, job_memory(self.master)))
        reasons = self._by_reason((pending[index][0], error) for index, error in refused.items())
        if reasons and self.fail_fast:
            raise GraphwardError("\n".join(reasons))
        for reason in reasons:
            log.warning("Impossible: %s", reason)
        return refused

    def _by_reason(self, faults: Iterable[tuple[Cell, GraphwardError]]) -> list[str]:
        cells = defaultdict(list)
        for cell, error in faults:
            cells[str(error)].append(cell)
        return [
            f"{reason} (In {self._label(first)}{f' and {len(others):,} more' if others else ''})"
            for reason, (first, *others) in cells.items()
        ]

    def _launch(self, cells: list[Cell]) -> None:
        stop_file = Path(self.master.hydra.sweep.dir, f".stop-{uuid.uuid4().hex}").absolute()
        task = FailureAsNone(self.task, stop_file if self.fail_fast else None)
        jobs = [cell.arguments for cell in cells]
        with shared_work(self.master):
            if launch(jobs, self.cells_per_job, task, self.context, self.master, self.max_batch_size):
                stop_file.unlink(missing_ok=True)

    def _conclude(self, pending: list[Cell], before: list[Any], total: int) -> None:
        """Only the records are believed: Slurm calls a job that raised "completed"."""
        failures, unfinished = [], []
        for cell, earlier in zip(pending, before, strict=True):
            record, folder = Store(cell.job).latest()
            if record is None or record == earlier:
                unfinished.append(f"Unfinished: {self._label(cell)}")
            elif record["status"] != "ok":
                failures.append((self._label(cell), record["error"], folder))
        folder, lacking = Path(self.master.hydra.sweep.dir), len(failures) + len(unfinished)
        print(f"{total - lacking:,} of {total:,} cells are finished, in {folder}", flush=True)
        if lacking:
            again = "the command" if self.master.name is not None else f"the command with name={folder.name}"
            verdict = f"Error: {lacking:,} cell(s) have no result. Repeat {again} to try them again."
            sys.exit("\n".join([*describe_failures(failures), *unfinished[:_MOST_LISTED], verdict]))


def finished_check() -> Callable[[Job], bool]:
    """Tells whether a cell has a good record from today's code and data. It loads each of the user's graphs once."""
    with fast_imports():
        from graphward.runs.stamp import graph_digest, is_current, stamp

    graphs: dict[str, str | None] = {}

    def graph_of(job: Job) -> str | None:
        if (key := digest(job.config["dataset"], job.config["split"])) not in graphs:
            graphs[key] = graph_digest(job)
        return graphs[key]

    def is_finished(job: Job) -> bool:
        now, record = stamp(job), Store(job).good()
        return record is not None and is_current(record, job, now, graph_of)

    return is_finished


def describe_failures(failures: Iterable[tuple[str, str, Path]]) -> Iterator[str]:
    """From each failure's label, error and folder. Those with the same error are listed together."""
    places = defaultdict(list)
    for label, error, folder in failures:
        places[error.strip().partition("\n")[0]].append(f"  {label}  ({folder / FILE_NAME})")
    for error, lines in places.items():
        yield from (f"Failed: {error}", *lines[:_MOST_LISTED])
        if len(lines) > _MOST_LISTED:
            yield f"  and {len(lines) - _MOST_LISTED:,} more, which graphward-report lists"
