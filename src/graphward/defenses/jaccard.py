"""GCN-Jaccard (Wu et al., IJCAI 2019): remove the edges whose ends have too little in common."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.edge_filter import EdgeFilter, Scoring
from graphward.graph.features import node_features
from graphward.graph.similarity import SIMILARITIES, all_similarities, feature_similarity
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_choice, check_number


@dataclass(kw_only=True)
class Jaccard(EdgeFilter):
    """Removes the edges whose two nodes have too few features in common.

    Give `threshold`, or the `edges_removed` of `EdgeFilter`. With neither, the validation nodes choose among thresholds
    that remove from 0 to 80% of the edges. Paper: Wu et al., IJCAI 2019.

    Args:
        threshold: An edge is removed if its similarity is below this. The published value is 0.01.
        similarity: `jaccard` or `cosine`. `auto` is `jaccard`, except on dense or signed real features.

    Example:
        >>> from graphward.defenses import Jaccard
        >>> Jaccard(threshold=0.1)(data).num_edges < data.num_edges
        True
    """

    threshold: float | str = "auto"
    similarity: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("defense.similarity", self.similarity, SIMILARITIES)
        if self.threshold != "auto":
            check_number("defense.threshold", self.threshold, -1, 1, ends="[]")
            if self.edges_removed != "auto":
                raise GraphwardError("Give defense.threshold or defense.edges_removed, not both.")
            self.min_score_ = float(self.threshold)

    def auto_settings(self) -> list[str]:
        return super().auto_settings() if self.threshold == "auto" else []

    def pair_scores(self, data: Data, pairs: Tensor) -> Tensor:
        return feature_similarity(node_features(data), self.similarity).on_pairs(pairs)

    def scorings(self, data: Data, pairs: Tensor, cache: Cache) -> list[Scoring]:
        similarity = feature_similarity(node_features(data), self.similarity).name
        return [({"similarity": similarity}, self.pair_scores(data, pairs))]

    def cuts(self, ascending: Tensor) -> dict[int, dict[str, Any]]:
        cuts = super().cuts(ascending)
        if self.choice_ is None and len(ascending) > 0 and len(ascending) in cuts:
            raise GraphwardError(
                f"defense.threshold={self.threshold} would remove every edge: the highest similarity is "
                f"{float(ascending[-1]):.3g}. Lower it, or use defense=talos on a graph without features."
            )
        return {
            count: cut | {"threshold": cut["min_score"]} if "min_score" in cut else cut for count, cut in cuts.items()
        }

    def all_pair_scores(self, clean: Data) -> Tensor:
        return all_similarities(node_features(clean), self.similarity)
