"""`mend`: cut the edges whose ends disagree once each is seen without the other, then link the nodes that agree most.

1. Z is a denoised embedding of the features: TF-IDF, centred, at low rank, in unit rows.
2. An edge's score adds two standardised cosines: of its ends' rows of (I - α D⁻¹A)⁻¹ Z, which does not reward
   hubs; and of the ends' views without that edge, so that an edge cannot vouch for itself.
3. The lowest edges go. Z is diffused on what is left, and each node is linked to its nearest neighbours there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from graphward.defenses.edge_filter import EdgeFilter
from graphward.defenses.selection import Candidate
from graphward.graph.adjacency import inverse_power, mean_adjacency
from graphward.graph.edges import pairs_of, undirected_pairs, unordered_edges, with_pairs
from graphward.graph.features import compact, leading_components, node_features, row_norms, scale_rows
from graphward.graph.nearest import approximately_nearest, nearest
from graphward.graph.reuse import reused
from graphward.graph.sparse import SparseMatrix, row_products
from graphward.support.cache import Cache
from graphward.support.errors import check_count

AUTO_NEIGHBOURS = (0, 20)
SCORING_STEP, LINKING_STEP, _MESSAGE_WEIGHT = 0.5, 0.6, 0.7
_DIFFUSION_TERMS, _MESSAGE_ROUNDS = 6, 2
_EXACT_SEARCH_NODES, _BLOCK = 5000, 1024


@dataclass(kw_only=True)
class Mend(EdgeFilter):
    """`neighbours` is how many links each node gets; `rank` is the width of Z."""

    neighbours: int | str = "auto"
    rank: int = 96

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("defense.rank", self.rank, 1)
        if self.neighbours != "auto":
            check_count("defense.neighbours", self.neighbours)

    def auto_settings(self) -> list[str]:
        return super().auto_settings() + (["neighbours"] if self.neighbours == "auto" else [])

    def pair_scores(self, data: Data, pairs: Tensor) -> Tensor:
        if pairs.shape[1] == 0:
            return pairs[0].float()
        _, diffused, _, without_edge = agreements(embedding(node_features(data), self.rank), pairs)
        return standardised(diffused, diffused) + standardised(without_edge, without_edge)

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        z = embedding(node_features(data), self.rank)
        return [
            # Linking counts as a stronger cleaning than any cut.
            Candidate(
                partial(_linked, cut.build, z, count),
                cut.settings | {"neighbours": count},
                cut.strength + count * data.num_edges,
                cut.scores,
            )
            for cut in super().candidates(data, cache)
            for count in (AUTO_NEIGHBOURS if self.neighbours == "auto" else (int(self.neighbours),))
        ]


@reused
def embedding(x: Tensor, rank: int) -> Tensor:
    features = compact(x)
    if isinstance(features, SparseMatrix):
        documents = torch.bincount(features.pattern.col, minlength=x.shape[1])
        features = features.scaled(cols=((1 + x.shape[0]) / (1 + documents)).log() + 1)
    z = leading_components(scale_rows(features, inverse_power(row_norms(features), 1)), 2 * rank + 16)
    z = z - z.mean(0)
    return normalize(z @ torch.linalg.eigh(z.T @ z).eigenvectors[:, -rank:])


def diffuse(z: Tensor, edge_index: Tensor, edge_weight: Tensor | None, step: float) -> Tensor:
    """The unit rows of (I - step · D⁻¹A)⁻¹ z, by the first terms of its series."""
    mean, diffused = mean_adjacency(edge_index, edge_weight, len(z)), z
    for _ in range(_DIFFUSION_TERMS):
        diffused = z.add(mean @ diffused, alpha=step)
    return normalize(diffused)


def agreements(z: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each node's diffused row, with their cosine on each edge; and all it has heard, with the cosine m_uv · m_vu.

    The messages m_uv = unit(Z_u + 0.7 Σ_{w ≠ v} trust_wu m_wu) never turn back along their edge.
    """
    diffused = diffuse(z, unordered_edges(pairs), None, SCORING_STEP)
    agreement = row_products(diffused, diffused, pairs)
    # An edge is trusted in so far as it agrees better than the lowest quarter do.
    level = standardised(agreement, agreement)
    trust = _MESSAGE_WEIGHT * torch.sigmoid(2 * (level - level.kthvalue(len(level) // 4 + 1).values))[:, None]
    heard, blocks = [z], list(zip(pairs.split(_BLOCK, dim=1), trust.split(_BLOCK), strict=True))
    for _ in range(_MESSAGE_ROUNDS):
        total = z.clone()
        for ends, weight in blocks:
            forward, backward = _messages(heard, ends, weight)
            total.index_add_(0, ends[1], forward.mul_(weight)).index_add_(0, ends[0], backward.mul_(weight))
        heard.append(total)
    without_edge = torch.cat([torch.linalg.vecdot(*_messages(heard, *block)) for block in blocks])
    return diffused, agreement, normalize(heard[-1]), without_edge


def _messages(heard: list[Tensor], ends: Tensor, trust: Tensor) -> tuple[Tensor, Tensor]:
    """m_uv and m_vu after the rounds so far. Keeping them for every edge would take ten times the memory."""
    forward, backward = (heard[0].index_select(0, nodes) for nodes in ends)
    for total in heard[1:]:
        forward, backward = (
            normalize(total.index_select(0, nodes).addcmul_(trust, echo, value=-1))
            for nodes, echo in zip(ends, (backward, forward), strict=True)
        )
    return forward, backward


def _linked(build_cut: Callable[[], Data], z: Tensor, count: int) -> Data:
    cut = build_cut()
    if count == 0:
        return cut
    pairs = pairs_of(cut)
    search = nearest if len(z) <= _EXACT_SEARCH_NODES else approximately_nearest
    found = search(diffuse(z, unordered_edges(pairs), None, LINKING_STEP), count)
    links = torch.stack([torch.arange(len(z), device=z.device).repeat_interleave(found.shape[1]), found.flatten()])
    return with_pairs(cut, undirected_pairs(torch.cat([pairs, links], dim=1), len(z)))


def standardised(values: Tensor, reference: Tensor) -> Tensor:
    return (values - reference.mean()) / reference.std(correction=0).clamp(min=1e-6)
