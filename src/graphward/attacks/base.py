"""What an attack's author writes, and what is done for them."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.perturbation import Perturbation
from graphward.graph.edges import pairs_of, share_of, with_pairs
from graphward.graph.labels import hide_test_labels
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.support.errors import GraphwardError, check_count, check_number

log = logging.getLogger("graphward")


@dataclass(kw_only=True)
class Attack(ABC):
    """A global attack. Subclass it as a dataclass, and write `search`."""

    threat: ClassVar[str] = "poisoning"  # the threat model that it is usually run under
    reads_test_labels: ClassVar[bool] = False
    cacheable: ClassVar[bool] = True

    seed: int = 0

    def __post_init__(self) -> None:
        check_count("attack.seed", self.seed)

    @abstractmethod
    def search(self, data: Data, budget: int) -> Tensor:
        """At most `budget` flips, 2 x k. PyTorch's random state is seeded, and `data` is undirected."""

    def budget(self, data: Data, rate: float | None) -> int:
        """Flips as a share of the undirected edges, rounded down."""
        return share_of(pairs_of(data).shape[1], check_number("attack.rate", rate, 0, 1, ends="[]"))

    def check(self, data: Data, budget: int) -> None:
        """Refuse, cheaply, a graph or budget that `search` could not handle."""
        pairs = data.num_nodes * (data.num_nodes - 1) // 2
        if check_count("The budget", budget) > pairs:
            raise GraphwardError(f"A budget of {budget:,} exceeds the graph's {pairs:,} pairs. Lower attack.rate.")

    def __call__(self, data: Data, budget: int) -> Perturbation:
        self.check(data, budget)
        if budget == 0:
            return Perturbation.of(data, torch.empty(2, 0))
        with seeded(self.seed), fixed_inputs(), torch.enable_grad():
            flips = self.search(attackers_view(data, self.reads_test_labels), budget)
        if flips.shape[1] == 0:
            log.warning("%s found no flip to make, so the graph is unchanged.", type(self).__name__)
        return Perturbation.of(data, flips, budget)


def attackers_view(data: Data, with_test_labels: bool) -> Data:
    view = with_pairs(data if with_test_labels else hide_test_labels(data), pairs_of(data))
    if view.num_edges != data.num_edges:
        log.info("Attacks treat the graph as undirected and without loops or repeated edges.")
    view.edge_weight = None
    return view
