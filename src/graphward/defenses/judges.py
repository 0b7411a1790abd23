"""A judge tells how well a model does on a purified graph. None of them sees a test label."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot
from torch_geometric.data import Data

from graphward.graph.adjacency import gcn_rows
from graphward.graph.factored import factors_of, propagation
from graphward.graph.features import compact, leading_components, node_features
from graphward.graph.metrics import balancing_weights, chosen_metric, node_weights
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.training.calling import forward

_RANK = 256
# More nodes than this hardly sharpen the comparison, and would make it slow on a large graph.
_MOST_NODES = 4000


class Verdict(NamedTuple):
    """Node by node: the validation loss, and how far predictions are from what the features alone say."""

    val_loss: Tensor
    val_feature_gap: Tensor
    unlabelled_feature_gap: Tensor


class Judge(ABC):
    def __init__(self, data: Data, metric: str = "auto") -> None:
        self.x, metric = node_features(data), chosen_metric(metric, data)
        labels = None if metric == "accuracy" else data.y
        self.train, val = (_sample(mask, _MOST_NODES, labels) for mask in (data.train_mask, data.val_mask))
        self.weights, self.val_weights = (node_weights(metric, data.y[nodes]) for nodes in (self.train, val))
        self.judged = torch.cat([val, _sample(~(data.train_mask | data.val_mask), _MOST_NODES // 2)])
        classes = int(data.y.max()) + 1
        self.targets, self.val_targets = (one_hot(data.y[nodes], classes).float() for nodes in (self.train, val))

    @cached_property
    def features(self) -> Tensor:
        return leading_components(compact(self.x, wide=True), _RANK)

    @cached_property
    def guesses(self) -> Tensor:
        """The classes of the `judged` nodes by their features alone, which no flip can change."""
        return self._calibrated(self.ridge(self.features[self.train], self.features[self.judged]))

    @abstractmethod
    def logits(self, data: Data) -> list[Tensor]:
        """Of the `judged` nodes, from each model."""

    def __call__(self, data: Data) -> Verdict:
        beliefs = torch.stack([self._calibrated(logits) for logits in self.logits(data)]).mean(0)
        gap, count = _brier(beliefs, self.guesses), len(self.val_targets)
        return Verdict(_brier(beliefs[:count], self.val_targets) * self.val_weights, gap[:count], gap[count:])

    def _calibrated(self, logits: Tensor) -> Tensor:
        """Probabilities at the best temperature: removing edges changes confidence, which is not at issue."""
        logits = (logits - logits.mean(1, keepdim=True)).float()
        val = logits[: len(self.val_targets)]
        sharpness = torch.logspace(-1.5, 0.75, 40, device=val.device) / val.square().mean().sqrt().clamp(min=1e-12)
        losses = _brier((val[:, :, None] * sharpness).softmax(1), self.val_targets[:, :, None])
        return (logits * sharpness[(self.val_weights @ losses).argmin()]).softmax(1)

    def ridge(self, train: Tensor, query: Tensor) -> Tensor:
        """Regress the training labels on the rows of `train`, and answer for those of `query`."""
        weights = self.weights[:, None]
        centre, prior = (train * weights).mean(0), (self.targets * weights).mean(0)
        train = train - centre
        gram = ((train * weights).T @ train).double()
        gram.diagonal().add_(gram.trace() / len(train) + 1e-12)  # scales with the features, whatever their unit
        solution = torch.linalg.solve(gram, ((train * weights).T @ (self.targets - prior)).double())
        return (query - centre) @ solution.float() + prior


class RetrainingJudge(Judge):
    """Trains a linear GCN on each graph, by ridge regression on Â² X.

    It takes milliseconds and has no seed to add noise, so that a wide search costs about as much as one training.
    """

    def logits(self, data: Data) -> list[Tensor]:
        graph = (data.edge_index, data.get("edge_weight"), data.num_nodes)
        outer = gcn_rows(*graph, torch.cat([self.train, self.judged]))
        reached, position = outer.pattern.col.unique(return_inverse=True)
        outer = SparseMatrix(Pattern(outer.pattern.row, position, (outer.shape[0], len(reached))), outer.values)
        propagated = outer @ (gcn_rows(*graph, reached) @ self.features)
        return [self.ridge(propagated[: len(self.train)], propagated[len(self.train) :])]


class HeterophilyJudge(Judge):
    """Regresses on X, Â X and Â² X side by side, so that unlike neighbours are of use to it, or at worst ignored."""

    def logits(self, data: Data) -> list[Tensor]:
        matrix = propagation(factors_of(data) or data.edge_index, data.get("edge_weight"), data.num_nodes)
        near, nodes = matrix @ self.features, torch.cat([self.train, self.judged])
        views = torch.cat([each[nodes] for each in (self.features, near, matrix @ near)], dim=1)
        return [self.ridge(views[: len(self.train)], views[len(self.train) :])]


class ModelJudge(Judge):
    """Asks models that are already trained."""

    def __init__(self, data: Data, metric: str, models: Sequence[nn.Module]) -> None:
        super().__init__(data, metric)
        self.models = models

    def logits(self, data: Data) -> list[Tensor]:
        with torch.no_grad():
            return [forward(model, data)[self.judged] for model in self.models]


def _brier(beliefs: Tensor, targets: Tensor) -> Tensor:
    """Half the squared error, so that a confident mistake costs 1, as it does in accuracy.

    Unlike the log loss it is bounded, so that a few confident mistakes cannot outvote many corrections.
    """
    return (beliefs - targets).square().sum(1) / 2


def _sample(mask: Tensor, count: int, labels: Tensor | None = None) -> Tensor:
    """With labels, the nodes of rare classes are taken first."""
    nodes = mask.nonzero().flatten()
    order = torch.randperm(len(nodes), generator=torch.Generator().manual_seed(0)).to(nodes.device)
    if labels is not None:
        turn = torch.arange(len(nodes), device=nodes.device) / balancing_weights(labels[nodes[order]])
        order = order[turn.argsort(stable=True)]
    return nodes[order[:count].sort().values]
