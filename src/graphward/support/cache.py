"""A store of computed arrays, keyed by content: pickle-free, atomic, and locked per key."""

import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from graphward.support.errors import GraphwardError
from graphward.support.files import atomic_write
from graphward.support.fingerprint import digest

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Entry:
    """One key's file. Without a path it holds nothing."""

    path: Path | None = None

    def read(self) -> Arrays | None:
        if self.path is None:
            return None
        try:
            with np.load(self.path) as archive:
                return dict(archive)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None  # absent or damaged: computed again either way

    def write(self, arrays: Mapping[str, Any]) -> None:
        if self.path is not None:
            with atomic_write(self.path) as file:
                np.savez(file, **arrays)


@dataclass(frozen=True)
class Cache:
    """Without a folder, nothing is kept and no key is hashed."""

    folder: Path | None = None

    @contextmanager
    def entry(self, kind: str, key: Any) -> Iterator[Entry]:
        """Hold the lock on a key, so that jobs that start together do its work once."""
        if self.folder is None:
            yield Entry()
            return
        path = self.folder / kind / f"{digest(key)}.npz"
        lock = FileLock(path.with_suffix(".lock"))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except OSError as error:
            raise GraphwardError(f"Cannot write to {self.folder} ({error.strerror}). Set paths.cache.") from error
        try:
            yield Entry(path)
        finally:
            lock.release()

    def fetch(self, kind: str, key: Any, compute: Callable[[], Arrays]) -> Arrays:
        with self.entry(kind, key) as entry:
            if (arrays := entry.read()) is None:
                entry.write(arrays := compute())
            return arrays


NO_CACHE = Cache()
