"""A store of computed arrays, keyed by content: pickle-free, atomic, and locked per key."""

import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphward.support import outside
from graphward.support.errors import GraphwardError
from graphward.support.files import atomic_write
from graphward.support.fingerprint import key_digest
from graphward.support.locks import locked

Arrays = dict[str, np.ndarray]

# Work that involves the user's own code is not kept. The jobs of one sweep share it in the folder that this names.
SWEEP_FOLDER = "GRAPHWARD_SWEEP_CACHE"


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


class _OutsideEntry(Entry):
    """Holds only while the user's files are as they were, since they may be edited in the middle of a sweep."""

    def read(self) -> Arrays | None:
        if (arrays := super().read()) is None:
            return None
        if not outside.unchanged(sources := json.loads(arrays.pop("_sources").item())):
            return None
        outside.adopt(sources)
        return arrays

    def write(self, arrays: Mapping[str, Any]) -> None:
        super().write({**arrays, "_sources": json.dumps(outside.sources())})


@dataclass(frozen=True)
class Cache:
    """Without a folder, nothing is kept and no key is hashed."""

    folder: Path | None = None

    @contextmanager
    def entry(self, kind: str, key: Any) -> Iterator[Entry]:
        """Hold the lock on a key, so that jobs that start together do its work once."""
        entry = self._locate(kind, key)
        with ExitStack() as held:
            if entry.path is not None:
                folder = entry.path.parent
                try:
                    folder.mkdir(parents=True, exist_ok=True)
                    held.enter_context(locked(entry.path.with_suffix(".lock")))
                except OSError as error:
                    raise GraphwardError(f"Cannot write to {folder} ({error.strerror}). Set paths.cache.") from error
            yield entry

    def _locate(self, kind: str, key: Any) -> Entry:
        if self.folder is None:
            return Entry()
        name, is_outside = key_digest(key)
        if not is_outside:
            return Entry(self.folder / kind / f"{name}.npz")
        shared = os.environ.get(SWEEP_FOLDER)
        return _OutsideEntry(Path(shared, kind, f"{name}.npz")) if shared else Entry()

    def fetch(self, kind: str, key: Any, compute: Callable[[], Arrays]) -> Arrays:
        with self.entry(kind, key) as entry:
            if (arrays := entry.read()) is None:
                entry.write(arrays := compute())
            return arrays


NO_CACHE = Cache()
