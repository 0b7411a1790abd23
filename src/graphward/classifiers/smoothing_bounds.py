"""What votes under sparse noise prove (Bojchevski et al., ICML 2020)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import torch
from scipy.stats import beta, binom
from torch import Tensor

from graphward.support.errors import check_choice, check_count

BOUNDS = ("multi_class", "two_class")


@dataclass(frozen=True, eq=False)
class SmoothingCertificate:
    """Tells how many inserted and deleted edges each node's prediction survives. `Smoothed.certificate` makes one.

    Paper: Bojchevski et al., ICML 2020.

    Args:
        predicted: Each node's class, chosen before the votes were drawn.
        votes: The votes on the noisy graphs, with a row for each node and a column for each class.
        insert, delete, confidence, bound: As for `Smoothed`.

    Example:
        >>> import torch
        >>> from graphward.classifiers import SmoothingCertificate
        >>> votes = torch.tensor([[1000, 0], [510, 490]])
        >>> SmoothingCertificate(votes.argmax(1), votes, 0.001, 0.4, confidence=0.95).holds(insertions=0, deletions=1)
        tensor([ True, False])
    """

    predicted: Tensor
    votes: Tensor
    insert: float
    delete: float
    confidence: float
    bound: str = "multi_class"

    def __post_init__(self) -> None:
        check_choice("bound", self.bound, BOUNDS)

    def holds(self, insertions: int, deletions: int) -> Tensor:
        """For each node, whether its class survives any attack with at most these `insertions` and `deletions`."""
        regions = (check_count("insertions", insertions), check_count("deletions", deletions))
        clean, attacked = _cumulative_masses(*regions, self.insert, self.delete)
        own, not_rival = (np.interp(each, clean, attacked) for each in self._least_shares)
        return torch.from_numpy(own > 1 - not_rival).to(self.votes.device)

    @cached_property
    def flips(self) -> Tensor:
        """For each node, a lower bound on the flips of any kind that change its class. 1 where nothing is proved."""
        fewest, safe = torch.ones_like(self.predicted), torch.ones_like(self.predicted, dtype=torch.bool)
        for total in count(1):
            for insertions in range(total + 1):
                safe &= self.holds(insertions, total - insertions)
            if not safe.any():
                break
            fewest += safe
        return fewest

    @cached_property
    def _least_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Clopper-Pearson lower bounds on the chance of a vote for the class, and of one not for its best rival."""
        votes, place = self.votes.cpu(), self.predicted.cpu()[:, None]
        total, own, risk = votes.sum(1), votes.gather(1, place)[:, 0], 1 - self.confidence
        counts = (own, own)
        if self.bound == "multi_class":  # a bound for each class, and all must hold at once
            counts, risk = (own, total - votes.scatter(1, place, 0).amax(1)), risk / votes.shape[1]
        first, second = (np.nan_to_num(beta.ppf(risk, each.numpy(), (total - each + 1).numpy())) for each in counts)
        return first, second


def _cumulative_masses(insertions: int, deletions: int, insert: float, delete: float) -> tuple[np.ndarray, np.ndarray]:
    """The chance that a noisy graph differs from the clean one in fewer than q of the attacked pairs, for each q.

    The first is for noise on the clean graph, and the second for noise on the attacked one. Their ratio falls with q,
    so by the Neyman-Pearson lemma the worst classifier spends its votes on the regions in this order.
    """

    def cumulative(at_inserted: float, at_deleted: float) -> np.ndarray:
        parts = (binom.pmf(np.arange(n + 1), n, p) for n, p in ((insertions, at_inserted), (deletions, at_deleted)))
        return np.concatenate([[0], np.convolve(*parts).cumsum()])

    return cumulative(insert, delete), cumulative(1 - delete, 1 - insert)
