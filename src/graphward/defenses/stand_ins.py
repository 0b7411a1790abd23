"""Differentiable stand-ins for purifiers, which let an attacker adapt to them (Mujkanovic et al., NeurIPS 2022).

A stand-in maps a relaxed, symmetric graph to the weighted graph that the model would see. It only guides the
search: results are always measured on the real defense. Most hold an n x n table.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import singledispatch

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from graphward.defenses import mend
from graphward.defenses.base import Chain, NoDefense, Purified, Purifier
from graphward.defenses.edge_filter import EdgeFilter
from graphward.defenses.gdc import GDC
from graphward.defenses.jaccard import Jaccard
from graphward.defenses.svd import SVD
from graphward.defenses.talos import Talos
from graphward.graph.adjacency import adjacency, gcn_adjacency
from graphward.graph.edges import degrees, locate, pairs_of, undirected_pairs, unordered_edges
from graphward.graph.features import node_features
from graphward.graph.nearest import nearest
from graphward.graph.pagerank import differentiable_top_rows
from graphward.graph.similarity import feature_similarity
from graphward.graph.undirected import leading_eigenpairs
from graphward.graph.walks import Walks
from graphward.support.cache import NO_CACHE
from graphward.support.errors import GraphwardError
from graphward.support.memory import require_memory

StandIn = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]

_LINK_SOFTNESS = 0.03


@dataclass(frozen=True)
class Observed:
    """What the attacker has seen: the clean graph, an earlier attack on it, and what the defense made of that."""

    clean: Data
    attacked: Data
    purified: Purified


@singledispatch
def stand_in(defense: Purifier, seen: Observed) -> StandIn:
    """`defense` has the settings that it chose on `seen.attacked`. Register one for a purifier of your own."""
    raise NotImplementedError


def require_stand_in(defense: Purifier, data: Data | None = None) -> None:
    for link in defense.links():
        if stand_in.dispatch(type(link)) is stand_in.dispatch(Purifier):
            name = getattr(
                getattr(link, "transform", link), "__name__", type(getattr(link, "transform", link)).__name__
            )
            raise GraphwardError(f"The defense {name} has no differentiable stand-in. Set attack.adaptive=false.")
        if data is not None and not isinstance(link, NoDefense | SVD):
            require_memory(32 * data.num_nodes**2, f"Adapting to {type(link).__name__}", "Set attack.adaptive=false.")


@stand_in.register
def _(defense: NoDefense, seen: Observed) -> StandIn:
    return lambda edge_index, weight: (edge_index, weight)


@stand_in.register
def _(defense: Chain, seen: Observed) -> StandIn:
    between = defense.first.purify(seen.attacked)
    first = stand_in(defense.first, Observed(seen.clean, seen.attacked, between))
    then = stand_in(defense.then, Observed(defense.first(seen.clean), between.data, seen.purified))
    return lambda edge_index, weight: then(*first(edge_index, weight))


@stand_in.register
def _filter(defense: EdgeFilter, seen: Observed) -> StandIn:
    """A pair survives if its score would clear the cut that the earlier attack met. Honest edges keep their fate."""
    nodes, pairs = seen.clean.num_nodes, pairs_of(seen.attacked)
    scores = prospects(defense, seen.clean)
    # The filter alone: mend would put back some of the edges that it cut.
    cut = EdgeFilter.candidates(defense, seen.attacked, NO_CACHE)[0].build()
    removed = locate(pairs_of(cut), pairs, nodes) < 0
    ranked = scores[tuple(pairs)].sort().values
    survives = scores >= ranked[min(int(removed.sum()), len(ranked) - 1)] if removed.any() else scores > -torch.inf
    survives[tuple(unordered_edges(pairs))] = ~removed.repeat(2)

    def filtered(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        kept = survives[tuple(edge_index)].nonzero().flatten()
        return edge_index[:, kept], weight.index_select(0, kept)

    return filtered


@stand_in.register
def _(defense: mend.Mend, seen: Observed) -> StandIn:
    """The cut, then links that are the real ones in value and a soft nearest-neighbour choice in gradient."""
    cut, count = _filter(defense, seen), int(defense.neighbours)
    z = mend.embedding(node_features(seen.clean), defense.rank)
    nodes = torch.arange(len(z), device=z.device)

    def linked(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        edge_index, weight = cut(edge_index, weight)
        diffused = mend.diffuse(z, edge_index, weight, mend.LINKING_STEP)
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


@stand_in.register
def _(defense: SVD, seen: Observed) -> StandIn:
    """The plain graph, with each flip weighted by how much of its ends the truncation keeps."""
    nodes, clean = seen.clean.num_nodes, pairs_of(seen.clean)
    if int(defense.rank) >= nodes:
        return stand_in(NoDefense(), seen)
    kept = leading_eigenpairs(adjacency(seen.clean.edge_index, None, nodes), int(defense.rank))[1].norm(dim=1)

    def damped(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        return edge_index, torch.lerp((locate(clean, edge_index, nodes) >= 0).float(), weight, kept[edge_index].mean(0))

    return damped


@stand_in.register
def _(defense: GDC, seen: Observed) -> StandIn:
    """The exact inverse, whose strongest entries carry the gradient."""
    nodes, alpha = seen.clean.num_nodes, float(defense.alpha)

    def diffused(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        values, columns = differentiable_top_rows(gcn_adjacency(edge_index, weight, nodes), alpha, int(defense.k))
        rows = torch.arange(nodes, device=columns.device).repeat_interleave(columns.shape[1])
        return torch.stack([columns.flatten(), rows]), normalize(values.clamp(min=0), p=1).flatten()

    return diffused


@singledispatch
def prospects(defense: EdgeFilter, clean: Data) -> Tensor:
    """n x n: the score that each pair would get as an edge. By default, `pair_scores` asked about every pair."""
    pairs = torch.triu_indices(clean.num_nodes, clean.num_nodes, 1, device=clean.edge_index.device)
    scores = torch.zeros(clean.num_nodes, clean.num_nodes, device=pairs.device)
    scores[tuple(pairs)] = torch.cat([defense.pair_scores(clean, part).float() for part in pairs.split(2**18, dim=1)])
    return scores + scores.T


@prospects.register
def _(defense: Jaccard, clean: Data) -> Tensor:
    return _all_similarities(clean, defense.similarity)


@prospects.register
def _(defense: Talos, clean: Data) -> Tensor:
    """M J M, and for a new edge the walks that it opens between its own ends."""
    matrix = adjacency(clean.edge_index, None, clean.num_nodes)
    walks = Walks(matrix, [float(defense.alpha)])
    scores = walks(walks(_all_similarities(clean, defense.similarity))[0].T.contiguous())[0]
    own = scores.diagonal() * float(defense.alpha) / walks.radius
    return scores + (own[:, None] + own) * (1 - matrix.to_dense())


@prospects.register
def _(defense: mend.Mend, clean: Data) -> Tensor:
    """A new edge mixes each end's diffused row into the other's, and leaves their views without it as they are."""
    pairs, z = pairs_of(clean), mend.embedding(node_features(clean), defense.rank)
    diffused, agreement, heard, without_edge = mend.agreements(z, pairs)
    cosine = diffused @ diffused.T
    share = (mend.SCORING_STEP / (degrees(pairs, len(z)) + 1))[:, None]
    size = (1 + share**2 + 2 * share * cosine).sqrt()
    mixed = (cosine * (1 + share * share.T) + share + share.T) / (size * size.T)
    scores = mend.standardised(mixed, agreement) + mend.standardised(heard @ heard.T, without_edge)
    return scores.index_put(tuple(unordered_edges(pairs)), defense.pair_scores(clean, pairs).repeat(2))


def _all_similarities(data: Data, kind: str) -> Tensor:
    nodes = torch.arange(data.num_nodes, device=data.edge_index.device)
    return feature_similarity(node_features(data), kind).columns(nodes)
