"""Writing that never leaves half a file, and reading that names the file when it fails."""

import errno
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from graphward.support.errors import GraphwardError
from graphward.support.folders import PathLike


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that takes the name `path` only once it is complete."""
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if disk_full(error):
            error.filename = str(path)  # a failed write names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path, *outdated: str) -> Iterator[Path]:
    """A folder to write in. Its files then move to `folder` together, and the `outdated` ones go."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as scratch, ExitStack() as undo:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            old.mkdir()
            yield new
            names = sorted(path.name for path in new.iterdir())
            moves = [(folder / name, old / name) for name in {*names, *outdated} if (folder / name).is_file()]
            for origin, destination in moves + [(new / name, folder / name) for name in names]:
                origin.replace(destination)
                undo.callback(destination.replace, origin)
            undo.pop_all()
    except OSError as error:
        raise GraphwardError(f"Cannot write to {folder} ({error.strerror}). Nothing there has changed.") from error


def disk_full(error: BaseException) -> str | None:
    """If a full disk or a used-up quota is the cause of this error, a message that says so."""
    if not (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return None
    place = f" that holds {error.filename}" if error.filename else ""
    state = "is full" if error.errno == errno.ENOSPC else "is full to your quota"
    return f"The disk{place} {state}. Free some space, or put the outputs, paths.cache or TMPDIR on another."


def require_known_format(version: Any, newest: int, source: PathLike) -> None:
    if int(version) > newest:
        raise GraphwardError(f"{source} was written by a later Graphward. Upgrade to read it.")


@contextmanager
def reading(path: PathLike, expected: str, way_out: str = "") -> Iterator[None]:
    """Turn whatever a library raises on a missing or damaged file into one line that names the file."""
    if not Path(path).exists():
        raise GraphwardError(f"{path} does not exist. {way_out}".strip())
    try:
        yield
    except (GraphwardError, MemoryError):
        raise
    except Exception as error:
        if disk_full(error):
            raise
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise GraphwardError(f"{path} is damaged or is not {expected} ({cause}). {way_out}".strip()) from error
