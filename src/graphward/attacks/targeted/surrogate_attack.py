"""What the targeted attacks on a linear surrogate share: the surrogate, the targets and the greedy search."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.attacks.base import Member, Problem, UsesLabels
from graphward.attacks.losses import margins
from graphward.attacks.surrogate import evidence_of, train_surrogate
from graphward.attacks.targeted.base import TargetedAttack
from graphward.attacks.targeted.local_surrogate import LocalSurrogate
from graphward.graph.features import node_features
from graphward.graph.labels import UNKNOWN, held_out, require_split
from graphward.models.linear_gcn import LinearGCN
from graphward.support.errors import check_count
from graphward.support.progress import progress
from graphward.threats import Perturbation, Threat
from graphward.threats.budget import target_budget, within_limits
from graphward.threats.goal import checked_targets, chosen_targets
from graphward.training.linear_evidence import class_evidence


@dataclass(frozen=True)
class Target:
    """The node that `SurrogateAttack.search` is asked to attack. The attack's base class makes it.

    Args:
        node: The node's number.
        label: Its class, as far as the attacker knows it.
        budget: The number of flips allowed.
        open: For each node of the graph, whether a flip may end there.

    Example:
        >>> from graphward.attacks import SurrogateAttack, Target
        >>> class Describe(SurrogateAttack):
        ...     def search(self, surrogate, target: Target, classes):
        ...         print(target.node, target.budget, target.open.sum())
        ...         return []
        >>> _ = Describe(targets=[3], flips_per_target=2, avoid=[0, 1])(data)
        3 2 197
    """

    node: int
    label: int
    budget: int
    open: np.ndarray


@dataclass(kw_only=True)
class SurrogateAttack(TargetedAttack, UsesLabels):
    """The base of the targeted attacks that search on a linear GCN, the surrogate, in place of the classifier.

    To add one, subclass this as a dataclass and write `search`. Under an adaptive threat it avoids the anchors of a
    patch, and inserts only edges that the classifier's edge filter would keep. It also takes `flips_per_target`; see
    `TargetedAttack`.

    Args:
        targets: A list of nodes, a count of random test nodes, or `margin` for Nettack's choice: of the correctly
            classified test nodes, the 10 with the highest margin, the 10 with the lowest, and 20 random others.
        labels: With `ground_truth` the attacker reads the test labels. With `predicted` it takes the surrogate's
            predictions for them.
        avoid: Nodes at which no flip may end.
        victim_evidence: Under an adaptive threat, make the surrogate from the classifier's own logits on the graph
            without edges.
        model: A trained linear model to use as the surrogate. By default the attacker trains a `LinearGCN`.

    Example:
        >>> from graphward.attacks import SurrogateAttack
        >>> class Isolate(SurrogateAttack):
        ...     def search(self, surrogate, target, classes):
        ...         return [(target.node, other) for other in surrogate.neighbours(target.node)[: target.budget]]
        >>> 3 in Isolate(targets=[3])(data)[3].apply(data).edge_index
        False
    """

    adapts: ClassVar[bool] = True

    targets: int | str | Sequence[int] = 100
    labels: str = "ground_truth"
    avoid: Sequence[int] = ()
    victim_evidence: bool = False
    model: nn.Module | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.targets != "margin":
            self.targets = checked_targets(self.targets)
        if self.flips_per_target != "degree":
            check_count("attack.flips_per_target", self.flips_per_target)

    @abstractmethod
    def search(self, surrogate: LocalSurrogate, target: Target, classes: np.ndarray) -> list[tuple[int, int]]:
        """Return at most `target.budget` node pairs to flip.

        Args:
            surrogate: The linear model. Any flips tried on it are undone afterwards.
            target: The node to attack.
            classes: The class of each node, as far as the attacker knows it.
        """

    def check(self, data: Data) -> None:
        require_split(data, type(self).__name__)
        if not isinstance(self.targets, str):
            chosen_targets(self.targets, data, self.seed)

    def members(self, threat: Threat) -> list[Member]:
        (own,) = super().members(threat)
        mimic = Member(f"{own.name} on the victim's answers", replace(self, victim_evidence=True), True)
        return [own, mimic] if threat.adaptive else [own]

    def perturb(self, problem: Problem) -> dict[int, Perturbation]:
        view, limits = problem.view, problem.limits
        nothing = Perturbation.of(view, torch.empty(2, 0))
        surrogate = LocalSurrogate(view.edge_index, self._evidence(problem))
        known = (view.y != UNKNOWN) & (view.train_mask | self.reads_test_labels)
        classes = np.where(known.cpu().numpy(), view.y.cpu().numpy(), surrogate.clean_logits.argmax(1))
        everyone, survives = np.arange(view.num_nodes), _surviving_pairs(problem)
        reachable = ~np.isin(everyone, self.avoid) & (True if limits is None else limits.cpu().numpy() > 0)
        if problem.victim is not None and problem.victim.patch is not None:
            reachable &= ~problem.victim.patch.extended(view.num_nodes).is_anchor.numpy()
        perturbations = {}
        for node in progress(self._chosen(view, surrogate, classes), type(self).__name__, unit="target"):
            budget = target_budget(self.flips_per_target, len(surrogate.neighbours(node)))
            ends = reachable & (everyone != node) & (True if survives is None else survives[node].cpu().numpy())
            with surrogate.scratch():
                found = self.search(surrogate, Target(node, int(classes[node]), budget, ends), classes)
            flips = torch.tensor(found, dtype=torch.long).view(-1, 2).T
            perturbations[node] = nothing.with_flips(
                flips if limits is None else flips[:, within_limits(flips, limits)], budget
            )
        return perturbations

    def _evidence(self, problem: Problem) -> Tensor:
        if self.victim_evidence and problem.victim is not None:
            return evidence_of(problem.victim, problem.graph)
        model = train_surrogate(LinearGCN, problem.view, self.seed) if self.model is None else self.model
        return class_evidence(model, node_features(problem.view))

    def _chosen(self, data: Data, surrogate: LocalSurrogate, classes: np.ndarray) -> list[int]:
        if not isinstance(self.targets, str):
            return chosen_targets(self.targets, data, self.seed)
        # Of the test nodes classified correctly: the 10 surest, the 10 least sure, and 20 others.
        nodes = np.array(chosen_targets(int(held_out(data).sum()), data, self.seed))
        margin = margins(torch.from_numpy(surrogate.clean_logits).softmax(1), torch.from_numpy(classes)).numpy()
        nodes = nodes[margin[nodes] > 0]
        ranked = nodes[margin[nodes].argsort()].tolist()
        return list(dict.fromkeys(ranked[-10:] + ranked[:10] + nodes.tolist()))[:40]


def _surviving_pairs(problem: Problem) -> Tensor | None:
    purifier = problem.victim and problem.victim.purifier
    return purifier.surviving_pairs(problem.view) if purifier else None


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
