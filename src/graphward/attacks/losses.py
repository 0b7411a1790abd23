"""Losses that an attacker raises, from the logits and labels of the attacked nodes."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def margins(scores: Tensor, labels: Tensor) -> Tensor:
    """The label's score less the best other one; negative where the prediction is wrong."""
    labels = labels[..., None].expand(*scores.shape[:-1], 1)
    return scores.gather(-1, labels).squeeze(-1) - scores.scatter(-1, labels, -torch.inf).amax(-1)


def _masked_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Over the nodes that are still right, so that no budget goes to those already lost."""
    correct = logits.argmax(1) == labels
    return (cross_entropy(logits, labels, reduction="none") * correct).sum() / correct.sum().clamp(min=1)


LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cross_entropy": cross_entropy,
    "masked_cross_entropy": _masked_cross_entropy,
    "cw": lambda logits, labels: -margins(logits, labels).clamp(min=0).mean(),
    "tanh_margin": lambda logits, labels: -margins(logits, labels).tanh().mean(),
    "probability_margin": lambda logits, labels: -margins(logits.softmax(1), labels).mean(),
}
