"""GARNET (Deng et al., LoG 2022): discard the edges, and link each node to its neighbours in a spectral embedding."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.base import Defense
from graphward.defenses.selection import Candidate
from graphward.defenses.svd import require_rank
from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.edges import undirected_pairs
from graphward.graph.factored import with_weighted_edges
from graphward.graph.features import node_features
from graphward.graph.nearest import nearest
from graphward.graph.sparse import row_products
from graphward.graph.undirected import leading_eigenpairs, mirrored, undirected_edges
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_count, check_flag, check_number
from graphward.support.memory import require_memory

AUTO_KS = (10, 30, 50)


@dataclass(kw_only=True)
class GARNET(Defense):
    """Discards the edges, and links each node to its nearest neighbours in a spectral embedding of the graph.

    The embedding is U Σ^(1/2), from the singular value decomposition of S = D^(-1/2) A D^(-1/2). A new edge weighs the
    corresponding entry of U Σ Vᵀ, plus the features' part if they are used. Paper: Deng et al., LoG 2022.

    Args:
        rank: The number of singular vectors in the embedding.
        k: The number of nearest neighbours of each node. `auto` tries 10, 30 and 50.
        features: Whether to append the smoothed features ½ S² X to the embedding. `auto` tries both.
        gamma: A new edge is kept only if it weighs more than this.

    Example:
        >>> from graphward.defenses import GARNET
        >>> GARNET(rank=10, k=5, features=False)(data).num_edges <= 2 * 5 * data.num_nodes
        True
    """

    sets_weights: ClassVar[bool] = True

    rank: int = 50
    k: int | str = "auto"
    features: bool | str = "auto"
    gamma: float = 3e-4

    def __post_init__(self) -> None:
        check_count("defense.rank", self.rank, 1)
        check_number("defense.gamma", self.gamma)
        if self.k != "auto":
            check_count("defense.k", self.k, 1)
        if self.features != "auto":
            check_flag("defense.features", self.features)

    def auto_settings(self) -> list[str]:
        return [name for name in ("k", "features") if getattr(self, name) == "auto"]

    def check(self, data: Data, inserted: int = 0) -> None:
        super().check(data, inserted)
        require_rank(self.rank, data)
        if data.get("x") is None and self.features is True:
            raise GraphwardError("This graph has no features. Set defense.features=false.")
        if data.get("x") is not None and self.features:
            require_memory(4 * 4 * data.x.numel(), "GARNET's embedding", "Set defense.features=false.")

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        ks = AUTO_KS if self.k == "auto" else (int(self.k),)
        offered = (False,) if data.get("x") is None else (False, True)
        matrix = gcn_adjacency(*undirected_edges(data), data.num_nodes, False)
        values, vectors = leading_eigenpairs(matrix, self.rank)
        candidates = []
        for features in offered if self.features == "auto" else (self.features,):
            embedding, signs = vectors * values.abs().sqrt(), values.sign()
            if features:
                smoothed = matrix @ (matrix @ node_features(data).to_dense()) / 2
                embedding, signs = torch.cat([embedding, smoothed], 1), torch.cat([signs, torch.ones_like(smoothed[0])])
            near = nearest(embedding, max(ks))
            candidates += [
                Candidate(partial(self._linked, data, embedding, signs, near[:, :k]), {"k": k, "features": features})
                for k in ks
            ]
        return candidates

    def _linked(self, data: Data, embedding: Tensor, signs: Tensor, near: Tensor) -> Data:
        nodes = data.num_nodes
        sources = torch.arange(nodes, device=near.device).repeat_interleave(near.shape[1])
        pairs = undirected_pairs(torch.stack([sources, near.flatten()]), nodes)
        weight = row_products(embedding, embedding * signs, pairs)
        kept = weight > self.gamma
        is_one_of_many = self.auto_settings() and self.gamma == GARNET.gamma  # which the search passes over
        if (weight > 0).any() and not kept.any() and not is_one_of_many:
            raise GraphwardError(
                f"defense.gamma={self.gamma} would leave no edge: the heaviest weighs {float(weight.max()):.3g}."
            )
        return with_weighted_edges(data, *mirrored(pairs[:, kept], weight[kept]))
