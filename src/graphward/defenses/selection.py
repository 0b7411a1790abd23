"""The one rule behind every `auto` setting. It sees a graph and its validation labels, and nothing of any attack."""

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
TOLERATED_ERRORS = 0.5
CLEAR_ERRORS = 3  # where few nodes decide; the best of dozens of candidates would often gain two by chance
# A real model misses the removed edges more than the linear judge does. With all of the credit, it overcleans.
_UNLABELLED_CREDIT = 0.5


@dataclass(frozen=True)
class Candidate:
    """One way to purify a graph. `Defense.candidates` returns those among which `auto` chooses.

    Args:
        build: A function without arguments that makes the purified graph, so that a search holds one graph at a time.
        settings: The settings behind it, for the record. Those that name attributes are set on the fitted defense.
        strength: How hard it cleans, in any unit.
        scores: A score for each undirected edge of the input, where low is suspect.
        least_cost: The validation score that it is assumed to cost on a clean graph, even if less is measured.
        learned: Further attributes for the fitted defense, with which it repeats this choice on another graph.

    Example:
        >>> from graphward.defenses import Candidate, Jaccard
        >>> candidate = Candidate(lambda: Jaccard(threshold=0.1)(data), settings={"threshold": 0.1}, strength=0.1)
        >>> candidate.build().num_edges < data.num_edges
        True
    """

    build: Callable[[], Data]
    settings: dict[str, Any] = field(default_factory=dict)
    strength: float = 0
    scores: Tensor | None = None
    least_cost: float = 0
    learned: dict[str, Any] = field(default_factory=dict)


def select(
    candidates: Sequence[Candidate],
    judge: Callable[[Data], Verdict],
    tolerance: float,
    errors: float = TOLERATED_ERRORS,
) -> int:
    """The place of the candidate that validation favours, or of a stronger one that costs at most `tolerance`.

    Validation nodes do not show an attack on other nodes, or one still to come. The tolerance insures against those.
    """
    verdicts = [judge(candidate.build()) for candidate in progress(candidates, "Choosing settings")]
    losses, on_val, on_unlabelled = map(torch.stack, zip(*verdicts, strict=True))
    measured = losses.mean(1).tolist()
    mildest = min(range(len(candidates)), key=lambda index: (candidates[index].strength, measured[index]))
    credit = _unseen_benefit(on_val[mildest] - on_val, on_unlabelled[mildest] - on_unlabelled)
    favoured = _best_unless_by_chance(losses - _UNLABELLED_CREDIT * credit[:, None], mildest, errors)
    affordable = [
        index
        for index, candidate in enumerate(candidates)
        if candidate.strength > candidates[favoured].strength
        and round(max(measured[index] - min(measured), candidate.least_cost), 9) <= tolerance > 0
    ]
    return max(affordable, key=lambda index: (candidates[index].strength, -measured[index]), default=favoured)


def _best_unless_by_chance(losses: Tensor, mildest: int, errors: float) -> int:
    """The row of lowest mean, or the mildest if that is not measurably worse."""
    best = int(losses.mean(1).argmin())
    excess = losses[mildest] - losses[best]
    return mildest if excess.mean() <= errors * excess.std(correction=0) / math.sqrt(len(excess)) else best


def _unseen_benefit(on_val: Tensor, on_unlabelled: Tensor) -> Tensor:
    """How much more a cleaning moves the unlabelled nodes towards their own features than the validation nodes.

    Such a gap is the sign of bad edges that spare the validation nodes, and it needs no label.
    """
    return (on_unlabelled.mean(1) - on_val.mean(1)).nan_to_num().clamp(min=0)  # every node may have a label
