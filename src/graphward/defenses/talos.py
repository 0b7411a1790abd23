"""Talos: remove the edges that add least to the global homophily Hom = <M, J>.

J is the similarity of node features and M = (I - αA)^-1. Removing edge (k, l) changes Hom by about
-2α [M J M]_kl, so the edges with the smallest [M J M]_kl go, all at once.
"""

import logging
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.edge_filter import EdgeFilter, Scoring
from graphward.defenses.selection import Candidate
from graphward.graph.adjacency import adjacency
from graphward.graph.edges import both_directions, pairs_of
from graphward.graph.features import node_features
from graphward.graph.global_homophily import EdgeHomophily
from graphward.graph.homophily import edge_homophily, homophily_above_chance, labelled_ends
from graphward.graph.labels import has_split
from graphward.graph.similarity import SIMILARITIES, Jaccard, all_similarities, feature_similarity
from graphward.graph.walks import Walks
from graphward.support.cache import NO_CACHE, Arrays, Cache
from graphward.support.errors import GraphwardError, check_choice, check_count, check_number
from graphward.support.fingerprint import code_digest

log = logging.getLogger("graphward")

# The first serves where there are no labels to choose by. Near 1, the score measures centrality and defends nothing.
AUTO_ALPHAS = (0.3, 0.0, 0.1, 0.5, 0.7)
# In units of n · (n + m), the work of exact Jaccard scores: about a second, and about a day.
_EXACT_IS_CHEAP, _EXACT_LIMIT = 1e8, 1e13
_WEAK_HOMOPHILY, _ENOUGH_EDGES = 0.45, 20
_MOSTLY_EQUAL = 0.75  # as any graph's edges are where one class dominates


@dataclass(kw_only=True)
class Talos(EdgeFilter):
    """Removes the edges that add least to the global homophily of the graph.

    From *Talos: A More Effective and Efficient Adversarial Defense for GNN Models Based on the Global Homophily of
    Graphs*. It also takes `edges_removed`, the argument of `EdgeFilter`.

    Args:
        alpha: The weight of each step of a walk, from 0 up to but not including 1. It is the paper's α times the
            spectral radius ρ(A), so that one value means the same on every graph. `auto` tries 0, 0.1, 0.3, 0.5 and
            0.7 on the validation nodes, and takes 0.3 on a graph that has none.
        similarity: How the features of two nodes are compared, `jaccard` or `cosine`. `auto` takes Jaccard for
            features such as a bag of words, and cosine for dense or signed ones.
        solver: `exact` or `sketch`, which approximates the Jaccard scores in linear time. `auto` is exact up to
            about 6,000 nodes.
        landmarks: The number of sampled nodes from which the sketch approximates the similarity of all pairs.

    Example:
        >>> from graphward.defenses import Talos
        >>> purified = Talos(alpha=0.3, edges_removed=0.2)(data)
        >>> purified.num_edges / data.num_edges
        0.8
    """

    alpha: float | str = "auto"
    similarity: str = "auto"
    solver: str = "auto"
    landmarks: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha != "auto":
            check_number("defense.alpha", self.alpha, 0, 1)
        check_choice("defense.similarity", self.similarity, SIMILARITIES)
        check_choice("defense.solver", self.solver, ("auto", "exact", "sketch"))
        check_count("defense.landmarks", self.landmarks, 1)

    def pair_scores(self, data: Data, pairs: Tensor) -> Tensor:
        return self.scorings(data, pairs, NO_CACHE)[0][1]

    def scorings(self, data: Data, pairs: Tensor, cache: Cache) -> list[Scoring]:
        alphas = AUTO_ALPHAS[: None if has_split(data) else 1] if self.alpha == "auto" else (float(self.alpha),)
        x = node_features(data)
        similarity = feature_similarity(x, self.similarity)
        # Cosine scores are exact in linear time, so they need no sketch.
        solver = self._solver(data.num_nodes, pairs.shape[1]) if isinstance(similarity, Jaccard) else "exact"

        def compute() -> Arrays:
            homophily = EdgeHomophily(pairs, data.num_nodes, alphas)
            if isinstance(similarity, Jaccard) and solver == "sketch":
                return {"scores": homophily.sketch(similarity, self.landmarks).cpu().numpy()}
            return {"scores": homophily.exact(similarity).cpu().numpy()}

        key = (pairs, x, alphas, similarity.name, solver, self.landmarks, code_digest(Talos))
        scores = torch.from_numpy(cache.fetch("talos", key, compute)["scores"]).to(pairs.device)
        homophily = _known_homophily(data, pairs, scores[0])
        shared = {"similarity": similarity.name, "solver": solver, "known_homophily": homophily}
        return [({"alpha": alpha, **shared}, row) for alpha, row in zip(alphas, scores, strict=True)]

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        # Both solvers give the same scores, and a later graph may be too large for this one's.
        return [
            replace(each, learned=each.learned | {"solver": self.solver}) for each in super().candidates(data, cache)
        ]

    def all_pair_scores(self, clean: Data) -> Tensor:
        """M J M, and for a new edge the walks that it opens between its own ends."""
        matrix = adjacency(both_directions(pairs_of(clean), clean.num_nodes), None, clean.num_nodes)
        walks = Walks(matrix, [float(self.alpha)])
        scores = walks(walks(all_similarities(node_features(clean), self.similarity))[0].T.contiguous())[0]
        own = scores.diagonal() * float(self.alpha) / walks.radius
        return scores + (own[:, None] + own) * (1 - matrix.to_dense())

    def _solver(self, nodes: int, edges: int) -> str:
        work = nodes * (nodes + edges)
        if self.solver == "exact" and work > _EXACT_LIMIT:
            raise GraphwardError(
                f"Exact scores for {nodes:,} nodes and {edges:,} edges would take days. Set defense.solver=sketch."
            )
        return self.solver if self.solver != "auto" else "exact" if work <= _EXACT_IS_CHEAP else "sketch"


def _known_homophily(data: Data, pairs: Tensor, scores: Tensor) -> float | None:
    """Measured between training and validation nodes, the only ones whose labels a defense is shown."""
    if not has_split(data) or (homophily := edge_homophily(pairs, data.y)) is None:
        return None
    # An attack lowers homophily too, and then Talos does help; but it leaves the best-scoring edges homophilous.
    trusted = pairs[:, scores >= scores.median()]
    overall, at_best = homophily_above_chance(pairs, data.y), homophily_above_chance(trusted, data.y)
    measurable = (
        overall is not None and at_best is not None and labelled_ends(trusted, data.y).shape[1] >= _ENOUGH_EDGES
    )
    if measurable and homophily < _MOSTLY_EQUAL and max(overall or 0, at_best or 0) < _WEAK_HOMOPHILY:
        log.warning(
            "Homophily is weak: %.0f%% of the edges between known labels join equal ones. "
            "Talos may not be able to tell honest edges from inserted ones on this graph.",
            100 * homophily,
        )
    return homophily
