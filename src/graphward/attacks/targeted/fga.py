"""FGA (Chen et al., 2018): flip the target's pair with the largest gradient of its cross-entropy, and repeat."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from graphward.attacks.targeted.local_surrogate import LocalSurrogate
from graphward.attacks.targeted.surrogate_attack import SurrogateAttack, Target, greedy_flips


@dataclass(kw_only=True)
class FGA(SurrogateAttack):
    """Flips the target's pair with the largest gradient of the cross-entropy, and repeats until the budget is spent.

    It takes the arguments of `SurrogateAttack`. Paper: Chen et al., 2018.

    Example:
        >>> from graphward.attacks import FGA
        >>> perturbations = FGA(targets=[3, 7], flips_per_target=2)(data)
        >>> len(perturbations[7])
        2
    """

    def search(self, surrogate: LocalSurrogate, target: Target, classes: np.ndarray) -> list[tuple[int, int]]:
        def gains(node: int, others: np.ndarray) -> np.ndarray:
            return (row_gradient(surrogate, node, target.label) * (1 - 2 * surrogate.adjacent(node)))[others]

        return greedy_flips(surrogate, target.budget, {target.node: np.flatnonzero(target.open)}, gains)


def row_gradient(surrogate: LocalSurrogate, target: int, label: int) -> np.ndarray:
    """The gradient for each pair (target, v), degrees included, up to a positive factor."""
    logits = surrogate.logits(target)
    # softmax - onehot, over 1 - p[label]: for a confident target the plain form would round to zero.
    direction = softmax(np.where(np.arange(len(logits)) == label, -np.inf, logits))
    direction[label] = -1
    degree, first, second = surrogate.looped_degree, surrogate.first_hop(target), surrogate.second_hop(target)
    evidence, gathered = surrogate.evidence @ direction / np.sqrt(degree), surrogate.gathered @ direction
    through_degree = -(first * gathered + second * evidence / 2) / degree
    own_degree = through_degree[target] - logits @ direction / (2 * np.sqrt(degree[target]))
    return gathered / degree + first[target] * evidence + first * evidence[target] + through_degree + own_degree
