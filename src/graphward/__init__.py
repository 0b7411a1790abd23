"""Attack, defend and honestly evaluate graph neural networks."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphward.support.errors import GraphwardError

if TYPE_CHECKING:
    from graphward.classifiers import Classifier
    from graphward.datasets import load
    from graphward.evaluation import audit, evaluate
    from graphward.threats import Budget, Goal, Threat

__all__ = ["Budget", "Classifier", "Goal", "GraphwardError", "Threat", "audit", "evaluate", "load"]

# Importing PyG sets this off, and nothing that a user does can prevent it.
warnings.filterwarnings("ignore", message="`torch.jit.script` is deprecated", category=FutureWarning)

_HOMES = {
    "Budget": "threats",
    "Classifier": "classifiers",
    "Goal": "threats",
    "Threat": "threats",
    "audit": "evaluation",
    "evaluate": "evaluation",
    "load": "datasets",
}
_PACKAGES = ("attacks", "classifiers", "datasets", "defenses", "evaluation", "models", "threats", "training")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that --help and tab completion do not wait for torch.
    if name in _HOMES:
        return getattr(import_module(f"graphward.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"graphward.{name}")
    raise AttributeError(f"module 'graphward' has no attribute {name!r}")
