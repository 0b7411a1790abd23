"""Attack, defend and honestly evaluate graph neural networks."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphward.support.errors import GraphwardError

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

# The names are imported on first use, so that --help and tab completion do not wait for torch. Type checkers see
# plain imports and no __getattr__, which would make them accept any misspelt name.
if TYPE_CHECKING:
    from graphward import attacks as attacks
    from graphward import classifiers as classifiers
    from graphward import datasets as datasets
    from graphward import defenses as defenses
    from graphward import evaluation as evaluation
    from graphward import models as models
    from graphward import threats as threats
    from graphward import training as training
    from graphward.classifiers import Classifier
    from graphward.datasets import load
    from graphward.evaluation import audit, evaluate
    from graphward.threats import Budget, Goal, Threat
else:

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(import_module(f"graphward.{_HOMES[name]}"), name)
        if name in _PACKAGES:
            return import_module(f"graphward.{name}")
        raise AttributeError(f"module 'graphward' has no attribute {name!r}")


def __dir__() -> list[str]:
    """What a notebook offers for completion."""
    return [*__all__, *_PACKAGES]
