"""The purifying halves of DeepRobust's GCNJaccard and GCNSVD, for any model to follow."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from scipy.sparse import csr_matrix
from torch_geometric.data import Data

from graphward.defenses.base import Defense
from graphward.defenses.edge_filter import Edges
from graphward.defenses.selection import Candidate
from graphward.graph.adjacency import adjacency
from graphward.graph.deeprobust import contained, edges_of, import_deeprobust
from graphward.graph.edges import locate, pairs_of, undirected_pairs
from graphward.graph.factored import FactoredAdjacency, with_factors
from graphward.graph.features import node_features
from graphward.graph.undirected import mirrored, to_scipy, undirected_edges
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_count, check_flag, check_number
from graphward.support.memory import require_memory


@dataclass(kw_only=True)
class DeepRobustJaccard(Defense):
    """DeepRobust's own version of `Jaccard`, for comparison. It needs the `deeprobust` extra.

    Paper: Wu et al., IJCAI 2019.

    Args:
        threshold: An edge is removed if the similarity of its two nodes' features is below this.
        binary_feature: Whether to use the Jaccard similarity. If not, it uses the cosine.

    Example:
        >>> from graphward.defenses import DeepRobustJaccard
        >>> DeepRobustJaccard(threshold=0.1)(data).num_edges < data.num_edges
        True
    """

    threshold: float = 0.01
    binary_feature: bool = True

    def __post_init__(self) -> None:
        check_number("defense.threshold", self.threshold, -1, 1, ends="[]")
        check_flag("defense.binary_feature", self.binary_feature)

    def check(self, data: Data, inserted: int = 0) -> None:
        import_deeprobust()
        if data.get("x") is None:
            raise GraphwardError("defense=deeprobust/jaccard would remove every edge of a graph without features.")

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        edges, nodes = Edges(data, pairs_of(data)), data.num_nodes
        peer = import_deeprobust().defense.GCNJaccard(1, 1, 1, binary_feature=self.binary_feature)
        peer.threshold = self.threshold
        try:
            with contained(0):
                kept = peer.drop_dissimilar_edges(node_features(data).to_dense().cpu().numpy(), _matrix(data))
        except ZeroDivisionError as error:
            raise GraphwardError(
                "defense=deeprobust/jaccard divides by zero where two neighbours have no features. Use defense=jaccard."
            ) from error
        removed = locate(undirected_pairs(edges_of(kept), nodes).to(edges.pairs), edges.pairs, nodes) < 0
        if len(removed) and removed.all():
            raise GraphwardError(f"defense.threshold={self.threshold} would remove every edge. Lower it.")
        return [Candidate(lambda: edges.without(removed.nonzero().flatten()), {"threshold": self.threshold})]


@dataclass(kw_only=True)
class DeepRobustSVD(Defense):
    """DeepRobust's own version of `SVD`, which holds an n x n matrix. It needs the `deeprobust` extra.

    Paper: Entezari et al., WSDM 2020.

    Args:
        rank: The rank of the approximation.
        cutoff: The least weight of a pair that is listed in `edge_index`, as in `SVD`.

    Example:
        >>> from graphward.defenses import DeepRobustSVD
        >>> bool(DeepRobustSVD(rank=10, cutoff=0.2)(data).edge_weight.min() >= 0.2)
        True
    """

    sets_weights: ClassVar[bool] = True

    rank: int = 50
    cutoff: float = 0.1

    def __post_init__(self) -> None:
        check_count("defense.rank", self.rank, 1)
        check_number("defense.cutoff", self.cutoff, ends="()")

    def check(self, data: Data, inserted: int = 0) -> None:
        import_deeprobust()
        nodes = data.num_nodes
        if self.rank >= nodes:
            raise GraphwardError(f"defense.rank={self.rank} must be less than the graph's {nodes:,} nodes.")
        require_memory(4 * 3 * nodes**2, f"defense=deeprobust/svd on {nodes:,} nodes", "defense=svd keeps the factors.")

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        if pairs_of(data).numel() == 0:  # ARPACK refuses a matrix of zeros, which is its own approximation
            return [Candidate(lambda: data, {"rank": self.rank})]
        with contained(0):
            dense = import_deeprobust().defense.GCNSVD(1, 1, 1).truncatedSVD(_matrix(data), k=self.rank)
        matrix = torch.from_numpy(dense).float().to(data.edge_index.device)
        pairs = (matrix >= self.cutoff).triu_(1).nonzero().T
        purified = with_factors(data, FactoredAdjacency((matrix,)), *mirrored(pairs, matrix[pairs[0], pairs[1]]))
        return [Candidate(lambda: purified, {"rank": self.rank, "cutoff": self.cutoff})]


def _matrix(data: Data) -> csr_matrix:
    return csr_matrix(to_scipy(adjacency(*undirected_edges(data), data.num_nodes)))
