"""The one routine behind every `auto` setting."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.judges import Verdict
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


def select(candidates: Sequence[Candidate], judge: Callable[[Data], Verdict]) -> Candidate:
    """The strongest cleaning whose validation loss is not measurably worse than the best.

    Poisoning harms the model, and so shows on every node: without a measurable gain, the mildest candidate wins.
    """
    verdicts = [judge(candidate.build()) for candidate in progress(candidates, "Choosing settings")]
    losses, on_val, on_unlabelled = map(torch.stack, list(zip(*verdicts, strict=True))[:3])
    frozen = verdicts[0].frozen
    mildest = min(range(len(candidates)), key=lambda index: (candidates[index].strength, losses[index].mean()))
    benefit = _unseen_benefit(on_val[mildest] - on_val, on_unlabelled[mildest] - on_unlabelled, 0 if frozen else 1)
    losses = losses - benefit[:, None]

    means = losses.mean(1)
    excess = losses - losses[means.argmin()]
    tolerated = excess.mean(1) <= _TOLERATED_ERRORS * excess.std(1, correction=0) / math.sqrt(losses.shape[1])
    best = max(tolerated.nonzero().flatten().tolist(), key=lambda index: (candidates[index].strength, -means[index]))
    harmless = not frozen and tolerated[mildest] and candidates[mildest].strength < candidates[best].strength
    return candidates[mildest if harmless else best]


def _unseen_benefit(on_val: Tensor, on_unlabelled: Tensor, errors: float) -> Tensor:
    """An attack aimed at test nodes spares the validation nodes, whose loss then argues for no cleaning at all.

    It shows without labels: cleaning brings the other nodes' predictions closer to their features than it does
    those of validation nodes. That gap, less so many standard errors, is credited to the candidate.
    """
    if on_unlabelled.shape[1] == 0:
        return on_val.new_zeros(len(on_val))
    error = on_unlabelled.std(1, correction=0) / math.sqrt(min(on_val.shape[1], on_unlabelled.shape[1]))
    return (on_unlabelled.mean(1) - on_val.mean(1) - errors * error).clamp(min=0)
