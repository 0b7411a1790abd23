"""Nettack on the structure (Zügner et al., KDD 2018): the flip that leaves the target the smallest exact margin."""

from dataclasses import dataclass

import numpy as np
import torch

from graphward.attacks.degree_test import DegreeTest
from graphward.attacks.targeted.local_surrogate import LocalSurrogate
from graphward.attacks.targeted.surrogate_attack import SurrogateAttack, Target, greedy_flips
from graphward.support.errors import check_count, check_flag


@dataclass(kw_only=True)
class Nettack(SurrogateAttack):
    """Makes the flip that leaves the target the smallest margin on the surrogate, and repeats.

    It changes edges only, and never isolates a node. It also takes the arguments of `SurrogateAttack`. Paper: Zügner et
    al., KDD 2018.

    Args:
        influencers: With 0 it flips the target's own pairs. Otherwise the attack is indirect, and flips the pairs of
            this many of the target's neighbours.
        degree_test: Whether to allow only flips that pass the paper's test, which checks that the distribution of
            degrees has not noticeably changed.

    Example:
        >>> from graphward.attacks import Nettack
        >>> found = graphward.evaluate(classifier, data, Nettack(targets=[3, 7], flips_per_target=2))
        >>> list(found.perturbations)
        [3, 7]
    """

    influencers: int = 0
    degree_test: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("attack.influencers", self.influencers)
        check_flag("attack.degree_test", self.degree_test)

    def search(self, surrogate: LocalSurrogate, target: Target, classes: np.ndarray) -> list[tuple[int, int]]:
        test = DegreeTest(_degrees(surrogate))

        def gains(node: int, others: np.ndarray) -> np.ndarray:
            gain = _damage(logits_after_flips(surrogate, target.node, node), target.label)
            neighbours, degree = surrogate.neighbours(node), _degrees(surrogate)
            barred = np.zeros(len(gain), bool)
            if self.degree_test:
                barred = ~test.allows(degree, degree[node], torch.arange(int(degree.max()) + 1), 1)[degree].numpy()
                barred[neighbours] = ~test.allows(degree, degree[node], degree[neighbours], -1).numpy()
            barred[neighbours] |= (len(neighbours) == 1) | (surrogate.looped_degree[neighbours] == 2)  # no singletons
            return np.where(barred, -np.inf, gain)[others]

        ends = np.flatnonzero(target.open)
        sources = self._influencers(surrogate, target) if self.influencers else [target.node]
        return greedy_flips(surrogate, target.budget, {node: ends[ends != node] for node in sources}, gains)

    def _influencers(self, surrogate: LocalSurrogate, target: Target) -> list[int]:
        """The neighbours whose loss would hurt the target most."""
        neighbours = surrogate.neighbours(target.node)
        damage = _damage(logits_after_flips(surrogate, target.node, target.node), target.label)[neighbours]
        return neighbours[np.argsort(-damage)[: self.influencers]].tolist()


def logits_after_flips(surrogate: LocalSurrogate, target: int, node: int) -> np.ndarray:
    """Column v holds the target's exact logits once the pair (node, v) is flipped, for every v but those two."""
    evidence, gathered, degree = surrogate.evidence, surrogate.gathered, surrogate.looped_degree
    first, second, edge = surrogate.first_hop(target), surrogate.second_hop(target), surrogate.adjacent(node)
    sign = 1 - 2 * edge
    own_degree, other_degree = degree[node] + sign, degree + sign
    own_scale, other_scale = own_degree**-0.5, other_degree**-0.5
    # The first-hop weights of the two ends after the flip, and their changes.
    own_weight = (first[node] > 0) / own_degree
    other_weight = (1 - edge if node == target else first > 0) / other_degree
    own_change, other_change = own_weight - first[node], other_weight - first
    own_share = (own_scale - degree[node] ** -0.5) * (second[node] + own_change + edge * other_change)
    other_share = (other_scale - degree**-0.5) * (second + other_change + edge * own_change)

    shared = np.stack([surrogate.logits(target) * np.sqrt(degree[target]), gathered[node], evidence[node]], axis=1)
    logits = shared @ np.stack([np.ones_like(sign), own_change, own_share + sign * other_weight * own_scale])
    logits += gathered.T * other_change + evidence.T * (other_share + sign * own_weight * other_scale)
    return logits * (own_scale if node == target else degree[target] ** -0.5)


def _damage(logits: np.ndarray, label: int) -> np.ndarray:
    return np.delete(logits, label, axis=0).max(0) - logits[label]


def _degrees(surrogate: LocalSurrogate) -> torch.Tensor:
    return torch.from_numpy(surrogate.looped_degree).long() - 1
