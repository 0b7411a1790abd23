"""Second-order Jaccard (the Talos paper, section 3.2): also part the dissimilar nodes that share a neighbour."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.jaccard import Jaccard
from graphward.graph.edges import degrees, pairs_of
from graphward.graph.features import node_features
from graphward.graph.similarity import feature_similarity
from graphward.support.errors import GraphwardError
from graphward.support.progress import progress

_PATHS_AT_ONCE, _MOST_PATHS = 2**22, 5e9


@dataclass(kw_only=True)
class Jaccard2(Jaccard):
    """Extends `Jaccard` to paths of two edges, so that it also parts dissimilar nodes that share a neighbour.

    If the ends of such a path are too dissimilar, the less similar of its two edges is removed. It takes the arguments
    of `Jaccard`. Paper: section 3.2 of the paper of `Talos`.

    Example:
        >>> from graphward.defenses import Jaccard, Jaccard2
        >>> Jaccard2(threshold=0.1)(data).num_edges < Jaccard(threshold=0.1)(data).num_edges
        True
    """

    def check(self, data: Data, inserted: int = 0) -> None:
        super().check(data, inserted)
        degree = degrees(pairs_of(data), data.num_nodes)
        if (paths := int((degree * (degree - 1)).sum()) // 2) > _MOST_PATHS:
            raise GraphwardError(
                f"defense=jaccard2 would compare the ends of {paths:,} paths, for hours. defense=talos counts longer "
                "paths too, in linear time."
            )

    def pair_scores(self, data: Data, pairs: Tensor) -> Tensor:
        similarity = feature_similarity(node_features(data), self.similarity)
        scores = similarity.on_pairs(pairs)
        # Each node's edges in a run, the weakest first: an edge is the weaker on the paths through the later ones.
        weakest_first = scores.argsort(stable=True)
        middle, order = pairs[:, weakest_first].T.flatten().sort(stable=True)
        edge, end = weakest_first[order // 2], pairs.flip(0)[:, weakest_first].T.flatten()[order]
        slots = torch.arange(len(middle), device=middle.device)
        later = torch.searchsorted(middle, middle, right=True) - slots - 1
        batch_sizes = (later.cumsum(0) // _PATHS_AT_ONCE).unique_consecutive(return_counts=True)[1]
        for batch in progress(slots.split(batch_sizes.tolist() or 1), "Paths"):
            counts = later[batch]
            which = torch.repeat_interleave(counts)
            weak = batch[which]
            strong = weak + 1 + torch.arange(len(which), device=which.device) - (counts.cumsum(0) - counts)[which]
            scores.scatter_reduce_(0, edge[weak], similarity.on_pairs(torch.stack([end[weak], end[strong]])), "amin")
        return scores
