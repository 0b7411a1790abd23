"""Seeding that leaves the caller's random state alone."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Of the CPU and any GPU in use. `torch.manual_seed` takes longer than a small model's forward pass."""
    gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    states = [(generator, generator.get_state()) for generator in (torch.default_generator, *gpus)]
    try:
        for generator, _ in states:
            generator.manual_seed(seed)
        yield
    finally:
        for generator, state in states:
            generator.set_state(state)


def ascending_with_random_ties(scores: Tensor, seed: int = 0) -> Tensor:
    """An argsort whose ties fall in a fixed random order, so that they do not all hit the first nodes."""
    shuffle = torch.randperm(len(scores), generator=torch.Generator().manual_seed(seed)).to(scores.device)
    return shuffle[scores[shuffle].argsort(stable=True)]
