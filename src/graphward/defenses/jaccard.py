"""GCN-Jaccard (Wu et al., IJCAI 2019): remove the edges whose ends have too little in common."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.edge_filter import EdgeFilter, Scoring
from graphward.graph.features import node_features
from graphward.graph.similarity import SIMILARITIES, feature_similarity
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_choice, check_number


@dataclass(kw_only=True)
class Jaccard(EdgeFilter):
    """Give a `threshold` or `edges_removed`. With neither, the thresholds tried remove the shares that Talos tries."""

    threshold: float | str = "auto"
    similarity: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("defense.similarity", self.similarity, SIMILARITIES)
        if self.threshold != "auto":
            check_number("defense.threshold", self.threshold, -1, 1, ends="[]")
            if self.edges_removed != "auto":
                raise GraphwardError("Give defense.threshold or defense.edges_removed, not both.")

    def auto_settings(self) -> list[str]:
        return super().auto_settings() if self.threshold == "auto" else []

    def pair_scores(self, data: Data, pairs: Tensor) -> Tensor:
        return feature_similarity(node_features(data), self.similarity).on_pairs(pairs)

    def scorings(self, data: Data, pairs: Tensor, cache: Cache) -> list[Scoring]:
        similarity = feature_similarity(node_features(data), self.similarity).name
        return [({"similarity": similarity}, self.pair_scores(data, pairs))]

    def cuts(self, ascending: Tensor) -> dict[int, dict[str, Any]]:
        if self.edges_removed != "auto" or len(ascending) == 0:
            return super().cuts(ascending)
        if self.threshold == "auto":
            thresholds = ascending[list(super().cuts(ascending))].tolist()
        else:
            thresholds = [float(self.threshold)]
        counts = torch.searchsorted(ascending, ascending.new_tensor(thresholds)).tolist()
        if len(ascending) in counts:
            raise GraphwardError(
                f"defense.threshold={self.threshold} would remove every edge: the highest similarity is "
                f"{float(ascending[-1]):.3g}. Lower it, or use defense=talos on a graph without features."
            )
        return {count: {"threshold": threshold} for count, threshold in zip(counts, thresholds, strict=True)}
