"""Lets a package offer the classes in its files without a list of them to keep up."""

import re
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


def export_lazily(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A `__getattr__` and `__dir__` for the public classes of a package. Only the file asked for is imported."""

    @cache
    def homes() -> dict[str, str]:
        files = sorted(Path(sys.modules[package].__path__[0]).glob("*.py"))
        pattern = re.compile(r"^class ([A-Z]\w*)", re.MULTILINE)
        return {name: file.stem for file in files for name in pattern.findall(file.read_text(encoding="utf-8"))}

    def attribute(name: str) -> Any:
        if name not in homes():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes()[name]}"), name)

    return attribute, lambda: sorted(homes())
