"""The baseline that every attack has to beat."""

from dataclasses import dataclass

from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.attacks.sampling import random_non_edges


@dataclass(kw_only=True)
class Random(Attack):
    """Flips node pairs drawn uniformly at random. It is the baseline that every attack has to beat.

    In a sparse graph nearly all of these flips are insertions.

    Example:
        >>> from graphward.attacks import Random
        >>> len(Random(seed=1)(data, budget=25))
        25
    """

    def search(self, data: Data, budget: int) -> Tensor:
        return random_non_edges(data.edge_index[:, :0], data.num_nodes, budget)
