"""What an attacker may change: edges, the features of some nodes, or the graph by new nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.edges import degrees, pairs_of, share_of
from graphward.graph.labels import NODE_SETS, held_out
from graphward.support.errors import GraphwardError, check_choice, check_count, check_number
from graphward.threats.perturbation import Perturbation

_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What the attacker may change. A budget covers one of three things: edge flips, features, or new nodes.

    A global attack on edges takes `rate` or `flips`, and a targeted one takes `flips_per_target`. A feature attack
    takes `bits`, `radius` or both, and an injection takes `injected`. Each target gets the whole of these last three.

    Args:
        rate: The number of flips, as a share of the edges that `rate_of` names. It is rounded down.
        flips: The number of flips as a count, in place of `rate`.
        rate_of: `edges` means all undirected edges, and `test_edges` means half the sum of the test nodes' degrees.
        flips_per_target: A count, or `degree` for as many as the target has edges. None leaves it to the attack.
        local: The most flips at any one node, as a share of its degree and rounded down. None sets no limit.
        bits: How many binary features each controlled node may flip. Changing a category takes two.
        radius: How far each real feature of a controlled node may move.
        controlled: The nodes whose features may change: a list, `test`, `train`, `unlabelled` or `all`. None means the
            target itself, or else the test nodes (those of the goal's source class, if it has one).
        columns: The features that may change, by name for your own table and else by number. None means all.
        injected: How many nodes may be added.
        edges_each: How many edges each new node may have.
        bounds: With `column`, a real feature stays within the range of its own column. With `matrix` it stays within
            the range of all real features, as in the Graph Robustness Benchmark.

    Example:
        >>> graphward.Budget(rate=0.05).total(data)  # 5% of 500 edges
        25
    """

    rate: float | None = None
    flips: int | None = None
    rate_of: str = "edges"
    flips_per_target: int | str | None = None
    local: float | None = None
    bits: int | None = None
    radius: float | None = None
    controlled: str | Sequence[int] | None = None
    columns: Sequence[int | str] | None = None
    injected: int | None = None
    edges_each: int = 20
    bounds: str = "column"

    def __post_init__(self) -> None:
        check_choice("rate_of", self.rate_of, ("edges", "test_edges"))
        if self.rate is not None:
            check_number("attack.rate", self.rate, 0, 1, ends="[]")
        if self.flips is not None:
            check_count("The budget", self.flips)
        if self.rate is not None and self.flips is not None:
            raise GraphwardError("Give a budget as a rate or as a count of flips, not both.")
        if self.flips_per_target not in (None, "degree"):
            check_count("attack.flips_per_target", self.flips_per_target)
        if self.local is not None:
            check_number("attack.local_budget", self.local, ends="()")
        self._check_node_settings()

    def _check_node_settings(self) -> None:
        for name in ("bits", "injected"):
            if getattr(self, name) is not None:
                check_count(f"attack.{name}", getattr(self, name))
        if self.radius is not None:
            check_number("attack.radius", self.radius)
        check_count("attack.edges_each", self.edges_each, 1)
        check_choice("attack.bounds", self.bounds, ("column", "matrix"))
        if isinstance(self.controlled, str):
            check_choice("attack.controlled, unless it is a list,", self.controlled, NODE_SETS)
        elif self.controlled is not None:
            nodes = [check_count("Each of attack.controlled", node) for node in _listed("controlled", self.controlled)]
            object.__setattr__(self, "controlled", nodes)
        if self.columns is not None:
            object.__setattr__(self, "columns", _listed("columns", self.columns))
        kinds = {
            "edge flips": (self.rate, self.flips, self.flips_per_target),
            "features": (self.bits, self.radius, self.controlled, self.columns),
            "injection": (self.injected,),
        }
        if len(given := [kind for kind, values in kinds.items() if any(each is not None for each in values)]) > 1:
            raise GraphwardError(f"A budget is of one kind, and this one has settings for {' and '.join(given)}.")
        if self.local is not None and "features" in given:
            raise GraphwardError("attack.local_budget limits edges, and a feature attack changes none. Leave it out.")

    @property
    def kind(self) -> str:
        """What it covers: `flips`, `features` or `injection`."""
        if any(each is not None for each in (self.bits, self.radius, self.controlled, self.columns)):
            return "features"
        return "flips" if self.injected is None else "injection"

    @property
    def is_open(self) -> bool:
        """Whether it leaves both the kind and the amount to the attack."""
        return self.kind == "flips" and (self.rate, self.flips, self.flips_per_target) == (None, None, None)

    def total(self, data: Data) -> int:
        """The number of flips that `rate` or `flips` allows on `data`."""
        if self.flips is not None:
            return self.flips
        if self.rate is None:
            raise GraphwardError("This attack needs a budget. Set attack.rate, or in Python give rate=0.05, say.")
        rate, pairs = float(self.rate), pairs_of(data)
        return share_of(pairs.shape[1], rate) if self.rate_of == "edges" else _of_test_edges(data, pairs, rate)

    def node_limits(self, data: Data) -> Tensor | None:
        """The most flips that each node may take part in."""
        if self.local is None:
            return None
        share = Fraction(str(float(self.local))).limit_denominator(10**6)
        return degrees(pairs_of(data), data.num_nodes) * share.numerator // share.denominator

    def validate(self, perturbation: Perturbation, allowed: int, limits: Tensor | None) -> None:
        """`allowed` is its total, and `limits` are the graph's `node_limits`."""
        if self.kind == "flips" and perturbation.changes is not None and not self.is_open:
            raise GraphwardError("A budget of edge flips allows neither changed features nor new nodes.")
        if len(perturbation) > allowed:
            raise GraphwardError(f"{len(perturbation)} flips exceed the budget of {allowed}.")
        if limits is None:
            return
        if (over := degrees(perturbation.flips, len(limits))[: len(limits)] > limits.cpu()).any():
            raise GraphwardError(f"The flips at node {int(over.nonzero()[0])} exceed attack.local_budget={self.local}.")


