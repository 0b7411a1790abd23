"""Digests of data, settings and code, from which cache keys are made."""

import ast
import hashlib
import inspect
import json
import sys
from collections.abc import Mapping
from functools import cache, partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import numpy as np

# Their classes go by name: reading all that they import would take longer than most runs.
_LIBRARIES = {"torch", "torch_geometric", "pytorch_lightning"}


def digest(*parts: Any) -> str:
    """A hex digest of JSON values, NumPy arrays and tensors, nested in any way."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=describe).encode()).hexdigest()[:32]


def describe(value: Any) -> Any:
    """An array as JSON values, which have the same digest as the array."""
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if value.is_sparse or value.is_sparse_csr:
            value = value.to_sparse_coo().coalesce()
            return [list(value.shape), value.indices(), value.values()]
        value = value.numpy()
    array = np.ascontiguousarray(value)
    if array.dtype.hasobject:
        raise TypeError(f"cannot take a digest of {type(value).__name__}")
    return [array.dtype.str, array.shape, hashlib.sha256(array.data).hexdigest()]


def code_digest(method: Any) -> str:
    """A digest of the file that defines a class or function, and of all it imports from its package or ours."""
    return digest([_module_digest(name) for name in _modules_behind(method)])


def _modules_behind(method: Any) -> list[str]:
    """A class's own, and those of its bases in Graphward, which an outside class may import only by a package."""
    bases = [base.__module__ for base in getattr(method, "__mro__", ())[1:]]
    return [method.__module__, *(name for name in bases if name.startswith("graphward."))]


def identity(value: Any) -> Any:
    """What `digest` takes, for a method or its settings: the class, attributes and code, and a model's weights."""
    if isinstance(value, str | int | float | None | np.ndarray) or hasattr(value, "detach"):
        return value
    if isinstance(value, Mapping):
        return {str(key): identity(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [identity(each) for each in value]
    if isinstance(value, partial):
        return identity([value.func, value.args, value.keywords])
    if inspect.isclass(value):
        return value.__module__, value.__qualname__, code_digest(value)
    if inspect.isfunction(value):
        # Two lambdas of one file differ in their place, and two closures in what they hold.
        held = [repr(cell.cell_contents) for cell in value.__closure__ or ()]
        return value.__qualname__, value.__code__.co_firstlineno, held, code_digest(value)
    if hasattr(value, "named_modules"):
        settings = [
            {key: each for key, each in vars(layer).items() if key[0] != "_" and _is_setting(each)}
            for layer in value.modules()
        ]
        return identity([type(value), repr(value), settings, value.state_dict()])
    return identity([type(value), vars(value)]) if hasattr(value, "__dict__") else repr(value)


def _is_setting(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_setting, value))
    return isinstance(value, str | int | float) or inspect.isfunction(value) or inspect.isbuiltin(value)


def is_built_in(code: Any) -> bool:
    """Whether a class or function, perhaps with settings bound, is Graphward's. Its digest then covers it all."""
    return getattr(code, "func", code).__module__.startswith("graphward.")


@cache
def _module_digest(start: str) -> str:
    packages = {"graphward", start.partition(".")[0]} - _LIBRARIES
    sources: dict[str, str] = {}
    pending = [start]
    while pending:
        name = pending.pop()
        if name not in sources and name.partition(".")[0] in packages and (path := _source_file(name)):
            sources[name], imported = _read_module(name, path)
            pending += imported
    return digest(sources)


def _source_file(name: str) -> str | None:
    """Find a module's file without importing it."""
    path = getattr(sys.modules.get(name), "__file__", None)
    parent, _, _ = name.rpartition(".")
    if path is None and (folders := getattr(sys.modules.get(parent), "__path__", None)):
        path = getattr(PathFinder.find_spec(name, folders), "origin", None)
    return path if path and path.endswith(".py") else None


@cache
def _read_module(name: str, path: str) -> tuple[str, list[str]]:
    source = Path(path).read_bytes()
    home = name.split(".") if path.endswith("__init__.py") else name.split(".")[:-1]
    imported = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = home[: len(home) - node.level + 1] if node.level else []
            module = ".".join(base + ([node.module] if node.module else []))
            imported += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return hashlib.sha256(source).hexdigest(), imported
