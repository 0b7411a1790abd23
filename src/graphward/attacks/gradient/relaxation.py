"""Flips made continuous: a candidate pair with p in [0, 1] weighs p if it is no edge, and 1 - p if it is."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphward.graph.edges import locate, unordered_edges
from graphward.threats.budget import within_limits


class RelaxedGraph:
    def __init__(self, pairs: Tensor, candidates: Tensor, num_nodes: int) -> None:
        position = locate(pairs, candidates, num_nodes)
        is_new = position < 0
        self.pairs = torch.cat([pairs, candidates[:, is_new]], dim=1)
        self.edge_index = unordered_edges(self.pairs)
        self.position = torch.where(is_new, pairs.shape[1] + is_new.cumsum(0) - 1, position)  # among self.pairs
        self._clean = (torch.arange(self.pairs.shape[1], device=pairs.device) < pairs.shape[1]).float()
        self._sign = is_new * 2.0 - 1

    def edge_weight(self, p: Tensor) -> Tensor:
        return self._clean.index_add(0, self.position, self._sign * p).repeat(2)


def budget_shift(p: Tensor, budget: int, at_least: float = 0) -> float:
    """The least μ with Σ clip(p - μ, 0, 1) within the budget. Clipping p - μ projects p onto the budget."""

    def spent(shift: float) -> float:
        return float((p - shift).clamp_(0, 1).sum())

    low = at_least
    if spent(low) <= budget:
        return low
    high = float(p.max())
    for _ in range(60):
        middle = (low + high) / 2
        total = spent(middle)
        if total > budget:
            low = middle
        elif total < budget * (1 - 1e-4):
            high = middle
        else:
            return middle
    return high


def onto_limits(candidates: Tensor, p: Tensor, budget: int, limits: Tensor | None) -> Tensor:
    """LR-BCD's projection: from the largest p down, keep each that fits the budget and the limits at both its ends."""
    order = p.argsort(descending=True, stable=True)[: int((p > 0).sum())]
    values = p[order].clamp(max=1)
    values = values * within_limits(candidates[:, order], limits, values)
    return torch.zeros_like(p).index_copy_(0, order, values * (values.double().cumsum(0) <= budget))


def most_damaging_sample(
    candidates: Tensor,
    p: Tensor,
    budget: int,
    loss_of: Callable[[Tensor], float],
    limits: Tensor | None = None,
    draws: int = 20,
) -> Tensor:
    """The worst of the likeliest flips and of `draws` from Bernoulli(p), each cut to the limits and the budget."""
    order = p.argsort(descending=True, stable=True)[: int((p > 0).sum())]
    candidates, p = candidates[:, order], p[order]
    drawn = [candidates, *(candidates[:, torch.rand_like(p) < p] for _ in range(draws))]
    cut = [draw[:, within_limits(draw, limits)][:, :budget] for draw in drawn]
    return max(cut, key=loss_of) if draws else cut[0]
