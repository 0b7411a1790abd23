"""Digests of data, settings and code, from which cache keys are made."""

import ast
import hashlib
import inspect
import json
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from graphward.support.folders import PACKAGE
from graphward.support.outside import is_outside

# Stands in a key for code that is not Graphward's, which no digest of one file could cover.
_OUTSIDE = "<outside code>"


def digest(*parts: Any) -> str:
    """A hex digest of JSON values, NumPy arrays and tensors, nested in any way."""
    return _hashed(_as_text(parts))


def key_digest(key: Any) -> tuple[str, bool]:
    """Its digest, and whether any code in it is from outside Graphward."""
    text = _as_text((key,))
    return _hashed(text), _OUTSIDE in text


def _as_text(parts: Any) -> str:
    return json.dumps(parts, sort_keys=True, default=describe)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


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
    """For Graphward's class or function, a digest of its file and all of Graphward that this imports.

    A library's goes by its name. Any other is marked as outside code, which may call all of Graphward.
    """
    module = method.__module__ or ""
    if is_outside(module):
        return f"{_OUTSIDE} {module} {_package_digest()}"
    return _module_digest(module) if _source_file(module) else module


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
        kinds = list(dict.fromkeys(map(type, value.modules())))
        return identity([kinds, repr(value), settings, value.state_dict()])
    return identity([type(value), vars(value)]) if hasattr(value, "__dict__") else repr(value)


def _is_setting(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_setting, value))
    return isinstance(value, str | int | float) or inspect.isfunction(value) or inspect.isbuiltin(value)


def is_built_in(code: Any) -> bool:
    """Whether a class or function, perhaps with settings bound, is Graphward's. Its digest then covers it all."""
    return getattr(code, "func", code).__module__.startswith("graphward.")


@cache
def _package_digest() -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(PACKAGE.rglob("*.py"))])


@cache
def _module_digest(start: str) -> str:
    sources: dict[str, str] = {}
    pending = [start]
    while pending:
        if (name := pending.pop()) not in sources and (file := _source_file(name)):
            sources[name], imported = _read_module(file)
            pending += imported
    return digest(sources)


@cache
def _source_file(module: str) -> Path | None:
    package, *parts = module.split(".")
    files = (PACKAGE.joinpath(*parts, "__init__.py"), PACKAGE / f"{'/'.join(parts)}.py")
    return next(filter(Path.is_file, files), None) if package == "graphward" else None


@cache
def _read_module(file: Path) -> tuple[str, list[str]]:
    source, imported = file.read_bytes(), []
    home = ["graphward", *file.parent.relative_to(PACKAGE).parts]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = home[: len(home) - node.level + 1] if node.level else []
            module = ".".join(base + ([node.module] if node.module else []))
            imported += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return hashlib.sha256(source).hexdigest(), imported
