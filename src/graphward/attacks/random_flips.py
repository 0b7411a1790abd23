"""The baseline that every attack has to beat."""

from dataclasses import dataclass

from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.attacks.sampling import random_non_edges


@dataclass(kw_only=True)
class Random(Attack):
    """Flips pairs drawn uniformly. In a sparse graph nearly all of them are insertions."""

    def search(self, data: Data, budget: int) -> Tensor:
        return random_non_edges(data.edge_index[:, :0], data.num_nodes, budget)
