"""IG-FGSM (Wu et al., IJCAI 2019): rank the target's pairs once, by gradients averaged along a path in its row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from graphward.attacks.targeted.local_surrogate import LocalSurrogate
from graphward.attacks.targeted.surrogate_attack import SurrogateAttack, Target
from graphward.support.errors import check_count


@dataclass(kw_only=True)
class IG(SurrogateAttack):
    """Ranks the target's pairs once by their integrated gradients, and flips the highest.

    It also takes the arguments of `SurrogateAttack`. Paper: Wu et al., IJCAI 2019, where it is called IG-FGSM.

    Args:
        steps: The number of steps along the path over which the gradient is averaged.

    Example:
        >>> from graphward.attacks import IG
        >>> perturbations = IG(targets=[3, 7], flips_per_target=2, steps=10)(data)
        >>> len(perturbations[7])
        2
    """

    steps: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("attack.steps", self.steps, 1)

    def search(self, surrogate: LocalSurrogate, target: Target, classes: np.ndarray) -> list[tuple[int, int]]:
        others = np.flatnonzero(target.open)
        scores = integrated_gradients(surrogate, target.node, target.label, self.steps)[others]
        best = np.argpartition(-scores, target.budget)[: target.budget] if target.budget < len(others) else slice(None)
        return [(target.node, other) for other in others[best][np.argsort(-scores[best])].tolist()]


def integrated_gradients(surrogate: LocalSurrogate, target: int, label: int, steps: int) -> np.ndarray:
    """For each pair (target, v), the mean gradient of the cross-entropy, signed for the flip.

    For an edge the path scales all of the target's edges from 0 to 1; for a non-edge, all of its non-edges.
    Only the target's row moves, so only its own degree changes.
    """
    edge, degree = surrogate.adjacent(target), surrogate.looped_degree
    evidence, gathered, own = surrogate.evidence, surrogate.gathered, surrogate.evidence[target]
    groups = np.stack([edge, 1 - edge])
    groups[:, target] = 0
    evidence_sums, gathered_sums = (groups / np.sqrt(degree)) @ evidence, (groups / degree) @ gathered
    path, ones = np.linspace(0, 1, steps + 1), np.ones(steps + 1)

    def mean_gradient(weights: np.ndarray, nodes: np.ndarray | slice) -> np.ndarray:
        """`weights` has a row for each point of the path: the weight of the edges, and that of the non-edges."""
        own_degree = 1 + weights @ groups.sum(1, keepdims=True)
        scale = own_degree**-0.5
        shift = scale - degree[target] ** -0.5  # of the target's evidence, as its neighbours gather it
        echo = weights[:, :1] * (edge @ (1 / degree))
        own_gathered = scale * own + weights @ evidence_sums
        logits = scale * (own_gathered / own_degree + weights @ gathered_sums + echo * shift * own)
        direction = scale * (softmax(logits, axis=1) - (np.arange(len(own)) == label))
        through_degree = -logits * scale / 2 - own_gathered / own_degree**2 - scale**3 * own * (scale**2 + echo) / 2
        return (
            (direction * through_degree).sum(1).mean()
            + evidence[nodes] @ (direction / own_degree).mean(0) / np.sqrt(degree[nodes])
            + (gathered[nodes] @ direction.mean(0) + edge[nodes] * (direction * shift @ own).mean()) / degree[nodes]
        )

    scores = mean_gradient(np.stack([ones, path], axis=1), slice(None))
    neighbours = surrogate.neighbours(target)
    scores[neighbours] = -mean_gradient(np.stack([path, 0 * ones], axis=1), neighbours)
    return scores
