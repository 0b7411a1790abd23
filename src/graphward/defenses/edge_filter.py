"""Defenses that score the edges and remove the lowest."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.base import Defense
from graphward.defenses.selection import Candidate
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.graph.edges import degrees, keep_edges, locate, pairs_of, share_of, unordered_edges
from graphward.graph.labels import has_split, hide_test_labels
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError, NoGradientError

# What `auto` tries beside removing nothing, which keeps a defense harmless where it cannot help.
AUTO_SHARES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

# A cut is assumed to cost this much validation score for each share of the edges. A few hundred validation nodes
# are too few to rule out a deep cut that looks free by chance.
_LEAST_COST = 0.2
# A stand-in holds about eight tables of all pairs: 13 GB at this size.
_MOST_NODES = 20_000

Scoring = tuple[dict[str, Any], Tensor]


@dataclass(frozen=True, eq=False)
class Edges:
    """A graph's pairs, and the way back from them to the columns of its `edge_index`."""

    data: Data
    pairs: Tensor

    @cached_property
    def position(self) -> Tensor:
        return locate(self.pairs, self.data.edge_index, self.data.num_nodes)

    def per_column(self, values: Tensor, for_loops: float) -> Tensor:
        return torch.cat([values, values.new_full((1,), for_loops)]).take(self.position)

    def without(self, removed: Tensor) -> Data:
        """The graph less the pairs at these positions, in both directions. Loops and edge attributes stay."""
        keep = torch.ones_like(self.pairs[0], dtype=torch.bool).index_fill_(0, removed, False)
        return keep_edges(self.data, self.per_column(keep, True))


