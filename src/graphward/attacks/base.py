"""What an attack's author writes, and what is done for them."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.perturbation import Perturbation
from graphward.graph.edges import pairs_of, share_of, with_pairs
from graphward.graph.labels import hide_test_labels
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.support.cache import Entry
from graphward.support.errors import GraphwardError, check_count, check_number
from graphward.support.progress import progress

log = logging.getLogger("graphward")

_SECONDS_BETWEEN_SAVES = 10


@dataclass(kw_only=True)
class Attacker:
    """What global and targeted attacks share."""

    threat: ClassVar[str] = "poisoning"  # the threat model that it is usually run under
    cacheable: ClassVar[bool] = True

    seed: int = 0

    def __post_init__(self) -> None:
        check_count("attack.seed", self.seed)

    @property
    def reads_test_labels(self) -> bool:
        """Test labels are hidden from an attack unless it declares this."""
        return False

    def resolved(self, data: Data, budget: int) -> dict[str, Any]:
        """The values that its `auto` settings take on this graph, for the record."""
        return {}

    @contextmanager
    def at_work(self, data: Data) -> Iterator[Data]:
        """Seeds PyTorch, and gives the graph as the attacker sees it: undirected, unweighted, without loops."""
        view = with_pairs(data if self.reads_test_labels else hide_test_labels(data), pairs_of(data))
        if view.num_edges != data.num_edges:
            log.info("Attacks treat the graph as undirected and without loops or repeated edges.")
        view.edge_weight = None
        with seeded(self.seed), fixed_inputs(), torch.enable_grad():
            yield view


@dataclass(kw_only=True)
class Attack(Attacker, ABC):
    """A global attack. Subclass it as a dataclass, and write `search`."""

    @abstractmethod
    def search(self, data: Data, budget: int) -> Tensor:
        """At most `budget` flips, 2 x k."""

    def budget(self, data: Data, rate: float | None) -> int:
        """Flips as a share of the undirected edges, rounded down."""
        return share_of(pairs_of(data).shape[1], check_number("attack.rate", rate, 0, 1, ends="[]"))

    def check(self, data: Data, budget: int) -> None:
        """Refuse, cheaply, a graph or budget that `search` could not handle."""
        pairs = data.num_nodes * (data.num_nodes - 1) // 2
        if check_count("The budget", budget) > pairs:
            raise GraphwardError(f"A budget of {budget:,} exceeds the graph's {pairs:,} pairs. Lower attack.rate.")

    def __call__(self, data: Data, budget: int) -> Perturbation:
        return self.resume(data, budget, Entry())[0]

    def resume(self, data: Data, budget: int, store: Entry) -> tuple[Perturbation, bool]:
        """Attack unless `store` holds the flips already, and tell whether it did."""
        self.check(data, budget)
        if budget == 0:
            return Perturbation.of(data, torch.empty(2, 0)), False
        stored = store.read()
        flips = None if stored is None else torch.from_numpy(stored["flips"]).to(data.edge_index.device)
        if not (cached := flips is not None and self._suffices(flips, budget)):
            with self.at_work(data) as view:
                flips = self._extend(view, budget, flips, store)
            store.write({"flips": flips.cpu().numpy()})
        assert flips is not None
        if flips.shape[1] == 0:
            log.warning("%s found no flip to make, so the graph is unchanged.", type(self).__name__)
        return Perturbation.of(data, flips[:, :budget], budget), cached

    def _suffices(self, stored: Tensor, budget: int) -> bool:
        return True

    def _extend(self, data: Data, budget: int, stored: Tensor | None, store: Entry) -> Tensor:
        return Perturbation.of(data, self.search(data, budget), budget).flips


@dataclass(kw_only=True)
class GreedyAttack(Attack):
    """An attack whose flips do not depend on the budget. Write `rounds`; one stored run then serves every rate."""

    @abstractmethod
    def rounds(self, data: Data, flips: Tensor) -> Iterator[Tensor]:
        """Go on from `flips`, and yield all flips so far after each round."""

    def search(self, data: Data, budget: int) -> Tensor:
        return self._extend(data, budget, None, Entry())[:, :budget]

    def _suffices(self, stored: Tensor, budget: int) -> bool:
        return stored.shape[1] >= budget

    def _extend(self, data: Data, budget: int, stored: Tensor | None, store: Entry) -> Tensor:
        """Whole rounds are kept, even past the budget, so that a larger one can go on from them."""
        flips = data.edge_index[:, :0] if stored is None else stored
        saved = time.monotonic()
        with progress(None, type(self).__name__, total=budget, initial=flips.shape[1], unit="flip") as bar:
            for flips in self.rounds(data, flips):  # noqa: B020
                if flips.shape[1] >= budget:
                    break
                bar.update(flips.shape[1] - bar.n)
                if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                    store.write({"flips": flips.cpu().numpy()})
                    saved = time.monotonic()
        return flips
