"""What a cell's result depends on besides its settings: the code of its methods, and the user's files."""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from graphward.graph.content import content_digest
from graphward.runs.cell import Settings, cell_settings, flatten, is_path
from graphward.runs.components import Loader
from graphward.runs.job import Job
from graphward.runs.record import Record
from graphward.runs.registry import configured
from graphward.runs.run import run
from graphward.support import outside
from graphward.support.fingerprint import code_digest, digest

Stamp = dict[str, Any]

_READ_TOGETHER = {"edges", "edge", "nodes", "node"}


def stamp(job: Job) -> Stamp:
    """The digests that are known before the job runs. Taking them starts the watch on the user's own code."""
    settings = flatten(cell_settings(job.methods, job.config))
    targets = _targets(settings)
    methods = {key: _method(key, target, job.script_folders) for key, target in targets.items()}
    # The user's own method may take a path under any name, and hand it to code that Python does not see.
    own = tuple(f"{key}." for key, target in targets.items() if outside.is_outside(target))
    files = {
        key: [(file.name, outside.content_of(file)) for file in _files_read(Path(str(path)).expanduser())]
        for key, path in settings.items()
        if path and (is_path(key) or (key.startswith(own) and _is_file(path)))
    }
    made = {"code": digest([code_digest(each) for each in (run, *methods.values())]), "files": digest(files)}
    if "attack." in own:
        # An adaptive attack's flips differ for each victim, so only its code tells a report that it was edited.
        made["attack"] = digest(outside.content_of(Path(inspect.getfile(methods["attack"]))))
    return made


def with_sources(before: Stamp, job: Job) -> Stamp:
    """Once the job has run, it is known which files the user's own code imported and opened."""
    return before | {"sources": outside.sources()} if _outside_groups(job) else before


def graph_digest(job: Job) -> str | None:
    """None if the graph does not load, which the job will tell."""
    try:
        return content_digest(Loader(job)())
    except Exception:
        return None


def is_current(record: Record, job: Job, now: Stamp, graph_of: Callable[[Job], str | None] = graph_digest) -> bool:
    """Whether the job would meet the code and data that this good record of its settings was made from."""
    made = dict(record.get("stamp", {}))
    if not outside.unchanged(made.pop("sources", {})) or made != now:
        return False
    # The user's graph may come from anywhere, so it is loaded.
    is_users = job.methods["dataset"] == "file" or not _outside_groups(job).isdisjoint({"dataset", "split"})
    return not is_users or graph_of(job) == record["graph"]["digest"]


def _targets(settings: Settings) -> dict[str, str]:
    found = {}
    for key, value in sorted(settings.items()):
        if key.endswith("._target_"):
            found[key.removesuffix("._target_")] = value
        elif isinstance(value, list):  # as of a trainer's callbacks
            found |= _targets(flatten({str(index): each for index, each in enumerate(value)}, f"{key}."))
    return found


def _outside_groups(job: Job) -> set[str]:
    targets = _targets(flatten(cell_settings(job.methods, job.config)))
    return {key.partition(".")[0] for key, target in targets.items() if outside.is_outside(target)}


@cache
def _method(key: str, target: str, script_folders: tuple[str, ...]) -> Any:
    return configured(key, {"_target_": target}, script_folders).func


def _is_file(value: Any) -> bool:
    return isinstance(value, str) and outside.content_of(Path(value)) is not None


def _files_read(path: Path) -> list[Path]:
    """A reader that is given edges.csv opens nodes.csv too, and likewise x.content beside x.cites."""
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if not path.is_file():
        return []  # the method that reads it will say so
    stems = _READ_TOGETHER if _stem(path) in _READ_TOGETHER else {_stem(path)}
    return sorted(file for file in path.parent.iterdir() if _stem(file) in stems and file.is_file())


def _stem(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).stem
