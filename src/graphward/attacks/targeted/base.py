"""The base of the attacks on single nodes, and the caching of their flips."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch_geometric.data import Data

from graphward.attacks.base import Attacker, Problem, Trial
from graphward.classifiers.classifier import Classifier
from graphward.graph.edges import degrees, pairs_of
from graphward.graph.labels import with_labelled_test_nodes
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError
from graphward.threats import Perturbation, Threat
from graphward.threats.budget import target_budget


@dataclass(kw_only=True)
class TargetedAttack(Attacker, ABC):
    """The base of the attacks on single nodes, which are called targets.

    Each target gets its own attacked graph. To add such an attack, start from `SurrogateAttack`, or else subclass this
    as a dataclass and write `perturb` and `check`. If the threat gives targets or flips, they replace the attack's own.

    Args:
        targets: The nodes to attack, as a list or as a count.
        flips_per_target: The budget of each target: a count, or `degree` for as many flips as it has edges.

    Example:
        >>> from graphward.attacks import Perturbation, TargetedAttack
        >>> class LinkToNodeZero(TargetedAttack):
        ...     def check(self, data): ...
        ...     def perturb(self, problem):
        ...         return {node: Perturbation.of(problem.view, [[0], [node]]) for node in self.targets}
        >>> LinkToNodeZero(targets=[3, 7])(data)[7].flips.T
        tensor([[0, 7]])
    """

    threat: ClassVar[str] = "evasion"
    # Whether all targets share one attacked graph, which is not comparable with attacking each alone.
    joint: ClassVar[bool] = False

    targets: int | str | Sequence[int] | None = None
    flips_per_target: int | str = "degree"

    @abstractmethod
    def perturb(self, problem: Problem) -> dict[int, Perturbation]:
        """Attack the graph in `problem`, and return a perturbation for each target in a dict by node number."""

    @abstractmethod
    def check(self, data: Data) -> None:
        """Refuse, cheaply, a graph or targets that it could not handle."""

    def __call__(self, data: Data) -> dict[int, Perturbation]:
        """Attack each target of `data` without knowing the classifier, and return its perturbation by node number."""
        return {node: trial.perturbation for trial in self.run(None, data, Threat()) for node in trial.targets or ()}

    def complete(self, threat: Threat) -> Threat:
        if threat.constraint.rate is not None or threat.constraint.flips is not None:
            raise GraphwardError(
                f"{type(self).__name__} is targeted, and takes no attack.rate. Set attack.flips_per_target."
            )
        return super().complete(threat)

    def admit(self, data: Data, threat: Threat) -> int:
        self._under(threat).check(data)
        return 0  # a target's flips hardly change the graph's size

    def _under(self, threat: Threat) -> "TargetedAttack":
        given: dict[str, Any] = {"targets": threat.goal.targets, "flips_per_target": threat.constraint.flips_per_target}
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def run(self, classifier: Classifier | None, data: Data, threat: Threat, cache: Cache = NO_CACHE) -> list[Trial]:
        attack = self._under(threat)
        attack.check(data := with_labelled_test_nodes(data))
        trials = target_trials(attack, attack.perturb, classifier, data, threat, cache, attack.flips_per_target)
        if not self.joint:
            return trials
        targets = [node for trial in trials for node in trial.targets or ()]
        return [
            replace(
                trials[0], budget=max(sum(each.budget for each in trials), len(trials[0].perturbation)), targets=targets
            )
        ]


def target_trials(
    attack: Attacker,
    perturb: Callable[[Problem], dict[int, Perturbation]],
    classifier: Classifier | None,
    data: Data,
    threat: Threat,
    cache: Cache,
    flips_per_target: int | str | None,
) -> list[Trial]:
    """A trial for each target that `perturb` attacks, from the cache if they are there."""
    with attack.cache_entry(
        classifier, data, threat, cache, [flips_per_target, threat.adaptive and threat.stage]
    ) as entry:
        if (stored := entry.read()) is not None:
            nothing = Perturbation.of(data, torch.empty(2, 0), directed=bool(stored["directed"]))
            flips = torch.from_numpy(stored["flips"]).split(stored["counts"].tolist(), dim=1)
            made = dict(zip(stored["targets"].tolist(), map(nothing.with_flips, flips), strict=True))
        else:
            with attack.problem(classifier, data, threat) as problem:
                made = perturb(problem)
            if entry.path is not None:
                each = list(made.values())
                joined = torch.cat([one.flips for one in each], dim=1).numpy()
                entry.write(
                    {
                        "targets": list(made),
                        "counts": list(map(len, each)),
                        "flips": joined,
                        "directed": each[0].directed,
                    }
                )
    degree = degrees(pairs_of(data), data.num_nodes).tolist()
    return [
        Trial(perturbation, target_budget(flips_per_target, degree[node]), [node], stored is not None)
        for node, perturbation in made.items()
    ]
