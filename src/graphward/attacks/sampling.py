"""Drawing node pairs at random without listing them all."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphward.graph.edges import locate, pair_keys, pairs_from_keys


def random_pairs(count: int, num_nodes: int, device: torch.device) -> Tensor:
    """Uniform, independent pairs of distinct nodes."""
    first = torch.randint(num_nodes, (count,), device=device)
    return torch.stack([first, (first + torch.randint(1, num_nodes, (count,), device=device)) % num_nodes])


def random_non_edges(
    pairs: Tensor, num_nodes: int, count: int, allowed: Callable[[Tensor], Tensor] | None = None
) -> Tensor:
    """`count` distinct pairs outside `pairs`, uniform among those allowed, by rejection. That many must exist."""
    keys = pairs.new_empty(0)
    draws = count + 64
    while len(keys) < count:
        draws = min(2 * draws, 2 * count + 2**22)
        drawn = random_pairs(draws, num_nodes, pairs.device)
        drawn = drawn if allowed is None else drawn[:, allowed(drawn)]
        keys = torch.cat([keys, pair_keys(drawn[:, locate(pairs, drawn, num_nodes) < 0], num_nodes)]).unique()
    return shuffled(pairs_from_keys(keys, num_nodes))[:, :count]


def shuffled(pairs: Tensor) -> Tensor:
    return pairs[:, torch.randperm(pairs.shape[1], device=pairs.device)]
