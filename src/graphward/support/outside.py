"""The files behind code from outside Graphward: whatever Python ran or opened for it, by content.

They are noted through Python's audit events as they are used, so it does not matter how a module was imported.
"""

import hashlib
import json
import os
import site
import sys
import sysconfig
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from graphward.support.folders import PACKAGE

Sources = Mapping[str, str | None]  # each file's path, with a digest of its content or None if it is absent

_LIBRARIES = {"torch", "torch_geometric", "pytorch_lightning", "lightning_fabric", "deeprobust", "numpy", "scipy"}
_SITES = (*site.getsitepackages(), site.getusersitepackages())
_SYSTEM = (*_SITES, sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"), PACKAGE, "/proc", "/sys", "/dev")
_NOT_THE_USERS = tuple(f"{folder}{os.sep}" for folder in _SYSTEM)
# What these open is bookkeeping, whoever called them.
_BOOKKEEPING = tuple(f"{PACKAGE / layer}{os.sep}" for layer in ("cli", "runs", "support"))
_EVENTS = frozenset({"exec", "import", "open", "os.listdir", "os.scandir", "tempfile.mkstemp", "tempfile.mkdtemp"})

_seen: dict[str, str | None] = {}
_plug_ins: set[str] = set()  # where they would lie among the installed libraries
_temporary: set[str] = set()  # PyG and PyTorch generate modules


def is_outside(module: str) -> bool:
    """Whether a module, or a dotted name in one, is neither Graphward's nor of a library that it is built on."""
    package = module.partition(".")[0]
    return package != "graphward" and package not in _LIBRARIES and package not in sys.stdlib_module_names


def watch(module: str) -> None:
    """Call this before importing a module that may be the user's."""
    if is_outside(module):
        package = module.partition(".")[0]
        _plug_ins.update(f"{folder}{os.sep}{package}{end}" for folder in _SITES for end in (os.sep, ".py"))
        _listen()


@cache
def _listen() -> None:
    sys.addaudithook(_note)
    # A package that was not installed from an index is the user's too. RECORD holds the digests of its files.
    for origin in (file for folder in _SITES for file in Path(folder).glob("*.dist-info/direct_url.json")):
        if not json.loads(origin.read_bytes()).get("dir_info", {}).get("editable"):
            _seen[str(origin.with_name("RECORD"))] = content_of(origin.with_name("RECORD"))


def sources() -> dict[str, str | None]:
    """All that this process has seen, each as it was when first used. Paths in the working folder are relative."""
    return {path.removeprefix(f"{Path.cwd()}{os.sep}"): content for path, content in sorted(_seen.items())}


def adopt(others: Sources) -> None:
    """Whoever uses another job's work depends on its files too."""
    for path, content in others.items():
        _seen.setdefault(str(Path(path).absolute()), content)


def unchanged(earlier: Sources) -> bool:
    return all(content_of(Path(path)) == content for path, content in earlier.items())


def content_of(file: Path) -> str | None:
    """For FOLDER/*, of the names in that folder, less those that running Graphward puts there."""
    try:
        if file.name == "*":
            names = (each.name for each in file.parent.iterdir() if each.name not in ("outputs", "__pycache__"))
            return hashlib.sha256(repr(sorted(name for name in names if name[0] != ".")).encode()).hexdigest()
        status = file.stat()
        return _hash_once(file.absolute(), status.st_size, status.st_ctime_ns) if file.is_file() else None
    except (OSError, ValueError):
        return None


@cache
def _hash_once(file: Path, *_version: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS:
        return
    subject = arguments[1 if event == "import" else 0]  # an import names a file only if that is compiled code
    subject = getattr(subject, "co_filename", subject)
    if event.startswith("os.") and not isinstance(subject, int):
        if "importlib" in (caller := sys._getframe(1)).f_code.co_filename or not _asked_by_user(caller):
            return
        subject = Path(os.fsdecode(subject or "."), "*")
    if not isinstance(subject, str | bytes | os.PathLike) or (name := os.fsdecode(subject)).startswith("<"):
        return
    path = os.path.abspath(name)  # noqa: PTH100  (resolving links would miss one that is pointed elsewhere)
    if event.startswith("tempfile"):
        _temporary.add(path)
    elif path not in _seen and _is_the_users(path):
        is_input = event != "open" or (
            not arguments[2] & (os.O_WRONLY | os.O_CREAT) and _asked_by_user(sys._getframe(1))
        )
        if is_input and _temporary.isdisjoint(map(str, (path, *Path(path).parents))):
            _seen[path] = content_of(Path(path))


def _is_the_users(path: str) -> bool:
    is_installed = path.startswith(_NOT_THE_USERS) or "site-packages" in path
    return (not is_installed or path.startswith(tuple(_plug_ins))) and "__pycache__" not in path


def _asked_by_user(frame: FrameType | None) -> bool:
    while frame is not None and not (file := frame.f_code.co_filename).startswith(_BOOKKEEPING):
        if not file.startswith("<") and _is_the_users(file):
            return True
        frame = frame.f_back
    return False
