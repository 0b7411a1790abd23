"""`siege`: flips far apart hardly interact, so one query of the real classifier can test hundreds of guesses."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attack, Attacker, Problem, Trial, UsesLabels
from graphward.attacks.nodes.siege import NodeSiege
from graphward.attacks.siege.campaign import Campaign
from graphward.attacks.siege.fewest import Fewest, Found
from graphward.attacks.siege.proposals import Proposer
from graphward.attacks.siege.state import State, Victim
from graphward.attacks.surrogate import believed_labels, evidence_of
from graphward.attacks.targeted.base import target_trials
from graphward.classifiers.classifier import Classifier
from graphward.classifiers.oracle import NO_FLIPS, Oracle
from graphward.graph.edges import degrees, is_directed, pairs_of
from graphward.graph.labels import held_out
from graphward.support.cache import NO_CACHE, Cache, Entry
from graphward.support.errors import GraphwardError, check_count
from graphward.support.progress import progress
from graphward.threats import Perturbation, Threat
from graphward.threats.budget import target_budget


@dataclass(kw_only=True)
class Siege(Attack, UsesLabels):
    """Graphward's own attack, which searches for harmful flips by querying the classifier.

    It needs no gradient and no edge weights, so it can attack any classifier, and it is always adaptive. It attacks
    single nodes if the threat's goal has targets. On a directed graph each flip is one directed edge. Under a budget on
    features or new nodes it searches for those, and flips no other edge.

    Args:
        labels: `ground_truth` reads the test labels. `predicted` takes the classifier's own predictions in their place.
        effort: The number of queries in each round. Time grows in proportion.

    Example:
        >>> from graphward.attacks import Siege
        >>> found = graphward.evaluate(classifier, data, Siege(effort=1), rate=0.01)
        >>> len(found.perturbation)
        5
    """

    threat: ClassVar[str] = "evasion"
    adapts: ClassVar[bool] = True
    aims_at_classes: ClassVar[bool] = True
    has_prefixes: ClassVar[bool] = True
    kinds: ClassVar[tuple[str, ...]] = ("flips", "features", "injection")

    labels: str = "ground_truth"
    effort: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("attack.effort", self.effort, 1)

    def is_directed_on(self, data: Data) -> bool:
        return is_directed(data)

    @property
    def on_nodes(self) -> NodeSiege:
        return NodeSiege(seed=self.seed, labels=self.labels, effort=self.effort)

    def complete(self, threat: Threat) -> Threat:
        if threat.constraint.kind != "flips":
            return self.on_nodes.complete(replace(threat, knowledge="adaptive"))
        if isinstance(threat.goal.targets, str):
            raise GraphwardError(f"attack.targets must be a count or a list here, not {threat.goal.targets!r}.")
        unused: dict[str, Any] = dict.fromkeys(
            ["flips_per_target"] if threat.goal.targets is None else ["rate", "flips"]
        )
        return Attacker.complete(
            self, replace(threat, knowledge="adaptive", constraint=replace(threat.constraint, **unused))
        )

    def admit(self, data: Data, threat: Threat) -> int:
        if threat.constraint.kind != "flips":
            return self.on_nodes.admit(data, threat)
        if threat.goal.targets is None:
            return super().admit(data, threat)
        threat.goal.target_nodes(data, self.seed)
        return 0

    def run(self, classifier: Classifier | None, data: Data, threat: Threat, cache: Cache = NO_CACHE) -> list[Trial]:
        threat = self.complete(threat)
        if threat.constraint.kind != "flips":
            return self.on_nodes.run(classifier, data, threat, cache)
        if threat.goal.targets is None:
            return super().run(classifier, data, threat, cache)
        perturb = partial(self._each_alone, threat.goal.target_nodes(data, self.seed), threat)
        return target_trials(self, perturb, classifier, data, threat, cache, threat.constraint.flips_per_target)

    def search(self, data: Data, budget: int) -> Tensor:
        return self.solve(Problem(data, data), budget, None, Entry())

    def solve(self, problem: Problem, budget: int, stored: Tensor | None, store: Entry) -> Tensor:
        labels = self._labels(problem)
        stakes = held_out(problem.graph).cpu() & problem.goal.concerns(labels)
        if not stakes.any():
            raise GraphwardError("No test node is one that the attack's goal concerns.")
        flips = NO_FLIPS
        with progress(None, "Siege", total=budget, unit="flip") as bar:
            for flips in Campaign(*_start(problem, labels, stakes), self.effort).rounds():
                if flips.shape[1] >= budget:
                    break
                bar.update(flips.shape[1] - bar.n)
        return flips

    def fewest(self, problem: Problem, labels: Tensor, most: Tensor, least: Tensor) -> Found:
        """For each node, the fewest flips found, from `least` to `most`, that take it away from its label."""
        # A few nodes get more tries each, since they fill only a part of each query.
        patience = self.effort * (2 if int((most > 0).sum()) < len(most) // 2 else 1)
        return Fewest(*_start(problem, labels, most > 0), most, least, patience).search()

    def _each_alone(self, targets: list[int], threat: Threat, problem: Problem) -> dict[int, Perturbation]:
        degree = degrees(pairs_of(problem.view), problem.view.num_nodes).tolist()
        most = torch.zeros(len(degree), dtype=torch.long)
        most[targets] = torch.tensor([target_budget(threat.constraint.flips_per_target, degree[t]) for t in targets])
        # A target gets all of its flips, which then hold for every repeat and after retraining too.
        groups = self.fewest(problem, self._labels(problem), most, most).groups
        nothing = Perturbation.of(problem.graph, NO_FLIPS, directed=is_directed(problem.graph))
        flips = dict(zip(groups.victims.tolist(), groups.flips.split(groups.sizes.tolist(), dim=1), strict=False))
        return {node: nothing.with_flips(flips.get(node, NO_FLIPS)) for node in targets}

    def _labels(self, problem: Problem) -> Tensor:
        if problem.victim is None:
            raise GraphwardError(
                "Siege attacks a classifier. Call graphward.evaluate(classifier, data, Siege(), threat)."
            )
        return believed_labels(problem.victim, problem.graph, self.reads_test_labels).cpu()


def _start(problem: Problem, labels: Tensor, stakes: Tensor) -> tuple[State, Proposer]:
    classifier, graph = problem.victim, problem.graph
    assert classifier is not None
    limits = None if problem.limits is None else problem.limits.cpu()
    victim = Victim(Oracle(classifier, graph), labels, problem.goal, is_directed(graph), limits)
    clean = State(victim, NO_FLIPS)
    weights = problem.goal.weights(labels[stakes])
    worth = torch.zeros(len(labels)).masked_scatter_(stakes, weights / weights.max() if len(weights) else weights)
    return clean, Proposer(clean, victim.contest(evidence_of(classifier, graph).float().cpu()), worth)
