"""A job's output folder, in which a new result never costs an old one.

result.json          the latest good run, or a failure if there is none
kept/ID/             a run with other settings, which reports still read
kept/ID-failed/      a failure that would have replaced a good run
superseded/          records of the same settings from other code or files, which reports do not read
"""

import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphward.runs.cell import cell_id
from graphward.runs.job import Job
from graphward.runs.record import FILE_NAME, Record, read_record, same_code_and_files, write_record
from graphward.support.fingerprint import digest
from graphward.support.locks import locked

log = logging.getLogger("graphward")


class Store:
    def __init__(self, job: Job) -> None:
        self.folder = job.folder
        self.id = cell_id(job.methods, job.config)
        self._failure = self.folder / "kept" / f"{self.id}-failed"

    def good(self) -> Record | None:
        """The good record of these very settings."""
        records = map(self._own, (self.folder, self.folder / "kept" / self.id))
        return next((record for record in records if record and record["status"] == "ok"), None)

    def latest(self) -> tuple[Record | None, Path]:
        """The record of the last attempt at these settings that ended, and its folder. Cells may share a folder."""
        folders = (self._failure, self.folder, self.folder / "kept" / self.id)
        return next(((record, folder) for folder in folders if (record := self._own(folder))), (None, self.folder))

    def _own(self, folder: Path) -> Record | None:
        record = read_record(folder)
        return record if record and _id_of(record) == self.id else None

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Claim the cell, and lend an empty folder for its files. A killed job's claim ends with it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        scratch = self.folder / f".running-{self.id}-{uuid.uuid4().hex[:8]}"
        with locked(self.folder / f".{self.id}.lock"):
            for leftover in self.folder.glob(f".running-{self.id}*"):
                shutil.rmtree(leftover, ignore_errors=True)
            scratch.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def save(self, record: Record, scratch: Path | None = None) -> Path:
        """File the record, with whatever the run wrote to `scratch`. Returns the folder that holds them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder / ".lock"):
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
        if previous["status"] == "ok" and not same_code_and_files(previous, record):
            write_record(previous, self.folder / "superseded", f"{self.id}-{digest(previous.get('stamp'))[:8]}.json")


def _id_of(record: Record) -> str:
    return cell_id(record["methods"], record["config"])
