"""The base classes of purifiers, which choose the `auto` settings."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from graphward.defenses.heterophily import gains_clearly, is_heterophilous
from graphward.defenses.judges import HeterophilyJudge, Judge, ModelJudge, RetrainingJudge
from graphward.defenses.selection import CLEAR_ERRORS, TOLERATED_ERRORS, Candidate, select
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.graph.features import require_finite
from graphward.graph.labels import hide_test_labels, require_split, with_usual_types
from graphward.graph.metrics import chosen_metric
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError, check_number


@dataclass(frozen=True)
class Purified:
    """What `Purifier.purify` returns.

    Args:
        data: The cleaned graph.
        settings: The settings that were used, with the values that `auto` chose.
        scores: A score for each undirected edge of the input, where low is suspect. None if the defense has no scores.
        fitted: A purifier that repeats this cleaning on any graph, and needs no labels.

    Example:
        >>> from graphward.defenses import Jaccard
        >>> purified = Jaccard(threshold=0.1).purify(data)
        >>> purified.settings["threshold"], purified.scores.shape
        (0.1, torch.Size([500]))
    """

    data: Data
    settings: dict[str, Any]
    scores: Tensor | None
    fitted: "Purifier"


class Purifier(BaseTransform):
    """The base of the defenses that turn a graph into a cleaner one. It is a PyG transform.

    Calling it returns the cleaned graph. `purify` also tells which settings it chose. To add a purifier, subclass
    `EdgeFilter` or `Defense`.

    Example:
        >>> from graphward.defenses import Jaccard
        >>> purifier = Jaccard(threshold=0.1)
        >>> purifier(data).num_edges < data.num_edges
        True
    """

    @abstractmethod
    def purify(
        self,
        data: Data,
        *,
        tolerance: float = 0,
        metric: str = "auto",
        models: Sequence[nn.Module] = (),
        cache: Cache = NO_CACHE,
    ) -> Purified:
        """Choose the `auto` settings on the validation nodes, and clean the graph with them.

        Args:
            data: The graph. It needs a split only if a setting is `auto`.
            tolerance: How much validation score the choice may give up for protection. At 0 it cleans only if that
                improves the score.
            metric: The metric that the choice serves. Unless it is accuracy, all classes count equally.
            models: Trained models that will read the result. Without them, the choice suits a model yet to be trained.
            cache: Where expensive scores are kept for other runs. By default they are not kept.
        """

    @abstractmethod
    def check(self, data: Data, inserted: int = 0) -> None:
        """Refuse, cheaply, a graph that it could not purify, even after an attack inserts that many edges."""

    @abstractmethod
    def steps(self) -> list["Defense"]:
        """The single methods that it is made of."""

    def surviving_pairs(self, clean: Data) -> Tensor | None:
        """n x n: whether each pair would be kept as an edge. None if it removes no edge by a score."""
        return None

    def forward(self, data: Data) -> Data:
        return self.purify(data).data

    if TYPE_CHECKING:  # PyG declares that a transform returns Any

        def __call__(self, data: Data) -> Data: ...


class Defense(Purifier):
    """The base of a single purifying method. To add one, subclass this as a dataclass and write `candidates`.

    If there are several candidates, the base class chooses among them on the validation nodes.

    Example:
        >>> from graphward.defenses import Candidate, Defense
        >>> class FirstHalfOnly(Defense):
        ...     def candidates(self, data, cache):
        ...         return [Candidate(lambda: data.edge_subgraph((data.edge_index < 100).all(0)))]
        >>> int(FirstHalfOnly()(data).edge_index.max()) < 100
        True
    """

    sets_weights: ClassVar[bool] = False  # its result means nothing to a model that ignores edge weights
    choice_: int | None = None  # once fitted, the place of the chosen candidate

    @abstractmethod
    def candidates(self, data: Data, cache: Cache) -> Sequence[Candidate]:
        """Return a `Candidate` for each choice that `auto` may make, or just one.

        Args:
            data: The graph, with its test labels hidden.
            cache: Where expensive work may be kept for other runs. A defense is free to ignore it.
        """

    def auto_settings(self) -> list[str]:
        """The names of the settings that need validation nodes."""
        return []

    def judge(self, data: Data, metric: str) -> Judge:
        """What compares the candidates where no trained model is given."""
        return RetrainingJudge(data, metric)

    def check(self, data: Data, inserted: int = 0) -> None:
        if self.choice_ is None and (names := self.auto_settings()):
            keys = " and ".join(f"defense.{name}" for name in names)
            require_split(data, f"Choosing {keys}", f"Without them, give a value for {keys}.")

    def steps(self) -> list["Defense"]:
        return [self]

    def purify(
        self,
        data: Data,
        *,
        tolerance: float = 0,
        metric: str = "auto",
        models: Sequence[nn.Module] = (),
        cache: Cache = NO_CACHE,
    ) -> Purified:
        check_number("tolerance", tolerance, 0, 1, ends="[]")
        self.check(data := with_usual_types(data))
        visible = hide_test_labels(data)
        with seeded(0), fixed_inputs():
            if data.get("x") is not None:
                require_finite(data.x)
            candidates = self.candidates(visible, cache)
            if self.choice_ is not None or len(candidates) == 1:
                choice: int | None = min(self.choice_ or 0, len(candidates) - 1)
            else:
                require_split(data, f"Choosing among the candidates of {type(self).__name__}")
                choice = self._choose(candidates, visible, tolerance, metric, models)
            if choice is None:
                return Purified(copy.copy(data), {"left_alone": "heterophilous"}, candidates[0].scores, NoDefense())
            chosen = candidates[choice]
            purified = copy.copy(chosen.build())
        purified.y = data.get("y")
        fitted = self if self.choice_ is not None else self._fitted(candidates, choice)
        return Purified(purified, chosen.settings, chosen.scores, fitted)

    def _choose(
        self, candidates: Sequence[Candidate], data: Data, tolerance: float, metric: str, models: Sequence[nn.Module]
    ) -> int | None:
        """None leaves the graph alone."""
        judge = ModelJudge(data, metric, models) if models else self.judge(data, metric)
        if not is_heterophilous(data, judge):
            # With imbalanced classes, the handful of rare validation nodes make half of the loss.
            errors = TOLERATED_ERRORS if chosen_metric(metric, data) == "accuracy" else CLEAR_ERRORS
            return select(candidates, judge, tolerance, errors)
        # A GCN gains from losing the edges of such a graph only because it does not suit it.
        cleaned = candidates[choice := select(candidates, judge, 0)].build()
        judges = [judge] if models else [judge, HeterophilyJudge(data, metric)]
        return choice if all(gains_clearly(each, data, cleaned) for each in judges) else None

    def _fitted(self, candidates: Sequence[Candidate], choice: int) -> "Defense":
        """A copy whose attributes have the chosen values, so that it offers only the candidates that share them."""

        def attributes(candidate: Candidate) -> dict[str, Any]:
            return {name: value for name, value in candidate.settings.items() if name in vars(self)}

        fitted, chosen = copy.copy(self), candidates[choice]
        place = sum(attributes(earlier) == attributes(chosen) for earlier in candidates[:choice])
        fitted.__dict__.update(attributes(chosen) | {"choice_": place} | chosen.learned)
        return fitted


@dataclass
class NoDefense(Defense):
    """Leaves the graph as it is. It is what `Classifier(defense=None)` uses.

    Example:
        >>> from graphward.defenses import NoDefense
        >>> NoDefense()(data).num_edges == data.num_edges
        True
    """

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        return [Candidate(lambda: data)]


@stand_in.register
def _(defense: NoDefense, clean: Data) -> StandIn:
    return lambda edge_index, weight: (edge_index, weight)


@dataclass
class TransformDefense(Defense):
    """Makes a purifier of any function from a `Data` to a `Data`. `Classifier` does this for you.

    Args:
        transform: The function, such as one of PyG's transforms. It gets a copy of the graph, and must keep all nodes.

    Example:
        >>> from torch_geometric.transforms import AddSelfLoops
        >>> from graphward.defenses import TransformDefense
        >>> TransformDefense(AddSelfLoops())(data).num_edges - data.num_edges
        200
    """

    transform: Callable[[Data], Data]

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        purified = self.transform(data.clone())  # it may edit its argument
        if not isinstance(purified, Data) or purified.num_nodes != data.num_nodes:
            raise GraphwardError(f"The defense {self.transform!r} must return a Data with the same nodes.")
        return [Candidate(lambda: purified)]
