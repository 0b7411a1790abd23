"""SGA (Li et al., TKDE 2021): gradients on the target's neighbourhood, towards its likeliest wrong class."""

from dataclasses import dataclass

import numpy as np

from graphward.attacks.targeted.local_surrogate import LocalSurrogate
from graphward.attacks.targeted.surrogate_attack import SurrogateAttack, Target, greedy_flips
from graphward.support.errors import check_flag

_CANDIDATES_PER_NEIGHBOUR = 3


@dataclass(kw_only=True)
class SGA(SurrogateAttack):
    """Pushes the target towards its likeliest wrong class, by gradients on a small subgraph around it.

    It also takes the arguments of `SurrogateAttack`. Paper: Li et al., TKDE 2021.

    Args:
        direct: Whether it flips the target's own pairs. If not, it flips those of the target's neighbours.

    Example:
        >>> from graphward.attacks import SGA
        >>> len(SGA(targets=10)(data))  # one perturbation for each target
        10
    """

    direct: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_flag("attack.direct", self.direct)

    def search(self, surrogate: LocalSurrogate, target: Target, classes: np.ndarray) -> list[tuple[int, int]]:
        logits = surrogate.logits(target.node)
        logits[target.label] = -np.inf
        rival = int(logits.argmax())

        def lead(scores: np.ndarray, nodes: np.ndarray | int) -> np.ndarray:
            return scores[nodes, rival] - scores[nodes, target.label]

        def gains(node: int, others: np.ndarray) -> np.ndarray:
            """The gradient of Z[rival] - Z[label], with the degrees as constants, signed for the flip."""
            first, degree = surrogate.first_hop(target.node), surrogate.looped_degree
            gradient = first[node] * lead(surrogate.evidence, others) / np.sqrt(degree[others])
            gradient += first[others] * lead(surrogate.evidence, node) / np.sqrt(degree[node])
            if node == target.node:
                gradient += lead(surrogate.gathered, others) / degree[others]
            return gradient * (1 - 2 * surrogate.adjacent(node)[others])

        rivals = np.flatnonzero((classes == rival) & target.open)
        kept = target.budget + 1 if self.direct else _CANDIDATES_PER_NEIGHBOUR
        candidates = {}
        for node in [target.node] if self.direct else surrogate.neighbours(target.node).tolist():
            neighbours = surrogate.neighbours(node)
            non_edges = rivals[(surrogate.adjacent(node)[rivals] == 0) & (rivals != node)]
            best = non_edges[np.argsort(-gains(node, non_edges))[:kept]]
            candidates[node] = np.concatenate([neighbours[target.open[neighbours]], best])
        return greedy_flips(surrogate, target.budget, candidates, gains)
