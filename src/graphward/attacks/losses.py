"""Losses that an attacker raises, from the logits and labels of the attacked nodes."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from graphward.threats import Goal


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


_QUANTILES = 64


def misranking(margin: Tensor, labels: Tensor, reference: Tensor) -> Tensor:
    """For each node of two classes, about the share of the other class that it is ranked wrongly against.

    Two such nodes are in the wrong order where their margins add up to less than 0. The other class is taken at
    quantiles of its `reference` margins. The mean with balanced classes is a smooth 1 - AUROC.
    """
    is_first = labels == labels[0]
    steps = (torch.arange(_QUANTILES, device=labels.device) + 0.5) / _QUANTILES
    first, second = (
        each.sort().values[(steps * len(each)).long()] for each in (reference[is_first], reference[~is_first])
    )
    softness = (0.25 * torch.cat([first, -second]).std()).clamp(min=1e-6)
    return torch.sigmoid(-(margin[..., None] + torch.where(is_first[:, None], second, first)) / softness).mean(-1)


def goal_loss(name: str, goal: Goal, logits: Tensor, labels: Tensor) -> Tensor:
    """The named loss, made to follow the goal and its metric."""
    if not goal.counts_classes:
        return LOSSES[name](*goal.contest(logits, labels))
    if goal.is_ranking(labels):
        margin = margins(logits, labels)
        return (misranking(margin, labels, margin.detach()) * goal.weights(labels)).mean()
    return torch.stack(
        [LOSSES[name](logits[labels == each], labels[labels == each]) for each in labels.unique()]
    ).mean()
