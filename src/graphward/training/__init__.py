"""Training with Lightning, and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphward.training.inference import accuracy, predict
from graphward.training.recipe import Recipe

if TYPE_CHECKING:
    from graphward.training.fitting import fit

__all__ = ["Recipe", "accuracy", "fit", "predict"]


def __getattr__(name: str) -> Any:
    # Lightning takes a second or more to import, and purifying a graph does not need it.
    if name == "fit":
        return import_module("graphward.training.fitting").fit
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
