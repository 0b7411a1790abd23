"""What a defense's author writes, and what is done for them."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from graphward.defenses.judges import Judge, RetrainingJudge
from graphward.defenses.selection import Candidate, select
from graphward.graph.labels import hide_test_labels, require_split
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError


@dataclass(frozen=True)
class Purified:
    data: Data
    settings: dict[str, Any]  # with whatever `auto` chose
    scores: Tensor | None  # for each pair of the input, low if suspect


class Purifier(BaseTransform):
    """A PyG transform that purifies a graph, and can tell what it chose."""

    @abstractmethod
    def purify(self, data: Data, judge: Judge | None = None, cache: Cache = NO_CACHE) -> Purified:
        """`judge` decides the `auto` settings. The default one suits a model that is yet to be trained."""

    @abstractmethod
    def check(self, data: Data, inserted: int = 0) -> None:
        """Refuse, cheaply, a graph that it could not purify, even after an attack inserts that many edges."""

    def pinned(self, settings: dict[str, Any]) -> "Purifier":
        """The same method, with the settings that `purify` reported in place of `auto`."""
        if not is_dataclass(self):
            return self
        return replace(self, **{each.name: settings[each.name] for each in fields(self) if each.name in settings})

    def links(self) -> list["Purifier"]:
        """The single methods that it is made of."""
        return [self]

    def forward(self, data: Data) -> Data:
        return self.purify(data).data


class Defense(Purifier):
    """A single method. Subclass it as a dataclass, and write `candidates`."""

    @abstractmethod
    def candidates(self, data: Data, cache: Cache) -> Sequence[Candidate]:
        """One candidate if every setting is given, else one for each that `auto` may take. Test labels are hidden."""

    def auto_settings(self) -> list[str]:
        """The names of the settings that need validation nodes."""
        return []

    def check(self, data: Data, inserted: int = 0) -> None:
        if names := self.auto_settings():
            keys = " and ".join(f"defense.{name}" for name in names)
            require_split(data, f"Choosing {keys}", f"Without them, give a value for {keys}.")

    def purify(self, data: Data, judge: Judge | None = None, cache: Cache = NO_CACHE) -> Purified:
        self.check(data)
        if data.get("x") is not None and not data.x.sum().isfinite() and not data.x.to_dense().isfinite().all():
            raise GraphwardError("The features hold NaN or infinity. Fill those values in first.")
        visible = hide_test_labels(data)
        with seeded(0), fixed_inputs():
            candidates = self.candidates(visible, cache)
            chosen = candidates[0] if len(candidates) == 1 else select(candidates, judge or RetrainingJudge(visible))
            purified = copy.copy(chosen.build())
        purified.y = data.get("y")
        return Purified(purified, chosen.settings, chosen.scores)


@dataclass
class NoDefense(Defense):
    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        return [Candidate(lambda: data)]


@dataclass
class TransformDefense(Defense):
    """Any function from `Data` to `Data`, such as one of PyG's transforms."""

    transform: Callable[[Data], Data]

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        purified = self.transform(data.clone())  # it may edit its argument
        if not isinstance(purified, Data) or purified.num_nodes != data.num_nodes:
            raise GraphwardError(f"The defense {self.transform!r} must return a Data with the same nodes.")
        return [Candidate(lambda: purified)]


@dataclass
class Chain(Purifier):
    """One defense and then another, each choosing its settings on the graph that it is given."""

    first: Purifier
    then: Purifier

    def check(self, data: Data, inserted: int = 0) -> None:
        self.first.check(data, inserted)
        self.then.check(data, inserted)

    def purify(self, data: Data, judge: Judge | None = None, cache: Cache = NO_CACHE) -> Purified:
        first = self.first.purify(data, judge, cache)
        second = self.then.purify(first.data, judge, cache)
        return Purified(second.data, {**first.settings, "then": second.settings}, first.scores)

    def pinned(self, settings: dict[str, Any]) -> "Chain":
        return Chain(self.first.pinned(settings), self.then.pinned(settings["then"]))

    def links(self) -> list[Purifier]:
        return self.first.links() + self.then.links()
