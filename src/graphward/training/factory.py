"""Building a model from its factory, and what training makes of it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import nn

from graphward.support.errors import GraphwardError
from graphward.training.best_epoch import Epoch

ModelFactory = Callable[..., nn.Module]

_USUAL_NAMES = (
    ("in_channels", "num_features", "num_node_features", "in_features", "in_feats", "nfeat", "input_dim", "in_dim"),
    ("out_channels", "num_classes", "n_classes", "out_features", "out_feats", "nclass", "output_dim", "out_dim"),
)


@dataclass(frozen=True)
class Fit:
    """What `fit` returns.

    Args:
        model: The trained module, with the weights of its best validation epoch.
        history: The training loss and the validation results of each epoch.
        best_epoch: The position of that best epoch in `history`.
    """

    model: nn.Module
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = -1


def build(make_model: ModelFactory, in_channels: int, out_channels: int) -> nn.Module:
    """The widths go to the arguments with a usual name for them, or else to the only two that lack a value."""
    parameters, given = inspect.signature(make_model).parameters, getattr(make_model, "keywords", {})
    names = [next((name for name in usual if name in parameters), None) for usual in _USUAL_NAMES]
    unset = [
        name for name, each in parameters.items() if each.default is each.empty and each.kind is not each.VAR_POSITIONAL
    ]
    if None in names and any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        names = [name or usual[0] for name, usual in zip(names, _USUAL_NAMES, strict=True)]
    elif None in names and len(unset) == len(names):
        names = list(unset)
    sizes = zip(names, (in_channels, out_channels), strict=True)
    widths = {name: size for name, size in sizes if name is not None and name not in given}
    try:
        model = make_model(**widths)
    except TypeError as error:
        raise GraphwardError(
            f"Cannot build the model from in_channels, out_channels and its config: {error}"
        ) from error
    if not isinstance(model, nn.Module):
        raise GraphwardError(f"A model's factory must return a torch.nn.Module, not a {type(model).__name__}.")
    return model
