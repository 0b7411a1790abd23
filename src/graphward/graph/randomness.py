"""Seeding that leaves the caller's random state alone."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def ascending_with_random_ties(scores: Tensor, seed: int = 0) -> Tensor:
    """An argsort whose ties fall in a fixed random order, so that they do not all hit the first nodes."""
    shuffle = torch.randperm(len(scores), generator=torch.Generator().manual_seed(seed)).to(scores.device)
    return shuffle[scores[shuffle].argsort(stable=True)]
