"""The effects of flips if the classifier were a linear GCN, Z = Â² Q, with Q what each node's own features say.

The effects are added to the real logits. The constants are those that did the most damage to a GCN, a MedianGCN and
`mend` on Cora and Citeseer; halving or doubling one changes that little.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from graphward.attacks.siege.state import State

# In units of a typical margin: how unsure a predicted fall is, and how near a neighbour must be to be worth a push.
_SOFTNESS, _NEIGHBOUR_REACH = 0.2, 0.3
# Beside the chance of the victim's fall: the worth of lowering its margin at all, and that of the partner's fall.
_PUSH_WORTH, _PARTNER_WORTH = 0.2, 0.8
_OUT_OF_REACH = 12  # typical margins; more would slow the sigmoid with denormal numbers
_REAL_SHARE = 0.3  # of the real logits in what a node is taken to send


class Forecast:
    """For one state of the graph. `stakes` is what each node's fall counts for when it is not the victim itself."""

    def __init__(self, state: State, evidence: Tensor, stakes: Tensor, unit: float) -> None:
        self.state, self.unit, self.sides = state, unit, state.victim.sides
        scores, size = state.scores.mean(0), state.size[:, None]
        self.stakes = stakes * (state.margins.mean(0) > 0)
        self.leads = scores.gather(1, self.sides[:, None]) - scores  # of each node's side over each class

        # What a node sends along a new edge: to the other end, and through it to that end's neighbours.
        gathered = state.graph @ (evidence / size.sqrt())
        self.passed_on = evidence / (size + 1).sqrt()
        self.sent = ((gathered + self.passed_on) / (size + 1)).lerp(scores / (size + 1).sqrt(), _REAL_SHARE)

        # The gradient of the neighbours' falls in the evidence that a node passes on.
        own, reach = one_hot(self.sides, scores.shape[1]), _NEIGHBOUR_REACH * unit
        margin, runner_up = self.leads.masked_fill(own.bool(), torch.inf).min(1)
        slope = self.stakes * (-margin / reach).clamp(max=0).exp() / reach
        wanted = (one_hot(runner_up, own.shape[1]) - own) * (slope[:, None] / size.sqrt())
        self.wanted = (state.graph @ wanted) / (size + 1)
        # A new edge also thins out all that the node passed on before.
        self.dilution = -(self.wanted * (gathered + evidence / size.sqrt())).sum(1) / state.size

    def flips_needed(self) -> Tensor:
        """For each node, about how many good flips would fell it."""
        pulls = self.sent.amax(1) - self.sent.amin(1)
        good_pull = pulls.kthvalue(1 + 9 * (len(pulls) - 1) // 10).values.clamp(min=0.01 * self.unit)
        return self.state.margins.mean(0).abs() * self.state.size.sqrt() / good_pull

    def rivals(self, victims: Tensor) -> Tensor:
        """For each victim, a class to push it towards: mostly the runner-up."""
        leads = self.leads[victims] / (_SOFTNESS * self.unit)
        return (gumbel_like(leads) - leads).scatter(1, self.sides[victims, None], -torch.inf).argmax(1)

    def insertions(self, victims: Tensor, rivals: Tensor, sizes: Tensor, pool: Tensor) -> Tensor:
        """Victims x pool: about how many nodes each new edge fells, if the victim gets `sizes` such edges."""
        size, classes = self.state.size, self.leads.shape[1]
        towards = (one_hot(rivals, classes) - one_hot(self.sides[victims], classes)).float()
        grown = size[victims] + sizes
        push = torch.cat([towards, towards / grown[:, None]], dim=1) * (sizes / grown.sqrt())[:, None]
        drop = push @ torch.cat([self.sent[pool], self.passed_on[pool]], dim=1).T
        lead = self.leads[victims, rivals] * (size[victims] / grown) ** 0.75
        worth = self._falls(drop - lead[:, None]).add_(drop, alpha=_PUSH_WORTH / self.unit)
        worth.addmm_(self.wanted[victims], self.passed_on[pool].T)
        if not self.state.victim.directed and self.stakes.any():
            self._add_partners(worth, victims, pool)
        return worth

    def _add_partners(self, worth: Tensor, victims: Tensor, pool: Tensor) -> None:
        """An edge works both ways: the victim pulls its partner towards its own strongest class."""
        size, sent, classes = self.state.size[pool, None], self.sent[victims], self.leads.shape[1]
        strongest, pulled = sent.max(1)
        own = one_hot(self.sides[pool], classes)
        # A partner that is pulled towards its own side never falls.
        lead = (self.leads[pool] * (size / (size + 1)) ** 0.75).add_(own, alpha=_OUT_OF_REACH * self.unit)
        # One product picks each pair's drop and lead, which is far cheaper than indexing them.
        pulls = torch.cat([strongest[:, None] - sent, one_hot(pulled, classes)], dim=1)
        falls = self._falls(pulls @ torch.cat([own / (size + 1).sqrt(), -lead], dim=1).T)
        worth.addcmul_(falls, self.stakes[pool], value=_PARTNER_WORTH)
        worth.addmm_(self.passed_on[victims], self.wanted[pool].T).add_(self.dilution[pool])

    def _falls(self, overshoot: Tensor) -> Tensor:
        return overshoot.div_(_SOFTNESS * self.unit).sigmoid_()

    def support(self, victims: Tensor, rivals: Tensor, neighbours: Tensor) -> Tensor:
        """How much each neighbour speaks for its victim's side, against the rival class."""
        return self.sent[neighbours, self.sides[victims]] - self.sent[neighbours, rivals]


def gumbel_like(values: Tensor) -> Tensor:
    """Added to scores, it makes their largest a draw from their softmax."""
    return torch.empty_like(values).exponential_().clamp_(min=1e-30).log_().neg_()
