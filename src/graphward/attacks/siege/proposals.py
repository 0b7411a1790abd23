"""Guessing which flips will harm a node. The guesses only decide what is tried; queries decide what is kept."""

from itertools import filterfalse, islice

import torch
from torch import Tensor

from graphward.attacks.siege.forecast import Forecast
from graphward.attacks.siege.groups import Groups
from graphward.attacks.siege.state import State
from graphward.graph.edges import arc_keys, positions
from graphward.graph.embedding import diffuse, embedding
from graphward.graph.features import Matrix, compact, dense_rows
from graphward.graph.similarity import Cosine
from graphward.graph.sparse import SparseMatrix

# Partners are drawn for this many victims at a time from this many nodes, so memory does not grow with the graph.
_VICTIMS_AT_ONCE, _POOL = 256, 1500
_RANK = 96
# A style is a kind of similarity between victim and partner, and its weight. Filters let similar pairs pass.
_STYLES = [(0, 0.0), *((kind, weight) for kind in range(3) for weight in (0.1, 0.3, 1.0))]
_DELETE = len(_STYLES)  # one more style, which cuts edges
# In units of fallen nodes: the noise on each guess, and what a partner loses for each link to it that had no effect.
_NOISE, _DISTRUST = 0.4, 0.3
_SPARE_CHOICES = 24


