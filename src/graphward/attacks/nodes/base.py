"""The base of the attacks on features and by injection. It chooses their targets and caches their results."""

import logging
from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attacker, Problem, Trial
from graphward.classifiers.classifier import Classifier
from graphward.graph.labels import held_out
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError
from graphward.support.fingerprint import identity
from graphward.support.memory import require_memory
from graphward.support.progress import progress
from graphward.threats import Budget, Perturbation, Threat
from graphward.threats.feature_space import FeatureSpace
from graphward.threats.node_rules import NodeRules

log = logging.getLogger("graphward")

_DEFAULTS: dict[str, dict[str, Any]] = {"features": {"bits": 3, "radius": 0.1}, "injection": {"injected": 60}}
_COPIES = 6  # of the features, at the peak of a search


@dataclass(frozen=True)
class Task:
    """What `NodeAttack.perturb` is asked to do: find one attacked graph. The attack's base class makes it.

    Args:
        victims: The nodes to misclassify: all test nodes, or one target.
        budget: What may be changed.
        space: The values that features can take. Its `low` and `high` give the range of each column.
        controlled: In a feature attack, the nodes whose features may change.
        columns: A mask of the features that may be set.

    Example:
        >>> from graphward.attacks import NodeAttack, Perturbation, Task
        >>> class Describe(NodeAttack):
        ...     def perturb(self, problem, task: Task):
        ...         print(task.controlled.tolist(), task.budget.bits)
        ...         return Perturbation.of_features(problem.graph, task.controlled, problem.graph.x[task.controlled])
        >>> _ = Describe()(data, graphward.Budget(bits=2, controlled=[3, 7]))
        [3, 7] 2
    """

    victims: Tensor
    budget: Budget
    space: FeatureSpace
    controlled: Tensor
    columns: Tensor


Search = Callable[[Task], Perturbation]


@dataclass(kw_only=True)
class NodeAttack(Attacker, ABC):
    """The base of the attacks that change the features of nodes, or inject new nodes.

    To add one, subclass this as a dataclass, set `kinds` to `("features",)` or `("injection",)`, and write `perturb`.
    If the goal has targets, each is attacked alone with the whole budget. If the budget gives no amount, it is
    `bits=3, radius=0.1` for features and `injected=60` for an injection.

    Example:
        >>> from graphward.attacks import NodeAttack, Perturbation
        >>> class LinkOneCopy(NodeAttack):
        ...     kinds = ("injection",)
        ...     def perturb(self, problem, task):
        ...         edge = [[int(task.victims[0])], [problem.graph.num_nodes]]
        ...         return Perturbation.of_injection(problem.graph, problem.graph.x[:1], edge)
        >>> LinkOneCopy()(data).apply(data).num_nodes
        201
    """

    threat: ClassVar[str] = "evasion"
    kinds: ClassVar[tuple[str, ...]] = ("features", "injection")

    def perturb(self, problem: Problem, task: Task) -> Perturbation:
        """Return the result of `Perturbation.of_features` or `Perturbation.of_injection` on `problem.graph`.

        Args:
            problem: The graph, and all else that the attacker knows.
            task: The nodes to misclassify, and what may be changed.
        """
        return self.prepared(problem)(task)

    def prepared(self, problem: Problem) -> Search:
        """Override this in place of `perturb` to do once what all targets share, such as training a surrogate."""
        if type(self).perturb is NodeAttack.perturb:
            raise GraphwardError(f"{type(self).__name__} needs a method perturb(problem, task).")
        return partial(self.perturb, problem)

    def complete(self, threat: Threat) -> Threat:
        budget = threat.constraint
        if isinstance(threat.goal.targets, str):
            raise GraphwardError(f"attack.targets must be a count or a list here, not {threat.goal.targets!r}.")
        kind = self.kinds[0] if budget.is_open else budget.kind
        if kind in self.kinds and all(getattr(budget, name) is None for name in _DEFAULTS[kind]):
            budget = replace(budget, **_DEFAULTS[kind])
        return super().complete(replace(threat, constraint=budget))

    def admit(self, data: Data, threat: Threat) -> int:
        budget, rules, injected = threat.constraint, NodeRules(data, threat), threat.constraint.injected or 0
        if data.get("x") is not None:
            size = (data.num_nodes + injected) * data.x.numel() // data.num_nodes * 4 * _COPIES
            require_memory(size, type(self).__name__, "Use fewer features or new nodes, or an attack on edges.")
        targets = self._targets(data, threat)
        rules.check(targets[0])
        return injected * budget.edges_each

    def __call__(self, data: Data, budget: Budget | None = None) -> Perturbation:
        """Attack all test nodes of `data` within `budget`, without knowing the classifier."""
        return self.run(None, data, Threat(constraint=budget or Budget()))[0].perturbation

    def run(self, classifier: Classifier | None, data: Data, threat: Threat, cache: Cache = NO_CACHE) -> list[Trial]:
        threat = self.complete(threat)
        budget, targets = threat.constraint, self._targets(data, threat)
        flips = (budget.injected or 0) * budget.edges_each
        if not (budget.bits or budget.radius or budget.injected):
            return [Trial(Perturbation.of(data, data.edge_index[:, :0]), 0, each) for each in targets]
        columns = [data.get("schema", {}).get(key) for key in ("features", "encoders")]  # which the budget names
        with self.cache_entry(classifier, data, threat, cache, identity([budget, columns])) as entry:
            if (stored := entry.read()) is None:
                made = self._search_each(classifier, data, threat, targets)
                entry.write({f"{at}.{key}": each for at, one in enumerate(made) for key, each in one.arrays().items()})
            else:
                parts: list[dict[str, Any]] = [{} for _ in targets]
                for name, array in stored.items():
                    at, key = name.split(".")
                    parts[int(at)][key] = array
                made = [Perturbation.from_arrays(part, data) for part in parts]
        if not any(made):
            log.warning("The attack found no change that does harm, so the graph is as it was.")
        return [Trial(one, flips, each, stored is not None) for one, each in zip(made, targets, strict=True)]

    def _search_each(
        self, classifier: Classifier | None, data: Data, threat: Threat, targets: list[list[int] | None]
    ) -> list[Perturbation]:
        rules, budget, made = NodeRules(data, threat), threat.constraint, []
        with self.problem(classifier, data, threat) as problem:
            search = self.prepared(problem)
            for each in progress(targets, type(self).__name__, unit="target") if len(targets) > 1 else targets:
                victims = held_out(data).nonzero().flatten() if each is None else data.edge_index.new_tensor(each)
                if budget.kind == "features":
                    task = Task(victims, budget, rules.space, rules.controlled(each), rules.columns)
                else:
                    task = Task(victims, budget, rules.space, victims[:0], rules.space.low < rules.space.high)
                if not isinstance(found := search(task), Perturbation):
                    raise GraphwardError(
                        f"{type(self).__name__} must return a Perturbation, not {type(found).__name__}."
                    )
                made.append(found)
        return made

    def _targets(self, data: Data, threat: Threat) -> list[list[int] | None]:
        if isinstance(threat.goal.targets, str | None):
            return [None]
        return [[node] for node in threat.goal.target_nodes(data, self.seed)]
