"""The best allowed features in a given direction: for nodes that edit theirs, and for new nodes."""

import torch
from torch import Tensor

from graphward.attacks.nodes.base import Task
from graphward.threats.feature_space import FeatureSpace


def edited_rows(task: Task, clean: Tensor, direction: Tensor) -> Tensor:
    """The rows within the budget of `clean` that go furthest in `direction`."""
    rows = (
        clean.add(direction.sign(), alpha=task.budget.radius).clamp_(*box(task, clean)) if task.budget.radius else clean
    )
    return with_bits(task, rows, direction)


def box(task: Task, clean: Tensor) -> tuple[Tensor, Tensor]:
    """The lower and upper bound of each real feature under the budget. Binary features stay fixed."""
    space = task.space
    reach = (task.columns & space.real & ~space.missing(clean)) * float(task.budget.radius or 0)
    return torch.maximum(clean - reach, space.low), torch.minimum(clean + reach, space.high)


def with_bits(task: Task, rows: Tensor, direction: Tensor) -> Tensor:
    """The rows with their best bits flipped: greedily by gain for each bit, which is exact without categories."""
    if not (bits := min(task.budget.bits or 0, rows.shape[1])) or not (task.columns & task.space.binary).any():
        return rows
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


def injected_rows(space: FeatureSpace, real: Tensor, scores: Tensor) -> Tensor:
    """Rows for new nodes: the real features nearest to `real`, and the binary ones with the highest `scores`."""
    rows = torch.where(space.real, torch.where(space.whole, real.round(), real).clamp(space.low, space.high), space.low)
    if space.flags.any():
        score, chosen = (scores * space.flags).topk(space.most_flags, sorted=False)
        rows.scatter_add_(1, chosen, (score > 0).float())
    for columns in space.categories:
        rows.scatter_(1, columns[scores[:, columns].argmax(1, keepdim=True)], 1)
    return rows
