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
# A real model misses the removed edges in training more than the linear judge does. With all the credit, it overcleans.
_CREDIT_BEFORE_TRAINING = 0.5


@dataclass(frozen=True)
class Candidate:
    """One way to purify a graph. The graph is built on demand, so that a search holds one at a time."""

    build: Callable[[], Data]
    settings: dict[str, Any] = field(default_factory=dict)  # for the record
    strength: float = 0  # how hard it cleans, in any unit
    scores: Tensor | None = None  # for each pair of the input, low if suspect


def select(candidates: Sequence[Candidate], judge: Callable[[Data], Verdict]) -> Candidate:
    """The candidate with the lowest validation loss, or one that is not measurably worse and is safer.

    Before training the safer one is the mildest, which leaves a clean graph alone. With frozen weights an attack is
    likely to aim at test nodes, and to be partly unseen, so it is the strongest.
    """
    verdicts = [judge(candidate.build()) for candidate in progress(candidates, "Choosing settings")]
    losses, on_val, on_unlabelled = map(torch.stack, list(zip(*verdicts, strict=True))[:3])
    mildest = min(range(len(candidates)), key=lambda index: (candidates[index].strength, losses[index].mean()))
    credit = _unseen_benefit(on_val[mildest] - on_val, on_unlabelled[mildest] - on_unlabelled)
    losses = losses - (1 if verdicts[0].frozen else _CREDIT_BEFORE_TRAINING) * credit[:, None]

    means = losses.mean(1)
    best = int(means.argmin())
    excess = losses - losses[best]
    close = excess.mean(1) <= _TOLERATED_ERRORS * excess.std(1, correction=0) / math.sqrt(losses.shape[1])
    if verdicts[0].frozen:
        best = max(close.nonzero().flatten().tolist(), key=lambda index: (candidates[index].strength, -means[index]))
    elif close[mildest]:
        best = mildest
    return candidates[best]


def _unseen_benefit(on_val: Tensor, on_unlabelled: Tensor) -> Tensor:
    """An attack aimed at test nodes spares the validation nodes, whose loss then argues for no cleaning at all.

    It shows without labels: cleaning brings the other nodes' predictions closer to their features than it does
    those of validation nodes. That gap is credited to the candidate.
    """
    return (on_unlabelled.mean(1) - on_val.mean(1)).nan_to_num().clamp(min=0)  # every node may have a label
