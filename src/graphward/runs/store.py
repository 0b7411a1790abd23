"""A job's output folder, in which a new result never costs an old one.

result.json          the latest good run, or a failure if there is none
kept/ID/             a run with other settings, which reports still read
kept/ID-failed/      a failure that would have replaced a good run
superseded/          records of the same settings from other code or files, which reports do not read
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from graphward.runs.cell import cell_id
from graphward.runs.job import Job
from graphward.runs.record import FILE_NAME, Record, read_record, write_record
from graphward.support.fingerprint import digest

log = logging.getLogger("graphward")


class Store:
    def __init__(self, job: Job) -> None:
        self.folder = job.folder
        self.id = cell_id(job.methods, job.config)
        self._failure = self.folder / "kept" / f"{self.id}-failed"

    def finished(self, stamp: dict[str, str]) -> Record | None:
        """The good record of these very settings, code and files."""
        record = read_record(self.folder)
        current = record and record["status"] == "ok" and _id_of(record) == self.id and record.get("stamp") == stamp
        return record if current else None

    def latest(self) -> tuple[Record | None, Path]:
        """The record of the last attempt that ended, and its folder."""
        folder = self._failure if (self._failure / FILE_NAME).exists() else self.folder
        return read_record(folder), folder

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Claim the cell, and lend an empty folder for its files. A killed job's claim ends with it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        scratch = self.folder / f".running-{self.id}"
        with FileLock(self.folder / f".{self.id}.lock"):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def save(self, record: Record, scratch: Path | None = None) -> Path:
        """File the record, with whatever the run wrote to `scratch`. Returns the folder that holds them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            previous = read_record(self.folder)
            if record["status"] != "ok" and previous and previous["status"] == "ok":
                write_record(record, self._failure)
                return self._failure
            if previous and _id_of(previous) != self.id:
                self._keep(previous)
            elif previous:
                self._supersede(previous, record)
            files = sorted(scratch.iterdir()) if scratch else []
            for file in files:
                file.replace(self.folder / file.name)
            record["files"] = [file.name for file in files]
            write_record(record, self.folder)
            shutil.rmtree(self._failure, ignore_errors=True)
            twin = self.folder / "kept" / self.id
            if (kept := read_record(twin)) and (record["status"] == "ok" or kept["status"] != "ok"):
                self._supersede(kept, record)
                shutil.rmtree(twin)
            return self.folder

    def _keep(self, previous: Record) -> None:
        home = self.folder / "kept" / (_id_of(previous) + ("" if previous["status"] == "ok" else "-failed"))
        home.mkdir(parents=True, exist_ok=True)
        for name in (*previous.get("files", ()), FILE_NAME):
            if (file := self.folder / Path(name).name).exists():
                file.replace(home / file.name)
        log.info("The earlier record of this name had other settings, and is now in %s.", home)

    def _supersede(self, previous: Record, record: Record) -> None:
        if previous["status"] == "ok" and previous.get("stamp") != record.get("stamp"):
            write_record(previous, self.folder / "superseded", f"{self.id}-{digest(previous.get('stamp'))[:8]}.json")


def _id_of(record: Record) -> str:
    return cell_id(record["methods"], record["config"])
