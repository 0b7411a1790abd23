"""Several repeats of a model as one wide model, whose columns share each sparse product and each call into PyTorch.

A class allows it by setting `widens = True`: its weights are `Linear`s and biases, its randomness is `Dropout`, and all
else treats each column by itself. A subclass does not inherit that.
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from graphward.graph.features import Matrix
from graphward.models.layers import Dropout, Linear


def can_widen(model: nn.Module) -> bool:
    """Dropout on the features would give each repeat its own, and leave nothing to share."""
    return bool(vars(type(model)).get("widens") and getattr(model, "has_fixed_stem", False))


def widened(models: Sequence[nn.Module], generators: Sequence[torch.Generator]) -> nn.Module:
    """Its logits are those of `models`, one after another. Their weights become views of its own."""
    wide = copy.deepcopy(models[0])
    for name, _ in models[0].named_parameters():
        own = [model.get_parameter(name) for model in models]
        joined = nn.Parameter(torch.cat([weight.data for weight in own], dim=-1))
        for weight, part in zip(own, joined.data.chunk(len(models), dim=-1), strict=True):
            weight.data = part
        owner, _, attribute = name.rpartition(".")
        setattr(wide.get_submodule(owner), attribute, joined)
    for name, layer in list(wide.named_modules()):
        if isinstance(layer, Linear):
            wide.set_submodule(name, _WideLinear(layer.weight))
        elif isinstance(layer, Dropout):
            wide.set_submodule(name, _WideDropout(layer.share, generators))
    return wide


class _WideLinear(nn.Module):
    """All repeats read the same features, and after that each reads its own columns."""

    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, h: Matrix) -> Tensor:
        width = len(self.weight)
        if not isinstance(h, Tensor) or h.shape[1] == width:
            return h @ self.weight
        blocks = self.weight.view(width, h.shape[1] // width, -1).transpose(0, 1)
        return (h.view(len(h), -1, width).transpose(0, 1) @ blocks).transpose(0, 1).flatten(1)


class _WideDropout(Dropout):
    """Each repeat draws what it would have drawn alone."""

    def __init__(self, share: float, generators: Sequence[torch.Generator]) -> None:
        super().__init__(share)
        self.generators = generators

    def draws(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        one = x[:, : x.shape[1] // len(self.generators)]
        return torch.cat([Dropout.draws(self, one, each) for each in self.generators], dim=1)
