"""A model whose robustness to edge flips is computed exactly. `training.distillation` fits it.

For a new node v and a class c, score = prior(v, c) + trust(v, c) · (the votes for c that v hears from its neighbours).
Neither the prior, nor the trust, nor any node's vote depends on the edges, so a flip moves one score by a known amount.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, pad
from torch_geometric.data import Data

from graphward.graph.randomness import seeded
from graphward.graph.reuse import reused
from graphward.models.appnp import APPNP
from graphward.models.distilled import Distilled
from graphward.models.votes import Voters, fewest_flips, totals
from graphward.support.errors import GraphwardError, check_number

_HIDDEN = 16
_MOST_TRUST = 0.75  # of one vote, where a prior's scores lie in about [0, 1]
_BLOCK_NODES = 2**14
_MARK_WIDTH = 8
_LEAST_LIKENESS, _NEARLY_ALL, _ROUNDING = 0.3, 0.95, 1e-5
_BY_NODE = ("known", "votes", "remembered", "marks")


class Trust(nn.Module):
    """What a vote for each class is worth to a node, from that node's prior alone."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1))

    def forward(self, prior: Tensor) -> Tensor:
        first, second = pad(prior, (0, 1), value=-1).topk(2).values[:, :, None].unbind(1)
        lead = prior - torch.where(prior == first, second, first)
        evidence = 3 * torch.stack([prior, lead, first.expand_as(prior) - 0.5], dim=2)
        return _MOST_TRUST * (self.layers(evidence)[..., 0] - 1).sigmoid()


class Ballot(Distilled):
    """A model with an exact certificate against edge flips, in which neighbours cast votes of bounded weight.

    A node that was present in training keeps the teacher's prediction. A new node starts from the prediction of
    `Distilled`, and adds its neighbours' votes. The method is Graphward's own, and has no paper. It also takes the
    arguments of `Distilled`.

    Args:
        caution: A number from 0 to 1. A higher one gives up clean accuracy for certified accuracy. Training assumes
            that an attacker who has made some flips at a node makes one more with this probability.

    Example:
        >>> from graphward.models import Ballot
        >>> from graphward.training import Recipe
        >>> classifier = graphward.Classifier(Ballot, recipe=Recipe(epochs=5)).fit(data, without=data.test_mask)
        >>> classifier.certify(data).shape  # for each node, the fewest flips that change its class
        torch.Size([200])
    """

    knows_nodes = True
    certificates_add_up = True  # only flips at a node can change it, and no flip counts for two nodes

    known: Tensor
    votes: Tensor
    remembered: Tensor  # the logits of the known nodes
    marks: Tensor  # the start of their embeddings, by which a graph in another order is noticed

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        caution: float = 0.2,
        teacher: Callable[..., nn.Module] = APPNP,
        teachers: int = 2,
        purifier: Callable[[Data], Data] | None = None,
        rank: int = 48,
        ridge: float = 3.0,
    ) -> None:
        super().__init__(in_channels, out_channels, teacher, teachers, purifier, rank, ridge)
        self.caution = check_number("model.caution", caution, 0, 1, ends="[]")
        # Without a draw from the caller's stream, so that a seed gives the same prior as in `Distilled`.
        with seeded(0):
            self.trust = Trust().requires_grad_(False)
        self.register_buffer("known", torch.zeros(0, dtype=torch.bool))
        self.register_buffer("votes", torch.zeros(0, dtype=torch.long))
        self.register_buffer("remembered", torch.zeros(0, out_channels))
        self.register_buffer("marks", torch.zeros(0, min(_MARK_WIDTH, len(self.centre))))
        self.register_load_state_dict_pre_hook(_make_room)

    def remember(self, x: Tensor, logits: Tensor, votes: Tensor) -> None:
        """Make these the known nodes."""
        self.known, self.votes, self.remembered = torch.ones_like(votes, dtype=torch.bool), votes, logits
        self.marks = self.read(x)[1][:, :_MARK_WIDTH].clone()

    def place_nodes(self, present: Tensor) -> None:
        """It was trained on the nodes of this mask alone. From now on it takes graphs that have the others too."""
        for name in _BY_NODE:
            values = getattr(self, name)
            spread = values.new_zeros(len(present), *values.shape[1:])
            spread[present] = values
            setattr(self, name, spread)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        prior, trust, voters, known = _edge_free_terms(self, x, self.known)
        logits = (prior + trust * totals(voters.heard(edge_index, edge_weight))) / self.temperature
        return torch.where(known[:, None], pad(self.remembered, (0, 0, 0, len(x) - len(self.known))), logits)

    def certify(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """The fewest flips that change each node's class; a lower bound at a tie, or if edges weigh less than 1."""
        prior, trust, voters, known = _edge_free_terms(self, x, self.known)
        scores = prior + trust * totals(voters.heard(edge_index, edge_weight))
        linked, audible = voters.heard(edge_index), voters.audible()
        flips = torch.full((len(x),), torch.inf, device=x.device)
        for nodes in (~known).nonzero().flatten().split(_BLOCK_NODES):
            flips[nodes] = fewest_flips(scores[nodes], trust[nodes], linked[nodes], audible[nodes] - linked[nodes])
        return flips


@reused
def _edge_free_terms(model: Ballot, x: Tensor, known: Tensor) -> tuple[Tensor, Tensor, Voters, Tensor]:
    """The priors, the trust, the voters and which of them are known: all that does not depend on the edges."""
    prior, points = model.read(x)
    new = len(x) - len(known)
    if new < 0 or not _recognised(model, x, points):
        raise GraphwardError(
            f"model=ballot knows the first {len(known):,} nodes by number, and this graph starts with others. Keep "
            "them in their order, and add new nodes after them."
        )
    known = pad(known, (0, new))
    return prior, model.trust(prior), Voters.of(prior.detach(), known, pad(model.votes, (0, new))), known


def _recognised(model: Ballot, x: Tensor, points: Tensor) -> bool:
    """Whether the known nodes are still in their order. Their features may drift, or be zero once they have left."""
    count = len(model.known)
    present = model.known & x.to_dense()[:count].any(1)
    now, then = points[:count, :_MARK_WIDTH][present].detach(), model.marks[present]
    changed = now[~torch.isclose(now, then, atol=_ROUNDING).all(1)]
    if len(changed) == 0 or not then.any():
        return True
    # Only a mark that one node alone had can show that this node has moved.
    marks, owners = model.marks[model.known].unique(dim=0, return_counts=True)
    marks = marks[owners == 1]
    nearby = torch.searchsorted(marks[:, 0].contiguous(), changed[:, :1].contiguous()) + torch.arange(
        -2, 2, device=x.device
    )
    moved = (
        int(torch.isclose(marks[nearby % len(marks)], changed[:, None], atol=_ROUNDING).all(2).any(1).sum())
        if len(marks)
        else 0
    )
    is_unlike = bool(cosine_similarity(now.flatten(), then.flatten(), dim=0, eps=1e-30) <= _LEAST_LIKENESS)
    return 2 * moved <= len(changed) and not (is_unlike and len(changed) > _NEARLY_ALL * len(now))


def _make_room(model: Ballot, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in _BY_NODE:
        if (saved := state.get(prefix + name)) is not None:
            values = getattr(model, name)
            setattr(model, name, values.new_empty(len(saved), *values.shape[1:]))
