"""The search for each node alone: the fewest flips that fell it. Many nodes share each query."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from graphward.attacks.siege.groups import Groups
from graphward.attacks.siege.proposals import Proposer
from graphward.attacks.siege.state import State
from graphward.support.progress import progress

# Where one node's answer needs a full pass, or there are very many nodes, this many queries check all the groups.
_CHECKS, _MOST_ALONE = 400, 30_000
_ATTEMPTS = 3


@dataclass(frozen=True)
class Found:
    groups: Groups  # one for each node that has any: the smallest that felled it, or else the most harmful
    fell: Tensor
    becomes: Tensor  # the column of the scores that then leads
    alone: bool  # each group was checked without any other in the graph


class Fewest:
    """Sizes grow until a node falls, and then shrink until `patience` tries in a row fail.

    Args:
        most: For each node, the most flips that it may get; 0 leaves it out.
        least: For each node, the fewest that are worth trying.
    """

    def __init__(self, clean: State, proposer: Proposer, most: Tensor, least: Tensor, patience: int) -> None:
        self.state, self.proposer, self.patience = clean, proposer, patience
        self.forecast = proposer.forecast(clean, selfish=True)
        self.most = most.minimum(clean.room)
        self.least = least.minimum(self.most).clamp(min=1)
        self.size = (
            self.forecast.flips_needed().ceil().clamp(max=2**30).long().clamp(self.least, self.most.clamp(min=1))
        )
        self.failures = torch.zeros_like(self.most)
        self.best = Groups.none()
        self.best_margin = torch.full((len(most),), torch.inf)
        self.best_size = torch.full_like(self.most, 2**30)  # of the smallest group that felled it

    def search(self) -> Found:
        wanted = self.most > 0
        total = int(wanted.sum())
        alone = total <= _CHECKS or (self.state.victim.oracle.hops is not None and total <= _MOST_ALONE)
        found, fell, becomes = Groups.none(), [torch.zeros(0, dtype=torch.bool)], [torch.zeros(0, dtype=torch.long)]
        self._probe(wanted.nonzero().flatten())
        for attempt in range(1, _ATTEMPTS + 1):
            with progress(None, "Fewest flips", total=(count := int(wanted.sum())), unit="node") as bar:
                while (nodes := (wanted & (self.failures < self.patience)).nonzero().flatten()).numel():
                    self._try(nodes)
                    bar.update(count - len(nodes) - bar.n)
            groups = self.best[wanted[self.best.victims]]
            held, leading = self._check(groups, 1 if alone else -(-total // _CHECKS))
            # A node that fell only with the help of other groups starts again, with one more flip.
            again = (self.best_margin[groups.victims] < 0) & ~held & (attempt < _ATTEMPTS)
            found += groups[~again]
            fell.append(held[~again])
            becomes.append(leading[~again])
            wanted = torch.zeros_like(wanted).index_fill_(0, groups.victims[again], True)
            self.size = self.least = torch.where(wanted, (self.best_size + 1).minimum(self.most), self.least)
            self.failures[wanted], self.best_margin[wanted], self.best_size[wanted] = 0, torch.inf, 2**30
        return Found(found, torch.cat(fell), torch.cat(becomes), alone)

    def _probe(self, nodes: Tensor) -> None:
        """Single flips show which partners the classifier ignores. In a larger group the others would hide that."""
        for _ in range(3 * self.patience):
            self._measure(self._sample(nodes), torch.ones_like(self.size))

    def _sample(self, nodes: Tensor) -> Tensor:
        return nodes[torch.randperm(len(nodes))[: max(8, len(self.most) // 10)]]

    def _measure(self, nodes: Tensor, sizes: Tensor) -> tuple[Groups, Tensor]:
        """New groups for those of the nodes that fit in one query, and their victims' margins under them."""
        groups, styles = self.proposer.propose(self.forecast, nodes, sizes[nodes])
        self.failures[nodes[~torch.isin(nodes, groups.victims)]] += 1
        tried = groups.apart(self.state.graph)
        groups, styles = groups[tried], styles[tried]
        if len(groups) == 0:
            return groups, torch.zeros(0)
        margin = self.state.victim.margins(groups.flips, groups.victims).amax(0)
        self.proposer.learn(styles, (margin < 0).float())
        self.proposer.note_ignored(groups, margin - self.state.margins[:, groups.victims].amax(0))
        return groups, margin

    def _try(self, nodes: Tensor) -> None:
        groups, margin = self._measure(self._sample(nodes), self.size)
        victims, sizes = groups.victims, groups.sizes
        fell, had_fallen = margin < 0, self.best_margin[victims] < 0
        better = torch.where(had_fallen, fell & (sizes < self.best_size[victims]), margin < self.best_margin[victims])
        self.best = self.best[~torch.isin(self.best.victims, victims[better])] + groups[better]
        self.best_margin[victims[better]] = margin[better]
        self.best_size[victims[better & fell]] = sizes[better & fell]
        size, least, most = self.size[victims], self.least[victims], self.most[victims]
        grows = ~fell & ~had_fallen & (size < most)
        failures = torch.where(fell | grows | better, 0, self.failures[victims] + 1)
        self.failures[victims] = torch.where(fell & (sizes <= least), self.patience, failures)
        # After a large step down has failed, the next is by one flip.
        smaller = torch.where(fell, sizes * 3 // 4, self.best_size[victims] - 1).maximum(least)
        self.size[victims] = torch.where(grows, (size + 1 + size // 2).minimum(most), smaller.minimum(most))

    def _check(self, groups: Groups, at_once: int) -> tuple[Tensor, Tensor]:
        """Whether each victim falls to its own group, and the class that then leads."""
        victim, leading = self.state.victim, torch.zeros(len(groups), dtype=torch.long)
        batches: Iterable[tuple[Tensor, Tensor]]
        if at_once == 1:
            batches = zip(
                torch.arange(len(groups)).split(1), groups.flips.split(groups.sizes.tolist(), dim=1), strict=False
            )
        else:
            batches = ((index, groups[index].flips) for index in self._far_apart(groups, at_once))
        for index, flips in progress(batches if len(groups) else (), "Checking", total=-(-len(groups) // at_once)):
            leading[index] = victim.scores(flips, groups.victims[index]).mean(0).argmax(1)
        return leading != victim.sides[groups.victims], leading

    def _far_apart(self, groups: Groups, at_once: int) -> Iterator[Tensor]:
        waiting = torch.randperm(len(groups))
        while len(waiting):
            offered = waiting[: 4 * at_once]
            taken = groups[offered].apart(self.state.graph, hops=2)
            taken &= taken.cumsum(0) <= at_once
            yield offered[taken]
            waiting = torch.cat([waiting[len(offered) :], offered[~taken]])
