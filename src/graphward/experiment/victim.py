"""A purifier and then a model, as they meet an attacked graph under a threat model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch_geometric.data import Data

from graphward.defenses.base import Purified, Purifier
from graphward.defenses.judges import FrozenJudge
from graphward.experiment.architecture import Architecture, accuracies
from graphward.experiment.record import Stopwatch
from graphward.experiment.trained_models import train_once
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.fingerprint import method_identity
from graphward.training.fitting import Fit


@dataclass(frozen=True)
class Trained:
    given: Data
    purified: Purified
    fits: list[Fit]


@dataclass(frozen=True)
class Answer:
    trained: Trained
    purified: Purified  # the graph that was classified
    accuracies: dict[str, list[float]]


@dataclass(frozen=True)
class Victim:
    """Under poisoning it trains on the attacked graph. Under evasion it trains before, and its weights stay frozen.

    An `inductive` victim trains without the test nodes, so that it cannot win by remembering their clean edges.
    """

    clean: Data
    defense: Purifier
    architecture: Architecture
    threat: str
    inductive: bool
    cache: Cache
    clock: Stopwatch

    @cached_property
    def before_attack(self) -> Trained:
        graph = self.clean.subgraph(~self.clean.test_mask) if self.inductive else self.clean
        return self._trained_on(graph, self.cache)

    def meet(self, graph: Data) -> Answer:
        """`graph` is `clean` itself, or an attacked copy."""
        poisoned = self.threat == "poisoning" and graph is not self.clean
        trained = self._trained_on(graph) if poisoned else self.before_attack
        purified, models = trained.purified, [fit.model for fit in trained.fits]
        if graph is not trained.given:
            with self.clock("defense"):
                purified = self.defense.purify(graph, FrozenJudge(graph, models), self.cache)
        with self.clock("evaluate"):
            return Answer(trained, purified, accuracies(models, purified.data))

    @property
    def identity(self) -> Any:
        defenses = [method_identity(link) for link in self.defense.links()]
        return (defenses, self.architecture.identity, self.threat, self.inductive)

    def _trained_on(self, graph: Data, models: Cache = NO_CACHE) -> Trained:
        with self.clock("defense"):
            purified = self.defense.purify(graph, cache=self.cache)
        return Trained(graph, purified, train_once(self.architecture, purified.data, models, self.clock))