def _listed(name: str, given: Any) -> list[Any]:
    values = given.tolist() if hasattr(given, "tolist") else given
    values = list(values) if isinstance(values, list | tuple | range) else [values]
    if not values:
        raise GraphwardError(f"attack.{name} must not be empty. Leave it out for the default.")
    return values


def _of_test_edges(data: Data, pairs: Tensor, rate: float) -> int:
    return share_of(int(held_out(data)[pairs].sum()), rate) // 2


def target_budget(flips_per_target: int | str | None, degree: int) -> int:
    """A target without edges still gets one flip."""
    return max(degree, 1) if flips_per_target in (None, "degree") else int(flips_per_target or 0)


def within_limits(flips: Tensor, limits: Tensor | None, costs: Tensor | None = None) -> Tensor:
    """A mask of the flips that a walk down the list keeps: each whose cost, 1 by default, still fits at both ends.

    Each round settles the flips that would fit even if all those before them were kept, and those that fit no more.
    """
    kept = torch.zeros_like(flips[0], dtype=torch.bool)
    if limits is None:
        return ~kept
    costs = torch.ones_like(kept, dtype=torch.double) if costs is None else costs.double()
    left = limits.to(flips.device).double() + _ROUNDING
    node, order = flips.T.flatten().sort(stable=True)
    flip, undecided = order // 2, ~kept
    while True:
        undecided[flip[costs[flip] > left[node]]] = False
        node, flip = node[undecided[flip]], flip[undecided[flip]]
        if len(flip) == 0:
            return kept
        running = costs[flip].cumsum(0)
        at_node = running - (running - costs[flip])[torch.searchsorted(node, node)]
        fits = undecided.index_fill(0, flip[at_node > left[node] + _ROUNDING], False)
        left.index_add_(0, node, -costs[flip] * fits[flip])
        kept, undecided = kept | fits, undecided & ~fits
