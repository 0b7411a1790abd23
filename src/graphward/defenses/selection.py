"""The one routine behind every `auto` setting."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.judges import Judge
from graphward.support.progress import progress

# A candidate is "not measurably worse" within this many standard errors of the best one.
_TOLERATED_ERRORS = 0.5


@dataclass(frozen=True)
class Candidate:
    """One way to purify a graph. The graph is built on demand, so that a search holds one at a time."""

    build: Callable[[], Data]
    settings: dict[str, Any] = field(default_factory=dict)  # for the record
    strength: float = 0  # how hard it cleans, in any unit
    scores: Tensor | None = None  # for each pair of the input, low if suspect


def select(candidates: Sequence[Candidate], judge: Judge) -> Candidate:
    """The strongest cleaning whose validation loss is not measurably worse than the best.

    An attack aimed at test nodes spares the validation nodes, so the best loss alone would clean too little.
    """
    losses = torch.stack([judge(candidate.build()) for candidate in progress(candidates, "Choosing settings")])
    means = losses.mean(1)
    excess = losses - losses[means.argmin()]
    tolerated = excess.mean(1) <= _TOLERATED_ERRORS * excess.std(1, correction=0) / math.sqrt(losses.shape[1])
    best = max(tolerated.nonzero().flatten().tolist(), key=lambda index: (candidates[index].strength, -means[index]))
    return candidates[best]
