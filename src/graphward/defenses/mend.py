"""`mend`: cut the edges whose ends disagree once each is seen without the other, then link the nodes that agree most.

1. Z is a denoised embedding of the features: TF-IDF, centred, at low rank, in unit rows.
2. An edge's score adds two standardised cosines: of its ends' rows of (I - α D⁻¹A)⁻¹ Z, which does not reward
   hubs; and of the ends' views without that edge, so that an edge cannot vouch for itself.
3. The lowest edges go. Z is diffused on what is left, and each node is linked to its nearest neighbours there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from graphward.defenses.edge_filter import EdgeFilter, Edges, filter_stand_in
from graphward.defenses.selection import Candidate
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.graph.edges import degrees, edited, locate, pairs_of, undirected_pairs, unordered_edges
from graphward.graph.embedding import diffuse, embed, fit_embedding
from graphward.graph.features import node_features
from graphward.graph.nearest import approximately_nearest, nearest
from graphward.graph.reuse import reused
from graphward.graph.sparse import row_products
from graphward.support.cache import Cache
from graphward.support.errors import check_count

AUTO_NEIGHBOURS = (0, 20)
SCORING_STEP, LINKING_STEP, _MESSAGE_WEIGHT = 0.5, 0.6, 0.7
_MESSAGE_ROUNDS, _LINK_SOFTNESS = 2, 0.03
_EXACT_SEARCH_NODES, _BLOCK = 5000, 1024


@dataclass(kw_only=True)
class Mend(EdgeFilter):
    """Removes the edges whose ends disagree, and then links each node to the nodes most like it.

    The method is Graphward's own, and builds on Talos. Once fitted, it keeps its embedding and the scales of its
    scores, so that a score means the same on a later graph. It also takes `edges_removed`, the argument of
    `EdgeFilter`.

    Args:
        neighbours: The number of nearest neighbours that each node is linked to after the cut. `auto` tries 0 and 20
            on the validation nodes.
        rank: The number of dimensions in the embedding of the features.

    Example:
        >>> from graphward.defenses import Mend
        >>> mended = Mend(edges_removed=0.2, neighbours=5)(data)
        >>> mended.num_edges > data.num_edges
        True
    """

    neighbours: int | str = "auto"
    rank: int = 96
    embedding_: tuple[Tensor, Tensor, Tensor] | None = field(default=None, init=False, repr=False)
    scales_: Tensor | None = field(default=None, init=False, repr=False)
    nodes_: int | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("defense.rank", self.rank, 1)
        if self.neighbours != "auto":
            check_count("defense.neighbours", self.neighbours)

    def auto_settings(self) -> list[str]:
        return super().auto_settings() + (["neighbours"] if self.neighbours == "auto" else [])

    def embedded(self, data: Data) -> Tensor:
        """Z."""
        x = node_features(data)
        return embed(x, *(self.embedding_ or fit_embedding(x, self.rank)))

    def pair_scores(self, data: Data, pairs: Tensor) -> Tensor:
        return _scores_and_scales(self.embedded(data), pairs, self.scales_)[0]

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        edges, z = Edges(data, pairs_of(data)), self.embedded(data)
        cuts = self.cut_candidates(edges, cache)
        learned = {
            "embedding_": self.embedding_ or fit_embedding(node_features(data), self.rank),
            "scales_": _scores_and_scales(z, edges.pairs, self.scales_)[1],
            "nodes_": data.num_nodes,
        }
        # In a smaller graph the same count of links would reach less similar nodes.
        shrink = min(1, data.num_nodes / (self.nodes_ or 1))
        return [
            Candidate(
                partial(_linked, cut.build, z, math.ceil(count * shrink)),
                cut.settings | {"neighbours": count},
                cut.strength + count * data.num_edges,  # linking counts as a stronger cleaning than any cut
                cut.scores,
                cut.least_cost / (2 if count else 1),  # links make up for about half of what is cut
                cut.learned | learned,
            )
            for cut in cuts
            for count in (AUTO_NEIGHBOURS if self.neighbours == "auto" else (int(self.neighbours),))
        ]

    def all_pair_scores(self, clean: Data) -> Tensor:
        """A new edge mixes each end's diffused row into the other's, and leaves their views without it as they are."""
        pairs = pairs_of(clean)
        views = agreements(self.embedded(clean), pairs, self.scales_)
        cosine = views.diffused @ views.diffused.T
        share = (SCORING_STEP / (degrees(pairs, clean.num_nodes) + 1))[:, None]
        size = (1 + share**2 + 2 * share * cosine).sqrt()
        mixed = (cosine * (1 + share * share.T) + share + share.T) / (size * size.T)
        return _combined(mixed, views.heard @ views.heard.T, views.scales)


@stand_in.register
def _(defense: Mend, clean: Data) -> StandIn:
    """The cut, and then the links by a straight-through estimator.

    The forward pass uses the true nearest neighbours. The backward pass uses a sigmoid relaxation of that choice.
    """
    cut, count, z = filter_stand_in(defense, clean), int(defense.neighbours), defense.embedded(clean)
    nodes = torch.arange(len(z), device=z.device)

    def linked(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        edge_index, weight = cut(edge_index, weight)
        diffused = diffuse(z, edge_index, weight, LINKING_STEP)
        near = nearest(diffused.detach(), 3 * count)
        cosines = (diffused[:, None] * diffused[near]).sum(2)
        soft = torch.sigmoid((cosines - cosines[:, count - 1 : count + 1].mean(1, keepdim=True)) / _LINK_SOFTNESS)
        chosen = (soft - soft.detach() + (nodes[: near.shape[1]] < count)).flatten()
        links = torch.stack([nodes.repeat_interleave(near.shape[1]), near.flatten()])
        # A pair is present unless its edge and both of its possible links are absent.
        pairs = undirected_pairs(torch.cat([edge_index, links], dim=1), len(z))
        absent = weight.new_ones(pairs.shape[1])
        for ends, values in ((edge_index, weight), (links, chosen), (links.flip(0), chosen)):
            upward = (ends[0] < ends[1]).nonzero().flatten()
            absent = absent * torch.ones_like(absent).index_add(
                0, locate(pairs, ends[:, upward], len(z)), -values[upward]
            )
        return unordered_edges(pairs), (1 - absent).repeat(2)

    return linked if count else cut


class Agreements(NamedTuple):
    diffused: Tensor  # for each node
    agreement: Tensor  # for each edge, the cosine of its ends' diffused rows
    heard: Tensor  # for each node, the sum of all its messages
    without_edge: Tensor  # for each edge, the cosine m_uv · m_vu
    scales: Tensor  # the mean and deviation of each of the two cosines, and the lower quartile of the first


@reused
def _scores_and_scales(z: Tensor, pairs: Tensor, scales: Tensor | None) -> tuple[Tensor, Tensor | None]:
    if pairs.shape[1] == 0:
        return pairs[0].float(), scales
    views = agreements(z, pairs, scales)
    return _combined(views.agreement, views.without_edge, views.scales), views.scales


def _combined(agreement: Tensor, without_edge: Tensor, scales: Tensor) -> Tensor:
    return (agreement - scales[0]) / scales[1] + (without_edge - scales[2]) / scales[3]


def agreements(z: Tensor, pairs: Tensor, scales: Tensor | None = None) -> Agreements:
    """The messages m_uv = unit(Z_u + 0.7 Σ_{w ≠ v} trust_wu m_wu) never turn back along their edge."""
    diffused = diffuse(z, unordered_edges(pairs), None, SCORING_STEP)
    agreement = row_products(diffused, diffused, pairs)
    if scales is None:
        (mean, spread), quartile = _moments(agreement), agreement.kthvalue(len(agreement) // 4 + 1).values
    else:
        mean, spread, _, _, quartile = scales = scales.to(z.device)
    # An edge is trusted in so far as it agrees better than the lowest quarter do.
    trust = _MESSAGE_WEIGHT * torch.sigmoid(2 * (agreement - quartile) / spread)[:, None]
    heard, blocks = [z], list(zip(pairs.split(_BLOCK, dim=1), trust.split(_BLOCK), strict=True))
    for _ in range(_MESSAGE_ROUNDS):
        total = z.clone()
        for ends, weight in blocks:
            forward, backward = _messages(heard, ends, weight)
            total.index_add_(0, ends[1], forward.mul_(weight)).index_add_(0, ends[0], backward.mul_(weight))
        heard.append(total)
    without_edge = torch.cat([torch.linalg.vecdot(*_messages(heard, *block)) for block in blocks])
    scales = torch.stack([mean, spread, *_moments(without_edge), quartile]) if scales is None else scales
    return Agreements(diffused, agreement, normalize(heard[-1]), without_edge, scales)


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    return values.mean(), values.std(correction=0).clamp(min=1e-6)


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
    links = undirected_pairs(links, len(z))
    added = unordered_edges(links[:, locate(pairs, links, len(z)) < 0])
    return edited(cut, torch.ones_like(cut.edge_index[0], dtype=torch.bool), added)
