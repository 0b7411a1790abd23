"""The votes that a node hears from its neighbours, and the fewest edge flips that overturn their result.

A vote is for one class, and is whole or half. Counts of votes have the shape nodes x classes x 2, the whole ones first.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphward.graph.edges import arc_keys, pairs_from_keys

STRENGTHS = (1.0, 0.5)
_SURE = 0.7  # a voter whose belief is no stronger casts half a vote
_ROUNDING = 1e-6  # a lead below this share of the scores counts as lost


def votes_of(beliefs: Tensor) -> Tensor:
    """Twice the likeliest class, plus 1 for half a vote."""
    sureness, guess = beliefs.max(1)
    return 2 * guess + (sureness <= _SURE)


def totals(counts: Tensor) -> Tensor:
    """Nodes x classes."""
    return counts[..., 0] * STRENGTHS[0] + counts[..., 1] * STRENGTHS[1]


class Voters(NamedTuple):
    """A new node hears the nodes of higher standing: all known ones, and the new ones with a surer prior.

    A known node hears nobody. So an edge counts at one of its ends at most, even between two new nodes.
    """

    votes: Tensor
    standing: Tensor
    classes: int

    @staticmethod
    def of(prior: Tensor, known: Tensor, known_votes: Tensor) -> "Voters":
        standing = prior.amax(1).argsort(stable=True).argsort().masked_fill(known, len(prior))
        return Voters(torch.where(known, known_votes, votes_of(prior)), standing, prior.shape[1])

    def heard(self, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """The counts at each node. A neighbour counts by its edge's weight, and once at most."""
        nodes, kinds = len(self.votes), 2 * self.classes
        counted = self.standing[edge_index[0]] > self.standing[edge_index[1]]
        keys, place = arc_keys(edge_index[:, counted], nodes).unique(return_inverse=True)
        weight = torch.ones(len(keys), device=keys.device)
        if edge_weight is not None:
            weight = torch.zeros_like(weight).index_add(0, place, edge_weight[counted].float())
            # From torch 2.14 `clamp` has no gradient at its bounds, which is where unchanged pairs lie.
            weight = torch.where((weight < 0) | (weight > 1), weight.detach().clamp(0, 1), weight)
        source, target = pairs_from_keys(keys, nodes)
        counts = weight.new_zeros(nodes * kinds).index_add(0, target * kinds + self.votes[source], weight)
        return counts.view(nodes, self.classes, 2)

    def audible(self) -> Tensor:
        """The counts that each new node would hear if it were linked to all others."""
        order = self.standing.argsort(descending=True)
        ballots = one_hot(self.votes[order], 2 * self.classes)
        return (ballots.cumsum(0) - ballots)[order.argsort()].view(len(order), self.classes, 2)


def moves(trust: Tensor, classes: Tensor, linked: Tensor, unlinked: Tensor) -> tuple[Tensor, Tensor]:
    """Nodes x rivals x 4: how far each kind of flip narrows the lead of `classes`, and how many of it there are.

    The kinds are deleting a whole or a half vote for the node's class, and inserting one for the rival. They come
    in the order in which an attacker should use them up: the largest step first.
    """
    nodes, steps = torch.arange(len(trust), device=trust.device), trust[..., None] * trust.new_tensor(STRENGTHS)
    steps, order = torch.cat([steps[nodes, classes, None].expand_as(steps), steps], dim=2).sort(descending=True)
    return steps, torch.cat([linked[nodes, classes, None].expand_as(linked), unlinked], dim=2).gather(2, order)


def fewest_flips(scores: Tensor, trust: Tensor, linked: Tensor, unlinked: Tensor) -> Tensor:
    """That change which class scores highest; infinite if none do. The counts are of voters that it can hear."""
    scores, winner = scores.double(), scores.argmax(1)
    lead = scores.amax(1, keepdim=True) - scores - _ROUNDING * (1 + scores.abs().amax(1, keepdim=True))
    steps, supply = moves(trust.double().clamp(min=1e-30), winner, linked.double(), unlinked.double())
    reach = (steps * supply).cumsum(2)
    flips = ((lead[..., None] - (reach - steps * supply)) / steps).ceil().clamp(min=0).minimum(supply).sum(2)
    flips = flips.masked_fill(reach[..., -1] < lead, torch.inf).scatter(1, winner[:, None], torch.inf)
    return flips.amin(1).clamp(min=1).float()
