"""DICE (Waniek et al., 2018): delete edges inside classes, and connect nodes across them."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.attacks.sampling import random_non_edges, shuffled
from graphward.graph.edges import pairs_of
from graphward.graph.labels import UNKNOWN
from graphward.support.errors import GraphwardError, check_number


@dataclass(kw_only=True)
class DICE(Attack):
    """Deletes random edges inside classes, and inserts random edges between classes.

    It reads the labels of all nodes, test nodes included. Paper: Waniek et al., 2018.

    Args:
        insert_share: The probability that a flip is an insertion. If one kind of flip runs out, the rest of the budget
            goes to the other.

    Example:
        >>> from graphward.attacks import DICE
        >>> attacked = DICE(insert_share=1.0)(data, budget=25).apply(data)
        >>> attacked.num_edges - data.num_edges  # each edge is stored in both directions
        50
    """

    insert_share: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("attack.insert_share", self.insert_share, 0, 1, ends="[]")

    @property
    def reads_test_labels(self) -> bool:
        return True

    def check(self, data: Data, budget: int) -> None:
        super().check(data, budget)
        if data.get("y") is None:
            raise GraphwardError("DICE needs labels, and this graph has none. Use attack=random.")

    def search(self, data: Data, budget: int) -> Tensor:
        pairs, y = pairs_of(data), data.y

        def across(ends: Tensor) -> Tensor:
            return (y[ends[0]] != y[ends[1]]) & (y[ends] != UNKNOWN).all(0)

        inside = pairs[:, (y[pairs[0]] == y[pairs[1]]) & (y[pairs[0]] != UNKNOWN)]
        sizes = torch.bincount(y[y != UNKNOWN])
        room = int(sizes.sum() ** 2 - sizes.square().sum()) // 2 - int(across(pairs).sum())
        by_coin = int((torch.rand(budget) < self.insert_share).sum())
        insertions = min(max(by_coin, budget - inside.shape[1]), room)
        deleted = shuffled(inside)[:, : budget - insertions]
        return shuffled(torch.cat([deleted, random_non_edges(pairs, data.num_nodes, insertions, across)], dim=1))
