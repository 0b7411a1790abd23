"""Refuse work that cannot fit, before it allocates anything."""

import psutil

from graphward.support.errors import GraphwardError


def require_memory(size: float, what: str, instead: str) -> None:
    """Raise if `size` bytes exceed the machine's memory. `instead` names a method that would fit."""
    total = psutil.virtual_memory().total
    if size > total:
        raise GraphwardError(
            f"{what} needs about {size / 1e9:,.1f} GB and this machine has {total / 1e9:.1f}. {instead}"
        )
