"""The best allowed features in a given direction: for nodes that edit theirs, and for new nodes."""

import torch
from torch import Tensor

from graphward.attacks.nodes.base import Task
from graphward.threats.feature_space import FeatureSpace


def edited(task: Task, clean: Tensor, direction: Tensor, real: Tensor | None = None) -> Tensor:
    """The rows within the budget of `clean` that go furthest in `direction`.

    With `real`, the real features are those nearest to it instead.
    """
    space, radius, rows = task.space, task.budget.radius, clean
    if radius and (columns := task.columns & space.real).any():
        step = direction.sign().mul_(radius) if real is None else (real - clean).clamp_(-radius, radius)
        step = step.mul_(columns).masked_fill_(space.missing(clean), 0) if space.gaps.numel() else step.mul_(columns)
        rows = step.add_(clean).clamp_(space.low, space.high)
    if task.budget.bits and (task.columns & space.binary).any():
        rows = _flipped(task, rows, direction, min(task.budget.bits, rows.shape[1]))
    return rows


def _flipped(task: Task, rows: Tensor, direction: Tensor, bits: int) -> Tensor:
    """Greedy by gain for each bit. That is exact for flags, where all moves cost alike."""
    gains = torch.addcmul(direction, direction, rows, value=-2).mul_(task.columns & task.space.flags)
    categories = [columns for columns in task.space.categories if task.columns[columns].all()]
    if not categories:
        gain, chosen = gains.topk(bits, sorted=False)
        before = rows.gather(1, chosen)
        return rows.scatter(1, chosen, torch.where(gain > 0, 1 - before, before))
    costs = torch.ones_like(gains)
    for columns in categories:
        own, slopes = rows[:, columns], direction[:, columns]
        (slope, best), cost = slopes.max(1, keepdim=True), 1 + own.sum(1, keepdim=True)
        gains.scatter_(1, columns[best], (slope - (slopes * own).sum(1, keepdim=True)) / cost)
        costs.scatter_(1, columns[best], cost)
    gain, order = gains.topk(min(bits + len(categories), rows.shape[1]))
    taken, left = torch.zeros_like(rows, dtype=torch.bool), rows.new_full((len(rows), 1), bits)
    for each, column in zip(gain.split(1, dim=1), order.split(1, dim=1), strict=True):
        fits = (each > 0) & (costs.gather(1, column) <= left)
        left = left - fits * costs.gather(1, column)
        taken.scatter_(1, column, fits)
    rows = torch.where(taken, 1 - rows, rows)
    for columns in categories:
        own = taken[:, columns]
        rows[:, columns] = torch.where(own.any(1, keepdim=True), own.float(), rows[:, columns])
    return rows


def invented(space: FeatureSpace, real: Tensor, scores: Tensor) -> Tensor:
    """Rows for new nodes: the real features nearest to `real`, and the binary ones with the highest `scores`."""
    rows = torch.where(space.real, torch.where(space.whole, real.round(), real).clamp(space.low, space.high), space.low)
    if space.flags.any():
        score, chosen = (scores * space.flags).topk(space.most_flags, sorted=False)
        rows.scatter_add_(1, chosen, (score > 0).float())
    for columns in space.categories:
        rows.scatter_(1, columns[scores[:, columns].argmax(1, keepdim=True)], 1)
    return rows