@dataclass(kw_only=True)
class EdgeFilter(Defense):
    """The base of the defenses that give each edge a score and remove the edges that score lowest.

    To write one, subclass it as a dataclass and define `pair_scores`.

    Args:
        edges_removed: A float is a share of the undirected edges, and an integer is a count. `auto` chooses a
            threshold on the score by the validation nodes, so that the fitted filter removes more edges when more
            bad ones arrive.

    Example:
        >>> from graphward.defenses import EdgeFilter
        >>> class NearFeatures(EdgeFilter):
        ...     def pair_scores(self, data, pairs):
        ...         return -(data.x[pairs[0]] - data.x[pairs[1]]).norm(dim=1)
        >>> NearFeatures(edges_removed=0.2)(data).num_edges < data.num_edges
        True
    """

    edges_removed: float | int | str = "auto"
    min_score_: float | None = field(default=None, init=False, repr=False)
    scoring_: dict[str, Any] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        amount = self.edges_removed
        is_count = isinstance(amount, Integral) and not isinstance(amount, bool) and int(amount) >= 0
        is_share = isinstance(amount, Real) and not isinstance(amount, Integral) and 0 <= float(amount) < 1
        if not (amount == "auto" or is_count or is_share):
            raise GraphwardError(
                f"defense.edges_removed must be auto, a share below 1 such as 0.2, or a whole count such as 500, "
                f"not {amount!r}."
            )

    @abstractmethod
    def pair_scores(self, data: Data, pairs: Tensor) -> Tensor:
        """Return a score for each column of `pairs`, the undirected edges of `data`. Low is suspect."""

    def scorings(self, data: Data, pairs: Tensor, cache: Cache) -> list[Scoring]:
        """Override this to let `auto` choose among several scorings, each with the settings behind it."""
        return [({}, self.pair_scores(data, pairs))]

    def cuts(self, ascending: Tensor) -> dict[int, dict[str, Any]]:
        """How many of the lowest scores to remove: each count on offer, with the settings behind it."""
        amount, edges = self.edges_removed, len(ascending)
        if isinstance(amount, Integral):
            return {int(amount): {}}
        if amount != "auto":
            return {share_of(edges, float(amount)): {"share_removed": amount}}
        if self.min_score_ is not None:
            count = int((ascending < self.min_score_).sum())
            return {count: {"min_score": self.min_score_, "share_removed": count / max(edges, 1)}}
        cuts: dict[int, dict[str, Any]] = {0: {"share_removed": 0.0}}
        for share in AUTO_SHARES if edges else ():
            # Equal scores stay together: a cut among them would be by chance.
            count = int(torch.searchsorted(ascending, ascending[share_of(edges, share)]))
            if count not in cuts:
                cuts[count] = {"min_score": _between(*ascending[count - 1 : count + 1]), "share_removed": count / edges}
        return cuts

    def auto_settings(self) -> list[str]:
        return ["edges_removed"] if self.edges_removed == "auto" else []

    def check(self, data: Data, inserted: int = 0) -> None:
        super().check(data, inserted)
        if (
            isinstance(self.edges_removed, Integral)
            and self.edges_removed > (edges := pairs_of(data).shape[1]) + inserted
        ):
            attacked = f" (at most {edges + inserted:,} once attacked)" if inserted else ""
            raise GraphwardError(
                f"defense.edges_removed={self.edges_removed} is more than the graph's {edges:,} edges{attacked}. "
                "Give a smaller count, or a share such as 0.2."
            )

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        return self.cut_candidates(Edges(data, pairs_of(data)), cache)

    def cut_candidates(self, edges: Edges, cache: Cache) -> list[Candidate]:
        candidates: list[Candidate] = []
        scorings = self.scorings(edges.data, edges.pairs, cache)
        for settings, scores in [each for each in scorings if each[0] == self.scoring_] or scorings:
            if scores.shape != edges.pairs[0].shape or scores.isnan().any():
                raise GraphwardError(
                    f"{type(self).__name__} must give one score, not NaN, to each pair. Check the features."
                )
            order = scores.argsort(stable=True)
            for count, cut in self.cuts(scores[order]).items():
                if 0 < count < len(order) and scores[order[count - 1]] == scores[order[count]]:
                    order, count = _among_ties(edges, scores, order, count)
                if count or not any(candidate.strength == 0 for candidate in candidates):
                    build, cost = partial(edges.without, order[:count]), _LEAST_COST * count / max(len(order), 1)
                    learned = {"scoring_": settings, "choice_": 0, **self._learned(cut)}
                    candidates.append(Candidate(build, settings | cut, count, scores, cost, learned))
        return candidates

    def _learned(self, cut: dict[str, Any]) -> dict[str, Any]:
        if self.edges_removed != "auto":
            return {}
        return {"min_score_": cut["min_score"]} if "min_score" in cut else {"edges_removed": 0.0}

    def all_pair_scores(self, clean: Data) -> Tensor:
        """n x n: the score that each pair would get as an edge. By default, `pair_scores` asked about every pair."""
        pairs = torch.triu_indices(clean.num_nodes, clean.num_nodes, 1, device=clean.edge_index.device)
        scores = torch.zeros(clean.num_nodes, clean.num_nodes, device=pairs.device)
        scores[tuple(pairs)] = torch.cat([self.pair_scores(clean, part).float() for part in pairs.split(2**18, dim=1)])
        return scores + scores.T

    def surviving_pairs(self, clean: Data) -> Tensor | None:
        """A new edge survives if its score clears the cut on the clean graph. The clean edges keep their fate."""
        edges = Edges(clean, pairs_of(clean))
        cut = self.cut_candidates(edges, NO_CACHE)[0]
        if cut.strength == 0 and self.min_score_ is None:
            return None
        if clean.num_nodes > _MOST_NODES:
            raise NoGradientError(
                f"Adapting to {type(self).__name__} takes a table of all pairs, for up to {_MOST_NODES:,} nodes."
            )
        assert cut.scores is not None
        least = cut.scores.sort().values[: int(cut.strength) + 1][-1] if self.min_score_ is None else self.min_score_
        survives = self.all_pair_scores(clean) >= least
        kept = locate(pairs_of(cut.build()), edges.pairs, clean.num_nodes) >= 0
        return survives.index_put_(tuple(unordered_edges(edges.pairs)), kept.repeat(2))

    def score(self, data: Data) -> Tensor:
        """Return a score for each column of the `edge_index` of `data`. Low is suspect, and a loop scores infinity."""
        edges = Edges(data, pairs_of(data))
        scorings = self.scorings(hide_test_labels(data), edges.pairs, NO_CACHE)
        scores = self.purify(data).scores if len(scorings) > 1 and has_split(data) else scorings[0][1]
        assert scores is not None
        return edges.per_column(scores, torch.inf)


def _among_ties(edges: Edges, scores: Tensor, order: Tensor, count: int) -> tuple[Tensor, int]:
    """A cut among equal scores takes first the edges with the least of the graph around them, as attacks choose.

    Edges that are alike even in that all stay, so that neither chance nor the order of the nodes decides.
    """
    nodes, tied = edges.data.num_nodes, (scores[order] == scores[order[count]]).nonzero().flatten()
    source, target = unordered_edges(edges.pairs)
    walks = degrees(edges.pairs, nodes).double()
    for _ in range(2):  # whole numbers, whose sums are exact in any order
        walks = walks.index_add(0, target, walks[source])
    reach, rank = walks[edges.pairs[:, order[tied]]].prod(0).sort(stable=True)
    first = int(tied[0])
    return order.index_copy(0, tied, order[tied[rank]]), first + int(torch.searchsorted(reach, reach[count - first]))


def _between(removed: Tensor, kept: Tensor) -> float:
    """A least score that parts the two, with room for rounding on either side."""
    middle = (removed + kept) / 2
    return float(middle if removed < middle < kept else kept)


@stand_in.register
def filter_stand_in(defense: EdgeFilter, clean: Data) -> StandIn:
    """Each new edge is scored as if it came alone, so edges that vouch for each other are missed."""
    survives = defense.surviving_pairs(clean)

    def filtered(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        if survives is None:
            return edge_index, weight
        kept = survives[tuple(edge_index)].nonzero().flatten()
        return edge_index[:, kept], weight.index_select(0, kept)

    return filtered
