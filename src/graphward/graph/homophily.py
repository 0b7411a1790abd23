"""How often the edges of a graph join nodes of the same label."""

import torch
from torch import Tensor

from graphward.graph.labels import UNKNOWN


def edge_homophily(pairs: Tensor, y: Tensor) -> float | None:
    """The share of edges between labelled nodes whose ends agree; None when there is no such edge."""
    ends = labelled_ends(pairs, y)
    return float((ends[0] == ends[1]).double().mean()) if ends.numel() else None


def labelled_ends(pairs: Tensor, y: Tensor) -> Tensor:
    ends = y[pairs]
    return ends[:, (ends != UNKNOWN).all(0)]


def homophily_above_chance(pairs: Tensor, y: Tensor) -> float | None:
    """Edge homophily rescaled so that 0 is what random wiring would give and 1 is perfect."""
    ends = labelled_ends(pairs, y)
    if ends.numel() == 0:
        return None
    chance = float((torch.bincount(ends.flatten()) / ends.numel()).square().sum())
    return (float((ends[0] == ends[1]).double().mean()) - chance) / (1 - chance) if chance < 1 else None
