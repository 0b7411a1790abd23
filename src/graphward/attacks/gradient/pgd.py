"""The PGD topology attack and MinMax (Xu et al., IJCAI 2019): projected gradient ascent over all node pairs.

After each projection most of p is zero, so the forward pass is sparse, and a GCN's gradient over all pairs has
low rank. Only the entries that can survive the next projection are ever listed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.attacks.base import Problem
from graphward.attacks.gradient.gcn_gradient import gcn_gradient
from graphward.attacks.gradient.model_attack import ModelAttack, Objective
from graphward.attacks.gradient.relaxation import RelaxedGraph, budget_shift, most_damaging_sample, onto_limits
from graphward.attacks.pair_gradient import PairGradient
from graphward.attacks.surrogate import SURROGATES, train_surrogate
from graphward.classifiers.classifier import Classifier
from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.sparse import SparseMatrix
from graphward.models.gcn import GCN
from graphward.support.errors import GraphwardError, check_choice, check_count, check_number
from graphward.support.progress import progress
from graphward.training.recipe import Recipe

# Each step may have to look at every pair.
_MOST_NODES = 50_000


@dataclass(kw_only=True)
class PGD(ModelAttack):
    """Raises a trained GCN's loss by projected gradient ascent on the probability of flipping each pair of nodes.

    From Xu et al., *Topology Attack and Defense for Graph Neural Networks*, IJCAI 2019. It also takes the arguments
    of `ModelAttack`.

    Args:
        lr: Step t has the size lr · budget / √(t + 1).
        support: How many probabilities are kept above zero, for each flip of the budget.
        surrogate: The GCN that the attacker trains where no `model` is given. `default` has 16 hidden units.
            `talos`, the Talos paper's, has 64, no weight decay and early stopping, and makes `temperature=auto` 1.

    Example:
        >>> from graphward.attacks import PGD
        >>> len(PGD(epochs=5)(data, budget=10)) <= 10
        True
    """

    lr: float = 0.2
    support: int = 20
    surrogate: str = "default"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("attack.lr", self.lr, ends="()")
        check_count("attack.support", self.support, 1)
        check_choice("attack.surrogate", self.surrogate, SURROGATES)
        if self.model is not None and type(self.model) is not GCN:
            raise GraphwardError(
                f"{type(self).__name__} attacks only Graphward's GCN. Use attack=prbcd for any other model."
            )

    def check(self, data: Data, budget: int) -> None:
        super().check(data, budget)
        if (nodes := data.num_nodes) > _MOST_NODES:
            raise GraphwardError(
                f"{type(self).__name__} weighs all {nodes * (nodes - 1) // 2:,} pairs at each step "
                f"({2 * nodes**2 / 1e9:,.0f} GB of gradient), and takes up to {_MOST_NODES:,} nodes. Use attack=prbcd."
            )

    def objective(self, problem: Problem) -> Objective:
        if self.model is not None or self.surrogate == "default":
            return super().objective(problem)
        model = train_surrogate(GCN, problem.view, self.seed, problem.goal.metric, self.surrogate)
        return replace(self, model=model).objective(problem)

    def differentiable(self, classifier: Classifier, problem: Problem) -> nn.Module:
        return classifier.models[0]

    def optimise(self, objective: Objective, data: Data, budget: int) -> Tensor:
        retrain = self.retraining(objective)
        candidates, p = objective.pairs[:, :0], torch.zeros(0, device=objective.pairs.device)
        for epoch in progress(range(self.epochs), type(self).__name__, unit="step"):
            graph = RelaxedGraph(objective.pairs, candidates, data.num_nodes)
            weight = graph.edge_weight(p)
            retrain(graph.edge_index, weight)
            normalised = gcn_adjacency(graph.edge_index, weight, data.num_nodes)
            _, gradient = gcn_gradient(objective, normalised)

            step = self.lr * budget / math.sqrt(epoch + 1)
            change = step * gradient.on_pairs(graph.pairs)
            change[: objective.pairs.shape[1]] *= -1  # raising p deletes these
            change.index_add_(0, graph.position, p)
            ascent = _Ascent(graph.pairs, change, budget, self.support * budget + 1000, objective.limits)
            candidates, p = ascent.projected(gradient, step, normalised)
        return most_damaging_sample(candidates, p, budget, objective.after, objective.limits)

    def retraining(self, objective: Objective) -> Callable[[Tensor, Tensor], None]:
        """What is done to the model before each step. PGD's stays frozen."""
        return lambda edge_index, edge_weight: None


@dataclass(kw_only=True)
class MinMax(PGD):
    """PGD for poisoning: before each step, a copy of the model takes one training step on the attacked graph.

    From Xu et al., *Topology Attack and Defense for Graph Neural Networks*, IJCAI 2019. It takes the arguments of
    `PGD`, and three of them have other defaults.

    Args:
        nodes: Whose loss is raised. By default these are the training nodes.
        loss, temperature: By default the loss is the plain cross-entropy, as in the paper.

    Example:
        >>> from graphward.attacks import MinMax
        >>> len(MinMax(epochs=5)(data, budget=10)) <= 10
        True
    """

    threat: ClassVar[str] = "poisoning"

    nodes: str = "train"
    loss: str = "cross_entropy"
    temperature: float | str = 1.0

    def retraining(self, objective: Objective) -> Callable[[Tensor, Tensor], None]:
        optimizer = Recipe(weight_decay=0).make_optimizer(objective.model.requires_grad_(), objective.x)

        def step(edge_index: Tensor, edge_weight: Tensor) -> None:
            optimizer.zero_grad()
            objective.loss(objective.model.train()(objective.x, edge_index, edge_weight)).backward()
            optimizer.step()
            objective.model.eval()

        return step


class _Ascent:
    """The entries of p + step · gradient that the projection keeps. Its shift only grows as entries are added."""

    def __init__(self, pairs: Tensor, values: Tensor, budget: int, most: int, limits: Tensor | None = None) -> None:
        self.pairs, self.values, self.budget, self.most, self.limits = [pairs], [values], budget, most, limits
        self.shift = self.floor = 0.0
        self._prune()

    def _prune(self) -> None:
        values = torch.cat(self.values)
        if self.limits is not None:  # the entries that do not fit at their nodes go first
            values = values * (onto_limits(torch.cat(self.pairs, dim=1), values, len(values), self.limits) > 0)
        self.shift = budget_shift(values, self.budget, self.shift)
        self.floor = max(self.floor, self.shift)
        if int((values > self.floor).sum()) > self.most:
            self.floor = float(values.topk(self.most + 1, sorted=False).values.min())
        kept = (values > self.floor).nonzero().flatten()
        self.pairs, self.values = [torch.cat(self.pairs, dim=1)[:, kept]], [values[kept]]

    def projected(self, gradient: PairGradient, step: float, listed: SparseMatrix) -> tuple[Tensor, Tensor]:
        for nodes, block in gradient.scan(listed, lambda: self.floor / step):
            if self.limits is not None:
                block.masked_fill_((self.limits[:, None] * self.limits[nodes]) == 0, -torch.inf)
            rows = (block.amax(1) > self.floor / step).nonzero().flatten()
            row, column = (block[rows] > self.floor / step).nonzero(as_tuple=True)
            self.pairs.append(torch.stack([rows[row], nodes[column]]))
            self.values.append(step * block[rows[row], column])
            if sum(map(len, self.values)) > 2 * self.most:
                self._prune()
        self._prune()
        values = self.values[0]
        return self.pairs[0], (values - budget_shift(values, self.budget)).clamp_(0, 1)
