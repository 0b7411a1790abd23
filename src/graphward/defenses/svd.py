"""GCN-SVD (Entezari et al., WSDM 2020): replace the adjacency by its best approximation of low rank."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.base import Defense, NoDefense
from graphward.defenses.judges import Judge, RetrainingJudge
from graphward.defenses.selection import Candidate
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.graph.adjacency import adjacency
from graphward.graph.edges import keep_edges, locate, pairs_of
from graphward.graph.factored import FactoredAdjacency, factors_of, propagation, with_factors
from graphward.graph.undirected import leading_eigenpairs, mirrored, undirected_edges
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_count, check_number
from graphward.support.memory import require_memory

AUTO_RANKS = (5, 10, 15, 50, 100, 200)
_LEAST_COST = 0.03  # a truncation discards much of a sparse graph, even where few validation nodes show it
_FULL_RANK = 2**62  # of any later graph too
_BLOCK_ENTRIES = 2**22


@dataclass(kw_only=True)
class SVD(Defense):
    """Replaces the adjacency matrix by its best approximation of low rank.

    The approximation is dense, so it is kept as two factors. GCN, SGC, APPNP, GPR-GNN and GRAND run on the whole of it.
    Other models see only its heavier pairs, which are in `edge_index`. Paper: Entezari et al., WSDM 2020.

    Args:
        rank: The rank of the approximation. `auto` tries 5, 10, 15, 50, 100 and 200, and the graph as it is.
        cutoff: The least weight of a pair that is listed in `edge_index`.

    Example:
        >>> from graphward.defenses import SVD
        >>> bool(SVD(rank=10, cutoff=0.2)(data).edge_weight.min() >= 0.2)
        True
    """

    sets_weights: ClassVar[bool] = True

    rank: int | str = "auto"
    cutoff: float = 0.1

    def __post_init__(self) -> None:
        if self.rank != "auto":
            check_count("defense.rank", self.rank, 1)
        check_number("defense.cutoff", self.cutoff, ends="()")

    def auto_settings(self) -> list[str]:
        return ["rank"] if self.rank == "auto" else []

    def check(self, data: Data, inserted: int = 0) -> None:
        super().check(data, inserted)
        if self.choice_ is None and self.rank not in ("auto", data.num_nodes):
            require_rank(int(self.rank), data)

    def judge(self, data: Data, metric: str) -> Judge:
        return _FactorJudge(data, metric)

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        nodes = data.num_nodes
        untouched = Candidate(lambda: data, {"rank": nodes}, -nodes, learned={"rank": _FULL_RANK})
        if self.rank != "auto" and int(self.rank) >= nodes:
            return [untouched]
        ranks = [rank for rank in AUTO_RANKS if rank < nodes] if self.rank == "auto" else [int(self.rank)]
        values, vectors = leading_eigenpairs(adjacency(*undirected_edges(data), nodes), max(ranks, default=1))

        def build(rank: int) -> Data:
            kept = vectors[:, :rank].contiguous()
            factors = FactoredAdjacency((kept * values[:rank], kept.T))
            return with_factors(data, factors, *mirrored(*_heavy_pairs(values[:rank], kept, self.cutoff)))

        truncated = [
            Candidate(partial(build, rank), {"rank": rank, "cutoff": self.cutoff}, -rank, least_cost=_LEAST_COST)
            for rank in ranks
        ]
        return [*truncated, untouched] if self.rank == "auto" else truncated


@stand_in.register
def _(defense: SVD, clean: Data) -> StandIn:
    """The plain graph, with each flip weighted by how much of its ends the truncation keeps."""
    nodes, pairs = clean.num_nodes, pairs_of(clean)
    if int(defense.rank) >= nodes:
        return stand_in(NoDefense(), clean)
    kept = leading_eigenpairs(adjacency(*undirected_edges(clean), nodes), int(defense.rank))[1].norm(dim=1)

    def damped(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        return edge_index, torch.lerp((locate(pairs, edge_index, nodes) >= 0).float(), weight, kept[edge_index].mean(0))

    return damped


class _FactorJudge(RetrainingJudge):
    """Judges the whole approximation, as a GCN will see it: its heavy pairs alone favour other ranks."""

    def logits(self, data: Data) -> list[Tensor]:
        if (factors := factors_of(data)) is None:
            return super().logits(data)
        matrix, propagated = propagation(factors, None, data.num_nodes), copy.copy(self)
        propagated.features = matrix @ (matrix @ self.features)
        edgeless = keep_edges(data, torch.zeros_like(data.edge_weight, dtype=torch.bool))
        return RetrainingJudge.logits(propagated, edgeless)


def require_rank(rank: int, data: Data) -> None:
    if rank > data.num_nodes:
        raise GraphwardError(f"defense.rank={rank} is more than the graph's {data.num_nodes:,} nodes. Lower it.")
    require_memory(4 * 16 * data.num_nodes * rank, f"A decomposition of rank {rank:,}", "Lower defense.rank.")


def _heavy_pairs(values: Tensor, vectors: Tensor, cutoff: float) -> tuple[Tensor, Tensor]:
    """An entry is at most the product of its nodes' sizes, and most sizes are tiny, so few entries need computing."""
    sizes, nodes = (vectors.square() @ values.abs()).sqrt().sort(descending=True)
    vectors = vectors[nodes]
    pairs, weights = [nodes.new_zeros(2, 0)], [values.new_zeros(0)]
    start = 0
    while start < len(nodes) and (end := int((sizes * sizes[start] >= 0.999 * cutoff).sum())) > start:
        rows = slice(start, start + max(1, min(256, _BLOCK_ENTRIES // (end - start))))
        block = ((vectors[rows] * values) @ vectors[start:end].T).triu_(1)
        found = (block >= cutoff).nonzero().T
        pairs.append(nodes[found + start])
        weights.append(block[found[0], found[1]])
        start = rows.stop
    return torch.cat(pairs, dim=1), torch.cat(weights)
