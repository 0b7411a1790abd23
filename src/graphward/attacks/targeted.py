"""Attacks aimed at single nodes: which nodes, with what budget, and what is done for an attack's author."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.attacks.base import Attacker
from graphward.attacks.local_surrogate import LocalSurrogate
from graphward.attacks.losses import margins
from graphward.attacks.perturbation import Perturbation
from graphward.attacks.surrogate import train_surrogate
from graphward.graph.features import node_features
from graphward.graph.labels import UNKNOWN, require_split
from graphward.models.linear_gcn import LinearGCN, class_evidence
from graphward.support.errors import GraphwardError, check_choice, check_count
from graphward.support.progress import progress


@dataclass(kw_only=True)
class TargetedAttack(Attacker, ABC):
    """Calling it gives a `Perturbation` for each target."""

    threat: ClassVar[str] = "evasion"
    # Whether all targets share one attacked graph, which is not comparable with attacking each alone.
    joint: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, data: Data) -> dict[int, Perturbation]: ...

    @abstractmethod
    def check(self, data: Data) -> None:
        """Refuse, cheaply, a graph or targets that it could not handle."""


@dataclass(frozen=True)
class Target:
    node: int
    label: int
    budget: int
    open: np.ndarray  # for each node, whether a flip may end there


@dataclass(kw_only=True)
class SurrogateAttack(TargetedAttack):
    """Attacks each target alone on a linear model: `model`, or by default one that the attacker trains.

    `targets` is a count of random test nodes, a list of nodes, or `margin` for Nettack's rule. `flips_per_target`
    is `degree` or a count. `labels=predicted` keeps test labels from the attacker. No flip ends at a node in `avoid`.
    """

    targets: int | str | Sequence[int] = 100
    flips_per_target: int | str = "degree"
    labels: str = "ground_truth"
    avoid: Sequence[int] = ()
    model: nn.Module | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("attack.labels", self.labels, ("predicted", "ground_truth"))
        if self.targets != "margin":
            self.targets = checked_targets(self.targets)
        if self.flips_per_target != "degree":
            check_count("attack.flips_per_target", self.flips_per_target)

    @property
    def reads_test_labels(self) -> bool:
        return self.labels == "ground_truth"

    @abstractmethod
    def search(self, surrogate: LocalSurrogate, target: Target, classes: np.ndarray) -> list[tuple[int, int]]:
        """At most `target.budget` flips. It may flip `surrogate`; `classes` are all nodes' labels as it knows them."""

    def check(self, data: Data) -> None:
        require_split(data, type(self).__name__)
        if isinstance(self.targets, int) and self.targets > (available := len(_test_nodes(data))):
            raise GraphwardError(f"attack.targets={self.targets} is more than the {available:,} test nodes.")
        if isinstance(self.targets, list):
            for node in self.targets:
                if node >= data.num_nodes or data.y[node] == UNKNOWN:
                    raise GraphwardError(
                        f"attack.targets names node {node}, which is not a labelled node of this graph."
                    )

    def __call__(self, data: Data) -> dict[int, Perturbation]:
        self.check(data)
        nothing = Perturbation.of(data, torch.empty(2, 0))
        with self.at_work(data) as view:
            model = train_surrogate(LinearGCN, view, self.seed) if self.model is None else self.model
            surrogate = LocalSurrogate(view.edge_index, class_evidence(model, node_features(view)))
        known = (view.y != UNKNOWN) & (view.train_mask | self.reads_test_labels)
        classes = np.where(known.cpu().numpy(), view.y.cpu().numpy(), surrogate.clean_logits.argmax(1))
        reachable = ~np.isin(np.arange(data.num_nodes), self.avoid)
        perturbations = {}
        for node in progress(self._chosen(view, surrogate, classes), type(self).__name__, unit="target"):
            budget = flip_budget(self.flips_per_target, len(surrogate.neighbours(node)))
            target = Target(node, int(classes[node]), budget, reachable & (np.arange(data.num_nodes) != node))
            with surrogate.scratch():
                flips = self.search(surrogate, target, classes)
            perturbations[node] = nothing.with_flips(torch.tensor(flips).view(-1, 2).T, budget)
        return perturbations

    def _chosen(self, data: Data, surrogate: LocalSurrogate, classes: np.ndarray) -> list[int]:
        if isinstance(self.targets, list):
            return self.targets
        nodes = np.random.default_rng(self.seed).permutation(_test_nodes(data))
        if isinstance(self.targets, int):
            return nodes[: self.targets].tolist()
        # Of the test nodes classified correctly: the 10 surest, the 10 least sure, and 20 others.
        margin = margins(torch.from_numpy(surrogate.clean_logits).softmax(1), torch.from_numpy(classes)).numpy()
        nodes = nodes[margin[nodes] > 0]
        ranked = nodes[margin[nodes].argsort()].tolist()
        return list(dict.fromkeys(ranked[-10:] + ranked[:10] + nodes.tolist()))[:40]


def flip_budget(flips_per_target: int | str, degree: int) -> int:
    """A target without edges still gets one flip."""
    return max(degree, 1) if flips_per_target == "degree" else int(flips_per_target)


def checked_targets(targets: object) -> int | list[int]:
    if isinstance(targets, Tensor | np.ndarray):
        targets = targets.tolist()
    if not isinstance(targets, list | tuple | range):
        return check_count("attack.targets, unless it is a list,", targets, 1)
    nodes = [check_count("Each of attack.targets", node) for node in targets]
    if not nodes or len(set(nodes)) < len(nodes):
        raise GraphwardError("attack.targets must list at least one node, and none twice.")
    return nodes


def _test_nodes(data: Data) -> np.ndarray:
    mask = data.test_mask if "test_mask" in data else ~(data.train_mask | data.val_mask)
    return np.flatnonzero(mask.cpu().numpy())


def greedy_flips(
    surrogate: LocalSurrogate,
    budget: int,
    candidates: dict[int, np.ndarray],
    gains: Callable[[int, np.ndarray], np.ndarray],
) -> list[tuple[int, int]]:
    """Make the flip with the highest gain, again and again, and none twice.

    `candidates` maps a node to those it may be flipped with; `gains(node, others)` is -inf where a flip is barred.
    """
    flips: list[tuple[int, int]] = []
    candidates = dict(candidates)
    for _ in range(budget):
        scored = [(gains(node, others), node, others) for node, others in candidates.items() if len(others)]
        best = max(((gain.max(), node, int(others[gain.argmax()])) for gain, node, others in scored), default=None)
        if best is None or best[0] == -np.inf:
            break
        flips.append(pair := best[1:])
        surrogate.flip(*pair)
        for node, other in (pair, pair[::-1]):
            if node in candidates:
                candidates[node] = candidates[node][candidates[node] != other]
    return flips
