"""Defenses that score the edges and remove the lowest."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.base import Defense, Purifier
from graphward.defenses.selection import Candidate
from graphward.graph.edges import keep_edges, locate, pairs_of, share_of
from graphward.graph.labels import has_split, hide_test_labels
from graphward.graph.randomness import ascending_with_random_ties
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError

# What `auto` tries. Removing nothing comes first, which keeps a defense harmless where it cannot help.
AUTO_SHARES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)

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
        return torch.cat([values, values.new_full((1,), for_loops)])[self.position]

    def without(self, removed: Tensor) -> Data:
        """The graph less the pairs at these positions, in both directions. Loops and edge attributes stay."""
        keep = torch.ones_like(self.pairs[0], dtype=torch.bool).index_fill_(0, removed, False)
        return keep_edges(self.data, self.per_column(keep, True))


@dataclass(kw_only=True)
class EdgeFilter(Defense):
    """Write `pair_scores`. `edges_removed` is a share of the edges if a float, and a count if an integer."""

    edges_removed: float | int | str = "auto"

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
        """A score for each column of `pairs`, the undirected edges. Low is suspect."""

    def scorings(self, data: Data, pairs: Tensor, cache: Cache) -> list[Scoring]:
        """Override this to let `auto` choose among several scorings, each with the settings behind it."""
        return [({}, self.pair_scores(data, pairs))]

    def cuts(self, ascending: Tensor) -> dict[int, dict[str, Any]]:
        """How many of the lowest scores to remove: each count on offer, with the settings behind it."""
        amount, edges = self.edges_removed, len(ascending)
        if isinstance(amount, Integral):
            return {int(amount): {}}
        shares = AUTO_SHARES if amount == "auto" else (float(amount),)
        return {share_of(edges, share): {"share_removed": share} for share in reversed(shares)}

    def pinned(self, settings: dict[str, Any]) -> Purifier:
        return super().pinned({"edges_removed": settings.get("share_removed", self.edges_removed), **settings})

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
        edges = Edges(data, pairs_of(data))
        candidates: list[Candidate] = []
        for settings, scores in self.scorings(data, edges.pairs, cache):
            if scores.shape != edges.pairs[0].shape or scores.isnan().any():
                raise GraphwardError(
                    f"{type(self).__name__} must give one score, not NaN, to each pair. Check the features."
                )
            order = ascending_with_random_ties(scores)
            # Scores that all tie would cut at random, and such a cut wins on the validation nodes only by luck.
            blind = self.edges_removed == "auto" and bool((scores == scores[:1]).all())
            for count, cut in self.cuts(scores[order]).items():
                if count and blind:
                    continue
                if count or not any(candidate.strength == 0 for candidate in candidates):
                    candidates.append(Candidate(partial(edges.without, order[:count]), settings | cut, count, scores))
        return candidates

    def score(self, data: Data) -> Tensor:
        """The score of each column of `edge_index`; low is suspect. A loop is never suspect, and scores infinity."""
        edges = Edges(data, pairs_of(data))
        scorings = self.scorings(hide_test_labels(data), edges.pairs, NO_CACHE)
        scores = self.purify(data).scores if len(scorings) > 1 and has_split(data) else scorings[0][1]
        assert scores is not None
        return edges.per_column(scores, torch.inf)
