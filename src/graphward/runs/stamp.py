"""What a cell's result depends on besides its settings: the code of its methods, and the user's files."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from graphward.runs.cell import cell_settings, flatten
from graphward.runs.job import Job
from graphward.runs.registry import configured
from graphward.runs.run import run
from graphward.support.fingerprint import code_digest, digest

_READ_TOGETHER = {"edges", "nodes"}


def stamp(job: Job) -> dict[str, str]:
    """A finished cell is run again once either digest changes."""
    settings = flatten(cell_settings(job.methods, job.config))
    methods = [
        _method(key.removesuffix("._target_"), target, job.script_folders)
        for key, target in sorted(settings.items())
        if key.endswith("._target_")
    ]
    files = {
        key: [_content(file) for file in _files_read(Path(str(path)).expanduser())]
        for key, path in settings.items()
        if key.endswith((".path", "_path", "checkpoint")) and path
    }
    return {"code": digest([code_digest(each) for each in (run, *methods)]), "files": digest(files)}


@cache
def _method(key: str, target: str, script_folders: tuple[str, ...]) -> Any:
    return configured(key, {"_target_": target}, script_folders).func


def _files_read(path: Path) -> list[Path]:
    """A reader that is given edges.csv opens nodes.csv too, and likewise x.content beside x.cites."""
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if not path.is_file():
        return []  # the method that reads it will say so
    stems = _READ_TOGETHER if path.stem.lower() in _READ_TOGETHER else {path.stem.lower()}
    return sorted(file for file in path.parent.iterdir() if file.stem.lower() in stems and file.is_file())


def _content(file: Path) -> tuple[str, str]:
    status = file.stat()
    return file.name, _hash_once(file.resolve(), status.st_size, status.st_ctime_ns)


@cache
def _hash_once(file: Path, *_version: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