class Proposer:
    """Draws the partners that a forecast favours, and learns which styles of partner work on this classifier.

    Args:
        evidence: Nodes x classes: what each node's own features say.
        stakes: For each node, what the attacker gains by its fall, from 0 to 1.
    """

    def __init__(self, clean: State, evidence: Tensor, stakes: Tensor) -> None:
        self.victim, self.evidence, self.stakes = clean.victim, evidence, stakes
        self.unit = float(clean.margins.abs().median().clamp(min=1e-6))  # so that the logits' scale is irrelevant
        self.views: list[Matrix] = []
        if (x := clean.victim.oracle.graph.get("x")) is not None:
            x = x.float().cpu()
            z = embedding(x, _RANK)
            edges = torch.stack([clean.graph.pattern.row, clean.graph.pattern.col])
            self.views = [Cosine(compact(x, wide=True)).factor, z, diffuse(z, edges, None, 0.6)]
        styles = (_DELETE + 1) * (2 if self.victim.directed else 1)
        self.tries, self.rewards = torch.ones(styles), torch.ones(styles)
        self.ignored = torch.zeros(self.victim.num_nodes)  # how often a link to each node had no effect at all

    def forecast(self, state: State, selfish: bool = False) -> Forecast:
        """If `selfish`, only the victim of a flip counts, and not its partner or their neighbours."""
        return Forecast(state, self.evidence, self.stakes * (not selfish), self.unit)

    def learn(self, styles: Tensor, rewards: Tensor) -> None:
        self.tries.mul_(0.9).index_add_(0, styles, torch.ones_like(rewards))
        self.rewards.mul_(0.9).index_add_(0, styles, rewards)

    def note_ignored(self, groups: Groups, change: Tensor) -> None:
        """`change` is that of each victim's margin. A patch ignores every link to one of its anchors."""
        unmoved = change.abs() < 1e-5 * self.unit
        self.ignored.index_add_(0, groups.partners, torch.where(unmoved, 1.0, -1.0)[groups.owner]).clamp_(min=0)

    def propose(self, forecast: Forecast, victims: Tensor, sizes: Tensor) -> tuple[Groups, Tensor]:
        """A group of at most that size for each victim that can have one, and the style of each."""
        if len(victims) == 0:
            return Groups.none(), victims
        success = ((self.rewards + 1e-3) / self.tries) ** 2
        styles = torch.multinomial(success / success.sum() + 0.1 / len(success), len(victims), replacement=True)
        groups = self._in_blocks(forecast, victims, sizes, styles)
        if (empty := groups.sizes == 0).any():  # no partner is left for these, so they can only lose edges
            cutting = styles[empty] - styles[empty] % (_DELETE + 1) + _DELETE
            groups += self._in_blocks(forecast, victims[empty], sizes[empty], cutting)
            styles = torch.cat([styles, cutting])
        filled = groups.sizes > 0
        return groups[filled], styles[filled]

    def _in_blocks(self, forecast: Forecast, *columns: Tensor) -> Groups:
        blocks = zip(*(column.split(_VICTIMS_AT_ONCE) for column in columns), strict=True)
        return sum((self._groups(forecast, *block) for block in blocks), Groups.none())

    def _groups(self, forecast: Forecast, victims: Tensor, sizes: Tensor, styles: Tensor) -> Groups:
        state, outward, styles = forecast.state, styles > _DELETE, styles % (_DELETE + 1)
        rivals = forecast.rivals(victims)
        cut_owner, cut = self._deletions(forecast, victims, rivals, torch.where(styles == _DELETE, sizes, 0), outward)
        sizes = sizes - torch.bincount(cut_owner, minlength=len(victims))

        pool = (state.room > 0).nonzero().flatten()
        if len(pool) > 2 * _POOL:  # else drawing saves too little
            pool = pool[torch.multinomial(state.size[pool] ** -1, _POOL)]
        worth = forecast.insertions(victims, rivals, sizes.clamp(min=1), pool).sub_(self.ignored[pool], alpha=_DISTRUST)
        styles = torch.where(styles == _DELETE, int(self.rewards[:_DELETE].div(self.tries[:_DELETE]).argmax()), styles)
        kinds, weights = torch.tensor(_STYLES)[styles].T
        for kind, view in enumerate(self.views):
            rows = ((kinds == kind) & (weights > 0)).nonzero().flatten()
            if len(rows):
                similar = (_rows(view, pool) @ dense_rows(view, victims[rows]).T).T.contiguous()
                similar -= similar.mean(1, keepdim=True)
                spread = similar.norm(dim=1, keepdim=True) / len(pool) ** 0.5
                worth.index_add_(0, rows, similar.mul_(weights[rows, None] / spread.clamp(min=1e-6)))
        worth.add_(torch.rand_like(worth), alpha=_NOISE)
        column = torch.full((self.victim.num_nodes,), -1).index_copy_(0, pool, torch.arange(len(pool)))
        linked, made = state.graph.rows(victims).pattern, state.made.rows(victims).pattern
        row = torch.cat([torch.arange(len(victims)), linked.row, made.row])
        barred = column[torch.cat([victims, linked.col, made.col])]
        worth[row[barred >= 0], barred[barred >= 0]] = -torch.inf
        link_owner, place = _draft(worth, sizes) if len(pool) else (pool, pool)
        owner, order = torch.cat([cut_owner, link_owner]).sort(stable=True)
        return Groups(victims, owner, torch.cat([cut, pool[place]])[order], outward[owner])

    def _deletions(
        self, forecast: Forecast, victims: Tensor, rivals: Tensor, sizes: Tensor, outward: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Up to a random part of each size goes to cutting the victim off from its best witnesses."""
        state, nodes = forecast.state, self.victim.num_nodes
        around = state.graph.rows(victims).pattern
        row, other = around.row, around.col
        flips = torch.stack([other, victims[row]])
        flips = torch.where(outward[row], flips.flip(0), flips)
        made = state.made.pattern
        allowed = (sizes[row] > 0) & (state.room[other] > 0)
        allowed &= positions(made.row * nodes + made.col, arc_keys(flips, nodes)) < 0
        if self.victim.directed:
            allowed &= positions(arc_keys(state.edge_index, nodes), arc_keys(flips, nodes)) >= 0
        row, other = row[allowed], other[allowed]
        support = forecast.support(victims[row], rivals[row], other) / self.unit + 0.2 * torch.rand(len(row))
        order = support.argsort(descending=True)
        row, by_row = row[order].sort(stable=True)
        rank = torch.arange(len(row)) - torch.searchsorted(row, row)
        chosen = rank < (torch.rand(len(sizes)) * sizes).floor()[row] + 1
        return row[chosen], other[order][by_row][chosen]


def _draft(worth: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Row by row, the best columns that no earlier row has taken. Many victims would else want the same few."""
    best, choices = worth.topk(min(int(sizes.max()) + _SPARE_CHOICES, worth.shape[1]), dim=1)
    picks: list[tuple[int, int]] = []
    taken: set[int] = set()
    for row, (columns, size) in enumerate(
        zip(choices.masked_fill_(best == -torch.inf, -1).tolist(), sizes.tolist(), strict=True)
    ):
        allowed = columns[: columns.index(-1)] if columns[-1] < 0 else columns
        free = list(islice(filterfalse(taken.__contains__, allowed), size))
        if len(free) == min(size, len(allowed)):
            taken.update(free)
        else:
            free = allowed[:size]  # it waits for a query with fewer rivals
        picks += [(row, column) for column in free]
    rows, columns = torch.tensor(picks, dtype=torch.long).view(-1, 2).T
    return rows, columns


def _rows(matrix: Matrix, index: Tensor) -> Matrix:
    if len(index) == matrix.shape[0]:  # a pool of all nodes is in order
        return matrix
    return matrix.rows(index) if isinstance(matrix, SparseMatrix) else matrix[index]
