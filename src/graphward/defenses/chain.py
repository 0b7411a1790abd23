"""Several defenses, one after another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.transforms import Compose

from graphward.defenses.base import Defense, NoDefense, Purified, Purifier, TransformDefense
from graphward.defenses.patch import PatchDefense
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError, check_type


@dataclass
class Chain(Purifier):
    """Applies one purifier and then another. `Classifier` makes a chain of any list of defenses.

    Each chooses its settings on the graph that it is given, and the steps share the tolerance equally.

    Args:
        first: The purifier that runs first.
        then: The purifier that runs on its result.

    Example:
        >>> from graphward.defenses import GDC, Chain, Jaccard
        >>> Chain(Jaccard(threshold=0.1), GDC(alpha=0.15, k=8)).purify(data).settings["then"]["k"]
        8
    """

    first: Purifier
    then: Purifier

    def __post_init__(self) -> None:
        for step in (self.first, self.then):
            check_type("Each step of a Chain", step, Purifier, "a purifier, such as TransformDefense(function)")

    def check(self, data: Data, inserted: int = 0) -> None:
        self.first.check(data, inserted)
        self.then.check(data, inserted)

    def purify(
        self,
        data: Data,
        *,
        tolerance: float = 0,
        metric: str = "auto",
        models: Sequence[nn.Module] = (),
        cache: Cache = NO_CACHE,
    ) -> Purified:
        """The steps share the tolerance equally."""
        own = tolerance * len(self.first.steps()) / len(self.steps())
        first = self.first.purify(data, tolerance=own, metric=metric, models=models, cache=cache)
        second = self.then.purify(first.data, tolerance=tolerance - own, metric=metric, models=models, cache=cache)
        settings = {**first.settings, "then": second.settings}
        return Purified(second.data, settings, first.scores, Chain(first.fitted, second.fitted))

    def steps(self) -> list[Defense]:
        return self.first.steps() + self.then.steps()

    def surviving_pairs(self, clean: Data) -> Tensor | None:
        first, then = self.first.surviving_pairs(clean), self.then.surviving_pairs(self.first(clean))
        return first if then is None else then if first is None else first & then


@stand_in.register
def _(defense: Chain, clean: Data) -> StandIn:
    first, then = stand_in(defense.first, clean), stand_in(defense.then, defense.first(clean))
    return lambda edge_index, weight: then(*first(edge_index, weight))


Step = Purifier | PatchDefense | Callable[[Data], Data]


def _flattened(defense: Any) -> list[Any]:
    parts = defense.transforms if isinstance(defense, Compose) else defense
    if isinstance(parts, list | tuple):
        return [step for part in parts for step in _flattened(part)]
    return [] if defense is None else [defense]


def purifier_and_patch(defense: Step | Sequence[Step] | None) -> tuple[Purifier, PatchDefense | None]:
    """Any number of defenses, as one chain of purifiers and at most one patch."""
    steps = _flattened(defense)
    for step in steps:
        if isinstance(step, type) or not (callable(step) or isinstance(step, PatchDefense)):
            raise GraphwardError(f"A defense is an object such as Talos(), or a function of a Data, not {step!r}.")
    patches = [step for step in steps if isinstance(step, PatchDefense)]
    if len(patches) > 1:
        raise GraphwardError("A chain of defenses takes one patch at most.")
    purifiers: list[Purifier] = [
        step if isinstance(step, Purifier) else TransformDefense(step)
        for step in steps
        if not isinstance(step, PatchDefense | NoDefense)
    ]
    chain = reduce(lambda rest, first: Chain(first, rest), reversed(purifiers)) if purifiers else NoDefense()
    return chain, next(iter(patches), None)
