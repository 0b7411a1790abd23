"""The attacker's own model, and the labels that it guesses."""

from collections.abc import Callable
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.training.evaluation import predict
from graphward.training.fitting import fit

Model = TypeVar("Model", bound=nn.Module)


def train_surrogate(model: Callable[..., Model], data: Data, seed: int) -> Model:
    # The offset keeps the attacker from holding the very weights of a victim that has the same seed.
    return cast(Model, fit(model, data, seed=seed + 2**31).model.requires_grad_(False))


def guessed_labels(model: nn.Module, data: Data) -> Tensor:
    """True on the training nodes, and the model's predictions on the clean graph elsewhere."""
    return torch.where(data.train_mask, data.y, predict(model, data).argmax(1))
