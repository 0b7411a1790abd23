"""PR-BCD and GR-BCD (Geisler et al., NeurIPS 2021): gradients on a random block of pairs, for any weighted model."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Member
from graphward.attacks.gradient.gcn_gradient import gcn_gradient, on_plain_gcn
from graphward.attacks.gradient.model_attack import ModelAttack, Objective
from graphward.attacks.gradient.relaxation import RelaxedGraph, budget_shift, most_damaging_sample, onto_limits
from graphward.attacks.sampling import random_pairs
from graphward.attacks.siege.attack import Siege
from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.edges import degrees, locate, pair_keys, toggled, undirected_pairs
from graphward.support.errors import GraphwardError, check_count, check_number
from graphward.support.memory import require_memory
from graphward.support.progress import progress
from graphward.threats import Threat
from graphward.threats.budget import within_limits

# A weight too small to change a prediction, but one that a model cannot mistake for an absent edge.
_EPSILON = 1e-7
# Under limits at each node, this many times the wanted flips are ranked, since some of the best will not fit.
_SPARE = 50
# The greedy projection onto such limits shifts nothing back down, so it needs shorter steps.
_LIMITED_STEP = 0.2


@dataclass(kw_only=True)
class BlockAttack(ModelAttack):
    """The base of the attacks that take gradients for a random block of node pairs, and so scale to large graphs.

    It also takes the arguments of `ModelAttack`.

    Args:
        block_size: How many pairs are drawn at a time. `auto` is 250,000, or four times the budget if that is more.
    """

    adapts: ClassVar[bool] = True

    epochs: int = 125
    block_size: int | str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.block_size != "auto":
            check_count("attack.block_size", self.block_size, 1)

    def members(self, threat: Threat) -> list[Member]:
        """An adaptive attack keeps the transferred one if that is worse, and does without gradients if it must."""
        if not threat.adaptive:
            return super().members(threat)
        siege = Siege(seed=self.seed, labels=self.labels)
        return [Member("transferred", self, False), *super().members(threat), Member("siege", siege, True, True)]

    def block(self, data: Data, budget: int) -> int:
        if self.block_size != "auto":
            return int(self.block_size)
        return min(max(250_000, 4 * budget), 8 * data.num_nodes**2)

    def resolved(self, data: Data, budget: int) -> dict[str, Any]:
        return {"block_size": self.block(data, budget)}

    def check(self, data: Data, budget: int) -> None:
        super().check(data, budget)
        if self.block(data, budget) < budget:
            raise GraphwardError(f"attack.block_size={self.block_size} must be at least the budget, {budget:,}.")
        size = 200 * (data.num_edges + 2 * self.block(data, budget))
        require_memory(size, type(self).__name__, "Lower attack.block_size, or use attack=dice.")


def block_gradient(objective: Objective, pairs: Tensor, block: Tensor, p: Tensor) -> tuple[float, Tensor]:
    """The loss on the graph of `pairs` with each pair of `block` flipped by its share p, and the gradient in p."""
    nodes = objective.x.shape[0]
    if (plain := on_plain_gcn(objective)) is None:
        return objective.gradient(RelaxedGraph(pairs, block, nodes), p.clamp(_EPSILON, 1 - _EPSILON))
    begun = p.nonzero().flatten()
    graph = RelaxedGraph(pairs, block[:, begun], nodes)
    loss, gradient = gcn_gradient(plain, gcn_adjacency(graph.edge_index, graph.edge_weight(p[begun]), nodes))
    values = gradient.on_pairs(block)
    return loss, torch.where(locate(pairs, block, nodes) < 0, values, -values)


def _fresh_pairs(count: int, taken: Tensor, num_nodes: int, limits: Tensor | None) -> Tensor:
    """Up to `count` distinct random pairs, sorted, none of them among the sorted `taken` or at a node without room."""
    if limits is None:
        drawn = random_pairs(count, num_nodes, taken.device)
    elif len(nodes := (limits > 0).nonzero().flatten()) > 1:
        drawn = nodes[random_pairs(count, len(nodes), taken.device)]
    else:
        return taken[:, :0]
    drawn = undirected_pairs(drawn, num_nodes)
    return drawn[:, locate(taken, drawn, num_nodes) < 0]


@dataclass(kw_only=True)
class PRBCD(BlockAttack):
    """Projected randomised block coordinate descent, which optimises a probability of flipping each pair of a block.

    Geisler et al., "Robustness of Graph Neural Networks at Scale", NeurIPS 2021. It also takes the arguments of
    `BlockAttack`.

    Args:
        resampling_epochs: For this many epochs, the weaker half of the block is drawn anew after each step.
        lr: The step size is this times the budget, divided by the number of nodes.
        draws: How many sets of flips are drawn from the probabilities. The result is the most harmful of these and of
            the likeliest set.

    Example:
        >>> from graphward.attacks import PRBCD
        >>> len(PRBCD(epochs=5, block_size=1000, draws=2)(data, budget=10)) <= 10
        True
    """

    resampling_epochs: int = 100
    lr: float = 1500.0
    draws: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("attack.resampling_epochs", self.resampling_epochs)
        check_count("attack.draws", self.draws)
        check_number("attack.lr", self.lr, ends="()")

    def optimise(self, objective: Objective, data: Data, budget: int) -> Tensor:
        nodes, size = data.num_nodes, self.block(data, budget)
        block, p = objective.pairs[:, :0], torch.zeros(0, device=objective.pairs.device)
        best = (-math.inf, block, p)
        for epoch in progress(range(self.epochs), "PR-BCD", unit="epoch"):
            if epoch < max(self.resampling_epochs, 1):
                strongest = p.topk(min(len(p), size // 2), sorted=False).indices.sort().values
                block, p = block[:, strongest], p[strongest]
                fresh = _fresh_pairs(size - len(p), block, nodes, objective.limits)
                block, p = torch.cat([block, fresh], dim=1), torch.cat([p, p.new_zeros(fresh.shape[1])])
            elif epoch == self.resampling_epochs:
                _, block, p = best
            loss, gradient = block_gradient(objective, objective.pairs, block, p)
            best = max(best, (loss, block[:, p > 0], p[p > 0]), key=lambda state: state[0])

            step = self.lr * budget / nodes / math.sqrt(max(epoch - self.resampling_epochs, 0) + 1)
            step *= 1 if objective.limits is None else _LIMITED_STEP
            p = self.projected(block, p + step * gradient, budget, objective.limits)
            # Pairs at zero would be redrawn anyway, and fine-tuning is far cheaper without them.
            alive = p.nonzero().flatten()
            alive = alive[pair_keys(block[:, alive], nodes).argsort()]
            block, p = block[:, alive], p[alive]
        states = (best[1:], (block, p)) if self.epochs > 1 else ((block, p),)
        samples = (
            most_damaging_sample(*state, budget, objective.after, objective.limits, self.draws) for state in states
        )
        return max(samples, key=objective.after)

    def projected(self, block: Tensor, p: Tensor, budget: int, limits: Tensor | None) -> Tensor:
        if limits is not None:
            return onto_limits(block, p, budget, limits)
        return p.sub_(budget_shift(p[p > 0], budget)).clamp_(0, 1)


@dataclass(kw_only=True)
class GRBCD(BlockAttack):
    """Greedy randomised block coordinate descent. Each epoch draws a block, and flips the pairs of largest gradient.

    Geisler et al., "Robustness of Graph Neural Networks at Scale", NeurIPS 2021. It takes the arguments of
    `BlockAttack`.

    Example:
        >>> from graphward.attacks import GRBCD
        >>> len(GRBCD(epochs=5, block_size=1000)(data, budget=10)) <= 10
        True
    """

    def optimise(self, objective: Objective, data: Data, budget: int) -> Tensor:
        nodes, size = data.num_nodes, self.block(data, budget)
        rounds = min(self.epochs, budget)
        flips = objective.pairs[:, :0]
        for done in progress(range(1, rounds + 1), "GR-BCD", unit="round"):
            room = None if objective.limits is None else objective.limits - degrees(flips, nodes)
            block = _fresh_pairs(size, undirected_pairs(flips, nodes), nodes, room)
            p = torch.zeros(block.shape[1], device=block.device)
            _, gradient = block_gradient(objective, toggled(objective.pairs, flips, nodes), block, p)
            count = budget * done // rounds - flips.shape[1]
            gains, chosen = gradient.topk(min(count * (1 if room is None else _SPARE), len(gradient)))
            best = block[:, chosen[gains > 0]]
            flips = torch.cat([flips, best[:, within_limits(best, room)][:, :count]], dim=1)
        return flips
