"""The global search: try many groups of flips in each query, and keep those that fell the most nodes for their size."""

from collections.abc import Iterator

import torch
from torch import Tensor

from graphward.attacks.losses import misranking
from graphward.attacks.siege.forecast import Forecast, gumbel_like
from graphward.attacks.siege.groups import Groups
from graphward.attacks.siege.proposals import Proposer
from graphward.attacks.siege.state import State

# A round keeps this share of the attacked nodes in flips, or this share of the flips so far if that is more.
_ROUND_OF_NODES, _ROUND_OF_FLIPS = 0.005, 0.04
_VICTIMS_A_QUERY = 0.08  # as a share of all nodes
_FIRST_ROUND = 6  # times the usual queries, since the first flips matter to every budget
# In flips for each one that a round keeps: the size of the reserve, and of the part that is measured again.
_RESERVE, _SHORTLIST = 100, 6
_MOST_IDLE_ROUNDS = 10


class Campaign:
    """Its flips do not depend on the budget, so one run serves every smaller budget.

    Args:
        effort: How many queries of new guesses each round makes.
    """

    def __init__(self, clean: State, proposer: Proposer, effort: int) -> None:
        self.state, self.proposer, self.effort = clean, proposer, effort
        self.nodes = proposer.stakes.nonzero().flatten()
        self.labels = clean.victim.labels[self.nodes]
        self.is_ranking = clean.victim.goal.is_ranking(self.labels)
        self.reserve, self.worth = Groups.none(), torch.zeros(0)  # the best groups so far, and their gain for each flip
        self.failures = torch.zeros_like(proposer.stakes)
        self.price = 1.0  # the gain for each flip of the groups that were last kept

    def rounds(self) -> Iterator[Tensor]:
        """All flips so far, after each round. It ends once no flip is left to make."""
        idle = 0
        while idle < _MOST_IDLE_ROUNDS:
            made = self.state.flips.shape[1]
            quota = max(1, round(len(self.nodes) * _ROUND_OF_NODES), round(made * _ROUND_OF_FLIPS))
            forecast = self.proposer.forecast(self.state)
            for _ in range(self.effort * (1 if made or idle else _FIRST_ROUND)):
                self._explore(forecast, quota)
            self._keep_best(quota, at_any_price=idle > 1)
            idle = 0 if self.state.flips.shape[1] > made else idle + 1
            yield self.state.flips

    def _potential(self, margin: Tensor) -> Tensor:
        """About 1 for a fallen node. A standing one counts for a little, and for more the nearer it is to falling."""
        if self.is_ranking:
            return misranking(margin, self.labels, self.state.margins[:, self.nodes].mean(0)).mean(0)
        depth = margin * self.state.size[self.nodes].sqrt() / (0.7 * self.proposer.unit)
        nearness = (-depth.abs()).exp()
        return torch.where(margin < 0, 1 - 0.05 * nearness, 0.4 * nearness).mean(0)

    def _measure(self, groups: Groups) -> tuple[Tensor, Tensor]:
        """Each group's gain for each flip, and the change in its victim's margin, from one query with all of them."""
        state, nothing = self.state, torch.zeros_like(self.failures)
        before = state.margins[:, self.nodes]
        after = state.victim.margins(torch.cat([state.flips, groups.flips], dim=1), self.nodes)
        gains = (
            nothing.index_copy(0, self.nodes, self._potential(after) - self._potential(before)) * self.proposer.stakes
        )
        change = nothing.index_copy(0, self.nodes, (after - before).mean(0))
        return groups.credit(state.graph, gains) / groups.sizes, change[groups.victims]

    def _spent(self) -> Tensor:
        """For each node, from 0 to 1, how little is left to gain there."""
        margins = self.state.margins
        if self.is_ranking:  # a fallen node can still sink further in the order
            return torch.ones_like(margins[0]).index_copy(0, self.nodes, self._potential(margins[:, self.nodes]))
        return (margins < 0).all(0)

    def _victims(self, forecast: Forecast) -> tuple[Tensor, Tensor]:
        """Mostly standing nodes that are cheap to fell and have not failed often, and a size for each one's group."""
        state, needed = self.state, forecast.flips_needed()
        priority = -1.5 * (needed + 0.5).log() - 0.3 * self.failures.log1p() - 3.0 * self._spent()
        priority += self.proposer.stakes.log()
        able = self.nodes[state.room[self.nodes] > 0]
        count = min(len(able), max(8, int(len(needed) * _VICTIMS_A_QUERY)))
        victims = able[(priority + gumbel_like(priority))[able].topk(count).indices]
        # Small groups add up over the rounds. Larger ones are for a classifier that a single flip does not move.
        sizes = (0.25 * needed[victims] + 0.05 * self.failures[victims]) * (0.5 + torch.rand(count))
        return victims, sizes.ceil().clamp(min=1).minimum(2 * state.size[victims]).long().minimum(state.room[victims])

    def _explore(self, forecast: Forecast, quota: int) -> None:
        """Try new groups, and the best of the reserve with one flip less."""
        state = self.state
        fresh, styles = self.proposer.propose(forecast, *self._victims(forecast))
        smaller = self.reserve[torch.arange(min(len(self.reserve), 2 * quota))].shrunk()
        tried = (groups := smaller + fresh).apart(state.graph)
        styles, groups = styles[tried[len(smaller) :]], groups[tried]
        if len(groups) == 0:
            return
        worth, change = self._measure(groups)
        self.proposer.learn(styles, (worth[len(groups) - len(styles) :] / self.price).clamp(0, 2) ** 2)
        self.proposer.note_ignored(groups, change)
        failures, fell = self.failures[groups.victims], state.margins.mean(0)[groups.victims] + change < 0
        self.failures[groups.victims] = torch.where(fell, failures / 2, failures + 1)
        self._store(self.reserve + groups, torch.cat([self.worth, worth]), quota)

    def _store(self, groups: Groups, worth: Tensor, quota: int) -> None:
        best = worth.argsort(descending=True, stable=True)[: _RESERVE * quota]
        self.reserve, self.worth = groups[best], worth[best]

    def _keep_best(self, quota: int, at_any_price: bool) -> None:
        """Measure the best of the reserve again, in less crowded company, and keep the best of those."""
        state = self.state
        short = self.reserve.apart(state.graph).nonzero().flatten()
        short = short[: int((self.reserve.sizes[short].cumsum(0) <= _SHORTLIST * quota).sum()) + 2]
        if len(short) == 0:
            return
        groups = self.reserve[short]
        self.worth[short] = worth = self._measure(groups)[0]
        order = worth.argsort(descending=True, stable=True)
        order = order[: int((groups.sizes[order].cumsum(0) < quota).sum()) + 1]
        order = order if at_any_price else order[worth[order] >= 0]
        kept = groups[order]
        if len(kept):
            self.price = max(float(worth[order].mean()), 0.02)
            self.state = State(state.victim, torch.cat([state.flips, kept.flips], dim=1))
        # What was measured at the same nodes no longer holds.
        fresh = ~self.reserve.touching(kept.ends[0])
        self._store(self.reserve[fresh], self.worth[fresh], quota)
