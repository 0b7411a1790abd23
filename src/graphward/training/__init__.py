"""Training and running one model, without a defense. `graphward.Classifier` does both for you."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphward.training.inference import accuracy, predict
from graphward.training.recipe import Recipe

__all__ = ["Recipe", "accuracy", "fit", "predict"]

if TYPE_CHECKING:
    from graphward.training.fitting import fit
else:

    def __getattr__(name: str) -> Any:
        # Lightning takes a second or more to import, and purifying a graph does not need it.
        if name == "fit":
            return import_module("graphward.training.fitting").fit
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
