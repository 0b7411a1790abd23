"""Metattack (Zügner and Günnemann, ICLR 2019): flip the pair whose meta-gradient promises the worst trained model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.data import Data

from graphward.attacks.base import GreedyAttack, Member, Problem
from graphward.attacks.degree_test import DegreeTest
from graphward.attacks.meta.meta_gradient import InnerProblem, meta_gradient, two_hop_columns
from graphward.attacks.pair_gradient import PairGradient
from graphward.attacks.surrogate import SURROGATES, believed_labels, train_surrogate
from graphward.classifiers.classifier import Classifier
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.graph.adjacency import adjacency, gcn_adjacency
from graphward.graph.edges import degrees, locate, pairs_of, toggled, undirected_pairs, unordered_edges
from graphward.graph.features import Matrix, compact, node_features, scale_rows
from graphward.graph.labels import class_count, require_split
from graphward.graph.sparse import SparseMatrix
from graphward.graph.undirected import mirrored, weighted_pairs
from graphward.models.linear_gcn import LinearGCN
from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag, check_number
from graphward.support.memory import require_memory
from graphward.threats import Threat
from graphward.threats.budget import within_limits

# Inner training with lr 0.1 learns, and does not diverge, when SᵀS / |train| has its top eigenvalue in this range.
_CURVATURE = (0.5, 8.0)
# `auto` makes one flip a gradient up to this many nodes, and beyond them one for every so many edges.
_SMALL_GRAPH, _EDGES_PER_FLIP = 4000, 2000


@dataclass(kw_only=True)
class Metattack(GreedyAttack):
    """Poisons a graph by differentiating through the training of a linear GCN, and flipping the most harmful pairs.

    From Zügner and Günnemann, *Adversarial Attacks on Graph Neural Networks via Meta Learning*, ICLR 2019.

    Args:
        train_weight: The paper's λ, the weight of the training nodes in the attacker's loss. 0 is Meta-Self, and 1 is
            Meta-Train.
        flips_per_gradient: How many pairs are flipped before the gradient is taken again. The published attack flips
            one. `auto` is 1 up to 4,000 nodes, and on larger graphs one for every 2,000 edges.
        flips_per_node: The most flips at one node that one gradient may give. None sets no limit, and the flips then
            crowd at a few nodes, where they do less harm.
        degree_test: Whether a flip must pass Nettack's test that the degree distribution is unchanged.
        surrogate: The linear GCN that guesses the unknown labels. `default` has 16 hidden units. `talos`, the Talos
            paper's, has 64, no weight decay and early stopping.
        hidden: The width of the linear GCN whose training is differentiated.
        steps, lr, momentum: The number of steps, the learning rate and the momentum of that training.
        rescale_features: Whether the features are multiplied by a constant that keeps that training stable.

    Example:
        >>> from graphward.attacks import Metattack
        >>> attacked = Metattack(steps=10)(data, budget=5).apply(data)
        >>> attacked.num_nodes
        200
    """

    adapts: ClassVar[bool] = True

    train_weight: float = 0.0
    flips_per_gradient: int | str = "auto"
    flips_per_node: int | None = 1
    degree_test: bool = False
    surrogate: str = "default"
    hidden: int = 16
    steps: int = 100
    lr: float = 0.1
    momentum: float = 0.9
    rescale_features: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("attack.train_weight", self.train_weight, 0, 1, ends="[]")
        check_number("attack.lr", self.lr, ends="()")
        check_number("attack.momentum", self.momentum, 0, 1)
        check_count("attack.hidden", self.hidden, 1)
        check_count("attack.steps", self.steps, 1)
        check_flag("attack.degree_test", self.degree_test)
        check_flag("attack.rescale_features", self.rescale_features)
        check_choice("attack.surrogate", self.surrogate, SURROGATES)
        if self.flips_per_node is not None:
            check_count("attack.flips_per_node", self.flips_per_node, 1)
        if self.flips_per_gradient != "auto":
            check_count("attack.flips_per_gradient", self.flips_per_gradient, 1)

    def check(self, data: Data, budget: int) -> None:
        super().check(data, budget)
        require_split(data, "Metattack")
        train, width = int(data.train_mask.sum()), node_features(data).shape[1]
        size = 4 * train * (6 * data.num_nodes + 4 * train + 3 * width)
        require_memory(size, f"Metattack on {data.num_nodes:,} nodes", "Use attack=prbcd or attack=grbcd.")

    def resolved(self, data: Data, budget: int) -> dict[str, Any]:
        scaled = 1 if data.num_nodes <= _SMALL_GRAPH else math.ceil(pairs_of(data).shape[1] / _EDGES_PER_FLIP)
        return {"flips_per_gradient": max(scaled, 1) if self.flips_per_gradient == "auto" else self.flips_per_gradient}

    def members(self, threat: Threat) -> list[Member]:
        return [Member("transferred", self, False)] * threat.adaptive + super().members(threat)

    def rounds(self, data: Data, flips: Tensor) -> Iterator[Tensor]:
        return self.rounds_on(Problem(data, data), flips)

    def rounds_on(self, problem: Problem, flips: Tensor) -> Iterator[Tensor]:
        """Against a purifier, the gradient is taken on the graph that it leaves, among the pairs that it lets pass."""
        data, victim = problem.view, problem.victim
        purify, survives = None, None
        if victim is not None and victim.purifier is not None:
            purify, survives = stand_in(victim.purifier, data), victim.purifier.surviving_pairs(data)
        surrogate = Classifier.trained(train_surrogate(LinearGCN, data, self.seed, problem.goal.metric, self.surrogate))
        labels = believed_labels(surrogate, data, reads_test_labels=False)
        inner = self.inner_problem(data, labels, problem.goal.weights(labels))
        nodes, clean = data.num_nodes, pairs_of(data)
        batch = self.resolved(data, 0)["flips_per_gradient"]
        test = DegreeTest(degrees(clean, nodes)) if self.degree_test else None
        at_node = self.flips_per_node or batch
        batch_limits = clean.new_full((nodes,), at_node) if at_node < batch else None
        while True:
            pairs = toggled(clean, flips, nodes)
            # Seeded by the flips so far, so that a resumed attack goes on as an unbroken one would.
            weights = self.initial_weights(inner, (self.seed, flips.shape[1]))
            gradient = meta_gradient(inner, _trained_on(pairs, nodes, purify), *weights)
            room = None if problem.limits is None else problem.limits - degrees(flips, nodes)
            best = _Best(batch, batch_limits, pairs[:, :0], gradient.highest[:0])
            chosen = _best_flips(gradient, pairs, flips, nodes, best, test, _Allowed(room, survives))
            if chosen.shape[1] == 0:
                return
            flips = torch.cat([flips, chosen], dim=1)
            yield flips

    def inner_problem(self, data: Data, labels: Tensor, weights: Tensor | float = 1) -> InnerProblem:
        train, x = data.train_mask.nonzero().flatten(), compact(node_features(data), wide=True)
        share = torch.where(
            data.train_mask, self.train_weight / len(train), (1 - self.train_weight) / (len(labels) - len(train))
        )
        x = _rescaled(x, data, train) if self.rescale_features else x
        targets = one_hot(labels, class_count(data)).float()
        return InnerProblem(x, train, targets, share * weights, self.steps, self.lr, self.momentum)

    def initial_weights(self, problem: InnerProblem, seed: tuple[int, int]) -> list[Tensor]:
        generator = np.random.default_rng(seed)
        shapes = [(problem.x.shape[1], self.hidden), (self.hidden, problem.targets.shape[1])]
        weights = [generator.uniform(-1, 1, shape) / math.sqrt(shape[1]) for shape in shapes]
        return [torch.from_numpy(weight).to(problem.targets) for weight in weights]


def _rescaled(x: Matrix, data: Data, train: Tensor) -> Matrix:
    """The same features in a unit that suits the inner learning rate. Those of Cora and Citeseer already do."""
    features = (x.T @ two_hop_columns(gcn_adjacency(data.edge_index, None, data.num_nodes), train)).double()
    gram = features.T @ features if len(train) < len(features) else features @ features.T
    curvature = float(torch.linalg.eigvalsh(gram)[-1]) / len(train)
    if not curvature > 0:
        raise GraphwardError("Metattack has nothing to train on: the features around all training nodes are zero.")
    wanted = min(max(curvature, _CURVATURE[0]), _CURVATURE[1])
    return scale_rows(x, torch.full((x.shape[0],), math.sqrt(wanted / curvature), device=train.device))


def _trained_on(pairs: Tensor, nodes: int, purify: StandIn | None) -> SparseMatrix:
    """Â of the graph that the victim would train on, made symmetric."""
    edge_index = unordered_edges(pairs)
    if purify is None:
        return gcn_adjacency(edge_index, None, nodes)
    with torch.no_grad():
        purified = purify(edge_index, torch.ones_like(edge_index[0]).float())
    return gcn_adjacency(*mirrored(*weighted_pairs(*purified, nodes)), nodes)


class _Allowed(NamedTuple):
    room: Tensor | None = None  # the flips left at each node
    survives: Tensor | None = None  # n x n

    def between(self, first: Tensor, second: Tensor) -> Tensor:
        allowed = torch.ones((), dtype=torch.bool, device=first.device)
        if self.room is not None:
            allowed = allowed & (self.room[first] > 0) & (self.room[second] > 0)
        return allowed if self.survives is None else allowed & self.survives[first, second]


def _best_flips(
    gradient: PairGradient,
    pairs: Tensor,
    flipped: Tensor,
    nodes: int,
    best: "_Best",
    test: DegreeTest | None,
    allowed: _Allowed,
) -> Tensor:
    """Fills `best` with allowed flips, and returns them. No pair is flipped back, and no deletion isolates a node."""
    if not gradient.highest.isfinite().all():
        raise GraphwardError("Metattack's gradient is not finite. Check the features, or lower attack.lr.")
    degree = degrees(pairs, nodes)
    if test is not None:
        distinct, kind = degree.unique(return_inverse=True)
        noticeable = ~test.allows(degree, distinct[:, None], distinct, 1)

    barred = adjacency(unordered_edges(torch.cat([pairs, flipped], dim=1)), None, nodes)
    for block_nodes, block in gradient.scan(barred, best.floor):
        if test is not None:
            block.masked_fill_(noticeable[:, kind[block_nodes]][kind], -torch.inf)
        if any(rule is not None for rule in allowed):
            block.masked_fill_(
                ~allowed.between(torch.arange(nodes, device=block.device)[:, None], block_nodes), -torch.inf
            )
        # The best entries lie in the best rows, which are far cheaper to find.
        rows = block.amax(1).topk(min(best.count, nodes)).indices
        row, column = (block[rows] > best.floor()).nonzero(as_tuple=True)
        best.offer(torch.stack([rows[row], block_nodes[column]]), block[rows[row], column])

    edges = pairs[:, (-gradient.lowest[pairs].sum(0) > best.floor()) & (degree[pairs] > 1).all(0)]
    edges = edges[:, locate(undirected_pairs(flipped, nodes), edges, nodes) < 0]
    edges = edges[:, allowed.between(*edges).expand(edges.shape[1])]
    if test is not None:
        edges = edges[:, test.allows(degree, degree[edges[0]], degree[edges[1]], -1)]
    best.offer(edges, -gradient.on_pairs(edges))
    chosen = best.pairs[:, within_limits(best.pairs, allowed.room)]
    return _jointly_allowed(chosen, locate(pairs, chosen, nodes) >= 0, degree, test)


@dataclass
class _Best:
    """The best `count` pairs offered so far, taken greedily within the `limits` at each node.

    A pair that is passed over is not kept for later, so with limits this only approximates one greedy pass over all.
    """

    count: int
    limits: Tensor | None
    pairs: Tensor
    scores: Tensor

    def floor(self) -> float:
        return float(self.scores[-1]) if len(self.scores) == self.count else -math.inf

    def offer(self, pairs: Tensor, scores: Tensor) -> None:
        scores, order = torch.cat([self.scores, scores]).sort(descending=True, stable=True)
        pairs = torch.cat([self.pairs, pairs], dim=1)[:, order]
        kept = within_limits(pairs, self.limits).nonzero().flatten()[: self.count]
        self.pairs, self.scores = pairs[:, kept], scores[kept]


def _jointly_allowed(flips: Tensor, deletes: Tensor, degree: Tensor, test: DegreeTest | None) -> Tensor:
    """Flips that are each allowed alone may not be so together."""
    kept = []
    for index, (ends, is_deletion) in enumerate(zip(flips.T, deletes.tolist(), strict=True)):
        change = -1 if is_deletion else 1
        first, second = degree[ends]
        if min(first, second) + change > 0 and (test is None or test.allows(degree, first, second, change)):
            degree[ends] += change
            kept.append(index)
    return flips[:, kept]
