"""Small groups of flips, many of which are tried in one query."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphward.graph.sparse import SparseMatrix


@dataclass(frozen=True)
class Groups:
    """Each group joins or parts one victim and a few partners."""

    victims: Tensor  # for each group
    owner: Tensor  # for each flip, its group; ascending
    partners: Tensor  # for each flip
    outward: Tensor  # for each flip in a directed graph, whether it runs from the victim to the partner

    @staticmethod
    def none() -> "Groups":
        nothing = torch.empty(0, dtype=torch.long)
        return Groups(nothing, nothing, nothing, nothing.bool())

    def __len__(self) -> int:
        return len(self.victims)

    @property
    def sizes(self) -> Tensor:
        return torch.bincount(self.owner, minlength=len(self))

    @property
    def flips(self) -> Tensor:
        inward = torch.stack([self.partners, self.victims[self.owner]])
        return torch.where(self.outward, inward.flip(0), inward)

    @property
    def ends(self) -> tuple[Tensor, Tensor]:
        """The nodes of all groups, and the group of each."""
        return torch.cat([self.victims, self.partners]), torch.cat([torch.arange(len(self)), self.owner])

    def __add__(self, other: "Groups") -> "Groups":
        return Groups(
            torch.cat([self.victims, other.victims]),
            torch.cat([self.owner, other.owner + len(self)]),
            torch.cat([self.partners, other.partners]),
            torch.cat([self.outward, other.outward]),
        )

    def __getitem__(self, index: Tensor) -> "Groups":
        """The groups that a mask or a list without repeats selects, in its order."""
        index = index.nonzero().flatten() if index.dtype == torch.bool else index
        place = torch.full((len(self),), len(index)).index_copy_(0, index, torch.arange(len(index)))
        owner, order = place[self.owner].sort(stable=True)
        order = order[: int((owner < len(index)).sum())]
        return Groups(self.victims[index], owner[: len(order)], self.partners[order], self.outward[order])

    def touching(self, nodes: Tensor) -> Tensor:
        """For each group, whether it has one of these nodes."""
        ends, group = self.ends
        return torch.zeros(len(self), dtype=torch.bool).index_fill_(0, group[torch.isin(ends, nodes)], True)

    def shrunk(self) -> "Groups":
        """Each group of several flips, less one of them at random."""
        larger = self[self.sizes > 1]
        sizes = larger.sizes
        dropped = sizes.cumsum(0) - sizes + (torch.rand(len(sizes)) * sizes).long()
        kept = torch.ones_like(larger.outward).index_fill_(0, dropped, False)
        return Groups(larger.victims, larger.owner[kept], larger.partners[kept], larger.outward[kept])

    def apart(self, graph: SparseMatrix, hops: int = 1) -> Tensor:
        """A mask of groups, earlier ones first, of which no two have nodes within `hops` of each other."""
        near, near_group = ends, group = self.ends
        for _ in range(hops):
            around = graph.rows(near).pattern
            near, near_group = torch.cat([near, around.col]), torch.cat([near_group, near_group[around.row]])
        kept, undecided = torch.zeros(len(self), dtype=torch.bool), torch.ones(len(self), dtype=torch.bool)
        for _ in range(3):
            claims = torch.where(kept, -1, torch.where(undecided, torch.arange(len(self)), len(self)))
            first = torch.full((graph.shape[0],), len(self)).scatter_reduce_(0, near, claims[near_group], "amin")
            rival = torch.full((len(self),), len(self)).scatter_reduce_(0, group, first[ends], "amin")
            kept = kept | (undecided & (rival == claims))
            undecided = undecided & ~kept & (rival >= 0)
        return kept

    def credit(self, graph: SparseMatrix, gains: Tensor) -> Tensor:
        """For each group, the gains of its nodes and their neighbours. One beside several goes to the least busy."""
        ends, group = self.ends
        around = graph.rows(ends).pattern
        degree = torch.bincount(around.row, minlength=len(ends))
        claims = torch.cat([group, (degree * len(self) + group)[around.row] + len(self)])
        best = torch.full((len(gains),), -1).scatter_reduce_(
            0, torch.cat([ends, around.col]), claims, "amin", include_self=False
        )
        owned = best >= 0
        return gains.new_zeros(len(self)).index_add_(0, best[owned] % max(len(self), 1), gains[owned])
