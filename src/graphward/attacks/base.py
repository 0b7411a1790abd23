"""The base classes of attacks. They seed the search, hide test labels, and check and cache the flips."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.classifiers.classifier import Classifier
from graphward.graph.content import content_digest
from graphward.graph.edges import pairs_of, with_pairs
from graphward.graph.labels import hide_test_labels, with_usual_types
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.support.cache import NO_CACHE, Cache, Entry
from graphward.support.errors import GraphwardError, check_choice, check_count
from graphward.support.fingerprint import identity
from graphward.support.progress import progress
from graphward.threats import Budget, Goal, Perturbation, Threat
from graphward.threats.budget import within_limits

log = logging.getLogger("graphward")

_SECONDS_BETWEEN_SAVES = 10
_BUDGETS = {
    "flips": "budget of edge flips, such as attack.rate. Leave that out, or use siege or prbcd.",
    "features": "budget on features, such as attack.bits. Leave that out, or use feature_pgd or siege.",
    "injection": "attack.injected. Leave that out, or use injection_pgd, tdgia, agia or siege.",
}


@dataclass(frozen=True)
class Trial:
    """One attacked graph. It is judged on `targets`, or on all test nodes if that is None."""

    perturbation: Perturbation
    budget: int
    targets: list[int] | None = None
    cached: bool = False


@dataclass(frozen=True)
class Problem:
    """What an attack's search is given. Test labels are hidden, unless the attack declares `reads_test_labels`.

    Args:
        view: The graph made undirected and unweighted, and without loops.
        graph: The graph as it is.
        victim: The classifier under attack if the threat is adaptive, and else None.
        goal: What the attacker wants.
        limits: For each node, the most flips that it may take part in. None sets no limit.
    """

    view: Data
    graph: Data
    victim: Classifier | None = None
    goal: Goal = field(default_factory=Goal)
    limits: Tensor | None = None


class Member(NamedTuple):
    """One of the attacks whose worst case is kept."""

    name: str
    attack: "Attacker"
    adaptive: bool
    is_fallback: bool = False  # runs only if another member could not


@dataclass(kw_only=True)
class Attacker(ABC):
    """The base of all attacks. Every argument of an attack is given by keyword.

    Args:
        seed: The seed of the attack's random choices, and of any surrogate model that it trains.

    Example:
        >>> from graphward.attacks import Random
        >>> Random(seed=1)(data, budget=5).flips.equal(Random(seed=1)(data, budget=5).flips)
        True
    """

    threat: ClassVar[str] = "poisoning"  # the stage that it is usually run at
    cacheable: ClassVar[bool] = True
    adapts: ClassVar[bool] = False  # it can make use of the classifier
    aims_at_classes: ClassVar[bool] = False  # it can follow a goal that names classes
    kinds: ClassVar[tuple[str, ...]] = ("flips",)  # of the budgets that it can spend

    seed: int = 0

    def __post_init__(self) -> None:
        check_count("attack.seed", self.seed)

    @property
    def reads_test_labels(self) -> bool:
        """Test labels are hidden from an attack unless it declares this."""
        return False

    def resolved(self, data: Data, budget: int) -> dict[str, Any]:
        """The values that its `auto` settings take on this graph, for the record."""
        return {}

    def complete(self, threat: Threat) -> Threat:
        """Fill in what the threat leaves to the attack, and refuse one that the attack cannot carry out."""
        name = type(self).__name__
        if (kind := threat.constraint.kind) not in self.kinds:
            raise GraphwardError(f"{name} takes no {_BUDGETS[kind]}")
        if threat.adaptive and not self.adapts:
            raise GraphwardError(f"{name} cannot adapt to a defense. With attack.adaptive=true, use siege or prbcd.")
        if threat.goal.names_classes and not self.aims_at_classes:
            raise GraphwardError(f"{name} cannot aim at a class. Use siege, suite or prbcd.")
        return replace(threat, stage=self.threat) if threat.stage == "auto" else threat

    def members(self, threat: Threat) -> list[Member]:
        """The attacks to run under this threat."""
        return [Member(type(self).__name__.lower(), self, threat.adaptive)]

    @abstractmethod
    def admit(self, data: Data, threat: Threat) -> int:
        """Refuse, cheaply, a graph that it could not attack. Returns the most edges that the graph may gain."""

    @abstractmethod
    def run(self, classifier: Classifier | None, data: Data, threat: Threat, cache: Cache = NO_CACHE) -> list[Trial]:
        """Attack `data`, and `classifier` if the threat is adaptive."""

    @contextmanager
    def problem(self, classifier: Classifier | None, data: Data, threat: Threat) -> Iterator[Problem]:
        """Seeds PyTorch for the search, and gives it no more than the attacker may know."""
        graph = with_usual_types(data) if self.reads_test_labels else hide_test_labels(data)
        view = with_pairs(graph, pairs_of(data))
        view.edge_weight = None
        victim = classifier if threat.adaptive else None
        with seeded(self.seed), fixed_inputs(), torch.enable_grad():
            yield Problem(view, graph, victim, threat.goal.measured(data), threat.constraint.node_limits(data))

    def cache_entry(
        self, classifier: Classifier | None, data: Data, threat: Threat, cache: Cache, budget: Any
    ) -> AbstractContextManager[Entry]:
        """Its flips are made once for every defense, model and process that asks for them."""
        if not self.cacheable or cache.folder is None:
            return NO_CACHE.entry("attack", None)
        victim = classifier.identity() if classifier and threat.adaptive else "unknown"
        key = (content_digest(data), identity([self, threat.goal, threat.constraint.local]), victim, budget)
        return (NO_CACHE if victim is None else cache).entry("attack", key)


@dataclass(kw_only=True)
class UsesLabels(Attacker, ABC):
    """The base of the attacks that can work with or without the test labels.

    Args:
        labels: With `predicted`, the attacker knows the training labels and takes a model's predictions for the
            rest. With `ground_truth` it also reads the test labels, which makes the attack stronger.
    """

    labels: str = "predicted"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("attack.labels", self.labels, ("predicted", "ground_truth"))

    @property
    def reads_test_labels(self) -> bool:
        return self.labels == "ground_truth"


@dataclass(kw_only=True)
class Attack(Attacker, ABC):
    """The base of the global attacks, which flip node pairs to lower the score on all test nodes.

    To flip a pair is to insert its edge if the graph lacks it, and else to delete it. To add an attack, subclass this
    as a dataclass and write `search`.

    Example:
        >>> from graphward.attacks import Attack
        >>> class DeleteFirstEdges(Attack):
        ...     def search(self, data, budget):
        ...         return data.edge_index[:, data.edge_index[0] < data.edge_index[1]][:, :budget]
        >>> len(DeleteFirstEdges()(data, budget=10))
        10
    """

    # Whether the flips for a budget are the first of those for a larger one.
    has_prefixes: ClassVar[bool] = False

    @abstractmethod
    def search(self, data: Data, budget: int) -> Tensor:
        """Return at most `budget` flips as a 2 x k tensor. `data` is undirected, and its test labels are hidden."""

    def solve(self, problem: Problem, budget: int, stored: Tensor | None, store: Entry) -> Tensor:
        """Override this as well as `search` to use the classifier, the goal or the limits at each node.

        Args:
            problem: The graph, and all else that the attacker knows.
            budget: The number of flips allowed.
            stored: Cached flips for a smaller budget, from which the search may continue.
            store: The cache entry, to which a long search may write its progress.
        """
        return Perturbation.of(problem.view, self.search(problem.view, budget), budget).flips

    def is_directed_on(self, data: Data) -> bool:
        """Whether its flips are single directed edges on this graph, and not pairs."""
        return False

    def budget(self, data: Data, rate: float | None) -> int:
        """Flips as a share of the undirected edges, rounded down."""
        return Budget(rate=rate).total(data)

    def check(self, data: Data, budget: int) -> None:
        """Refuse, cheaply, a graph or budget that `search` could not handle."""
        pairs = data.num_nodes * (data.num_nodes - 1) // 2
        if check_count("The budget", budget) > pairs:
            raise GraphwardError(f"A budget of {budget:,} exceeds the graph's {pairs:,} pairs. Lower attack.rate.")

    def complete(self, threat: Threat) -> Threat:
        if threat.goal.targets is not None or threat.constraint.flips_per_target is not None:
            raise GraphwardError(
                f"{type(self).__name__} is global, and takes neither attack.targets nor attack.flips_per_target."
            )
        return super().complete(threat)

    def allowed(self, data: Data, constraint: Budget) -> int:
        plain = constraint.flips is None and constraint.rate_of == "edges"
        return self.budget(data, constraint.rate) if plain else constraint.total(data)

    def admit(self, data: Data, threat: Threat) -> int:
        self.check(data, budget := self.allowed(data, threat.constraint))
        return budget

    def __call__(self, data: Data, budget: int) -> Perturbation:
        """Attack `data` with at most `budget` flips, without knowing the classifier."""
        return self.run(None, data, self.complete(Threat(constraint=Budget(flips=budget))))[0].perturbation

    def run(self, classifier: Classifier | None, data: Data, threat: Threat, cache: Cache = NO_CACHE) -> list[Trial]:
        budget = self.admit(data, threat)
        nothing = Perturbation.of(data, torch.empty(2, 0), directed=self.is_directed_on(data))
        if budget == 0:
            return [Trial(nothing, 0)]
        with self.cache_entry(classifier, data, threat, cache, None if self.has_prefixes else budget) as store:
            stored = store.read()
            flips = None if stored is None else torch.from_numpy(stored["flips"]).to(data.edge_index.device)
            cached = flips is not None and (flips.shape[1] >= budget or not self.has_prefixes)
            if flips is None or not cached:
                with self.problem(classifier, data, threat) as problem:
                    flips = self.solve(problem, budget, flips, store)
                flips = flips[:, within_limits(flips, problem.limits)]
                store.write({"flips": flips.cpu().numpy()})
        if flips.shape[1] == 0:
            log.warning("%s found no flip to make, so the graph is unchanged.", type(self).__name__)
        return [Trial(nothing.with_flips(flips[:, :budget]), budget, cached=cached)]


@dataclass(kw_only=True)
class GreedyAttack(Attack):
    """The base of the global attacks that choose their flips one round after another, whatever the budget.

    To add one, subclass this as a dataclass and write `rounds`. One cached run then serves every smaller budget, and a
    larger budget continues it.

    Example:
        >>> from graphward.attacks import GreedyAttack
        >>> class DeleteFirstEdges(GreedyAttack):
        ...     def rounds(self, data, flips):
        ...         edges = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
        ...         return (edges[:, : count + 1] for count in range(flips.shape[1], edges.shape[1]))
        >>> len(DeleteFirstEdges()(data, budget=10))
        10
    """

    has_prefixes: ClassVar[bool] = True

    @abstractmethod
    def rounds(self, data: Data, flips: Tensor) -> Iterator[Tensor]:
        """Continue the attack on `data` from the 2 x k tensor `flips`. After each round, yield all flips so far."""

    def rounds_on(self, problem: Problem, flips: Tensor) -> Iterator[Tensor]:
        """Override this too, to use the victim or the limits at each node."""
        return self.rounds(problem.view, flips)

    def search(self, data: Data, budget: int) -> Tensor:
        return self.solve(Problem(data, data), budget, None, Entry())[:, :budget]

    def solve(self, problem: Problem, budget: int, stored: Tensor | None, store: Entry) -> Tensor:
        """Whole rounds are kept, even past the budget, so that a larger one can go on from them."""
        flips = problem.view.edge_index[:, :0] if stored is None else stored
        saved = time.monotonic()
        with progress(None, type(self).__name__, total=budget, initial=flips.shape[1], unit="flip") as bar:
            for flips in self.rounds_on(problem, flips):  # noqa: B020
                if flips.shape[1] >= budget:
                    break
                bar.update(flips.shape[1] - bar.n)
                if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                    store.write({"flips": flips[:, within_limits(flips, problem.limits)].cpu().numpy()})
                    saved = time.monotonic()
        return flips
