"""Attack, defend and honestly evaluate graph neural networks."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphward.support.errors import GraphwardError

if TYPE_CHECKING:
    from graphward.datasets import load

__all__ = ["GraphwardError", "load"]

# Importing PyG sets this off, and nothing that a user does can prevent it.
warnings.filterwarnings("ignore", message="`torch.jit.script` is deprecated", category=FutureWarning)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that --help and tab completion do not wait for torch.
    if name == "load":
        return import_module("graphward.datasets").load
    if name in ("attacks", "datasets", "defenses", "models", "training"):
        return import_module(f"graphward.{name}")
    raise AttributeError(f"module 'graphward' has no attribute {name!r}")
