"""Building a model from its factory, and what training makes of it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import nn

from graphward.support.errors import GraphwardError
from graphward.training.best_epoch import Epoch

ModelFactory = Callable[..., nn.Module]


@dataclass(frozen=True)
class Fit:
    model: nn.Module
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = -1


def build(make_model: ModelFactory, in_channels: int, out_channels: int) -> nn.Module:
    """The two widths go by those names, or else to the first two arguments that still lack a value."""
    parameters = inspect.signature(make_model).parameters
    widths = {"in_channels": in_channels, "out_channels": out_channels}
    if not any(each.kind is each.VAR_KEYWORD or each.name in widths for each in parameters.values()):
        unset = [name for name, each in parameters.items() if each.default is each.empty]
        widths = dict(zip(unset, widths.values(), strict=True)) if len(unset) == len(widths) else {}
    try:
        model = make_model(**widths)
    except TypeError as error:
        raise GraphwardError(
            f"Cannot build the model from in_channels, out_channels and its config: {error}"
        ) from error
    if not isinstance(model, nn.Module):
        raise GraphwardError(f"A model's factory must return a torch.nn.Module, not a {type(model).__name__}.")
    return model
