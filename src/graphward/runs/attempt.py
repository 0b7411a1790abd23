"""Running one cell, and filing what came of it."""

import logging
import traceback
from dataclasses import dataclass, replace
from pathlib import Path

from graphward.runs.job import Job
from graphward.runs.record import Record, new_record
from graphward.runs.run import run
from graphward.runs.stamp import is_current, stamp, with_sources
from graphward.runs.store import Store
from graphward.runs.tracking import check_logger, track
from graphward.support.errors import GraphwardError
from graphward.support.files import disk_full

# Not under "graphward", whose messages reach the terminal: a traceback goes to the job's log file alone.
_job_log = logging.getLogger("job")


@dataclass(frozen=True)
class Attempt:
    record: Record
    folder: Path
    error: Exception | None = None


def attempt(job: Job, group: str, resume: bool) -> Attempt:
    """With `resume`, a finished cell is not run again. A kill or an exit leaves no record."""
    check_logger(job.config)
    store = Store(job)
    outcome, error = None, None
    with store.workspace() as scratch:
        try:
            current = stamp(job)
            # Asked under the lock, since a job from a sweep that was killed may have been at work on this cell.
            if resume and (record := store.good()) and is_current(record, job, current):
                return Attempt(record, job.folder)
            outcome = run(replace(job, folder=scratch))
            record = new_record(job, "ok", **outcome.sections, stamp=with_sources(current, job))
            folder = store.save(record, scratch)
        except Exception as caught:
            _job_log.exception("The job failed.")
            error, record = caught, failure_record(job, caught)
            folder = store.save(record)
    track(record, folder, group, outcome)
    return Attempt(record, folder, error)


def failure_record(job: Job, error: Exception) -> Record:
    message = str(error) if isinstance(error, GraphwardError) else f"{type(error).__name__}: {error}"
    return new_record(
        job, "failed", error=disk_full(error) or message, traceback="".join(traceback.format_exception(error))
    )
