"""The LightningModule that trains every model."""

import math
from typing import Any, NamedTuple

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.graph.labels import hide_test_labels
from graphward.support.errors import GraphwardError
from graphward.training.evaluation import inputs_for
from graphward.training.recipe import Recipe


class Epoch(NamedTuple):
    train_loss: float
    val_loss: float
    val_accuracy: float


class NodeClassifier(LightningModule):
    """Trains `model` on one graph, and ends with the weights of its best validation epoch.

    One Lightning *step* is one full-batch epoch, validation included: Lightning's own epoch boundaries,
    logging and checkpoints would cost more than the epoch does on a small graph.

    A model with more to its loss defines `training_loss(supervised, x, edge_index, edge_weight=None)`,
    where `supervised` maps logits to their cross-entropy on the training nodes.
    """

    def __init__(self, model: nn.Module, data: Data, recipe: Recipe) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model = model
        self.data = hide_test_labels(data)
        self.recipe = recipe
        self.history: list[Epoch] = []
        self.best_epoch = -1
        self._best_rank = (-math.inf, -math.inf)
        self._best_state: list[Tensor] = []

    @property
    def steps(self) -> int:
        return self.recipe.epochs

    @property
    def network(self) -> Any:
        """What maps `inputs` to logits."""
        return self.model

    def configure_optimizers(self) -> torch.optim.Optimizer | None:
        self.optimizer = self.recipe.optimizer(self.model, node_features(self.data))
        return self.optimizer

    def on_train_start(self) -> None:
        data = self.data.to(self.device)
        self.inputs = inputs_for(self.model, data)
        self.train_nodes, self.val_nodes = data.train_mask.nonzero().flatten(), data.val_mask.nonzero().flatten()
        self.train_labels, self.val_labels = data.y[self.train_nodes], data.y[self.val_nodes]
        self._state = list(self.model.state_dict().values())
        self._stem: Any = None

    def logits(self) -> Tensor:
        """Validation runs on the weights that the next update starts from, so the two can share the first layer."""
        model = self.network
        if not getattr(model, "has_fixed_stem", False):
            return model(*self.inputs)
        if self._stem is None:
            with torch.enable_grad():
                self._stem = model.stem(*self.inputs)
        return model.head(self._stem, *self.inputs[1:])

    def training_step(self, epoch: int, _: int) -> None:
        train_loss = self.update()
        self.remember(Epoch(train_loss, *self.validate()))

    def supervised_loss(self, logits: Tensor) -> Tensor:
        return cross_entropy(logits.index_select(0, self.train_nodes), self.train_labels)

    def update(self) -> float:
        self.model.train()
        if hasattr(type(self.network), "training_loss"):
            loss = self.network.training_loss(self.supervised_loss, *self.inputs)
        else:
            loss = self.supervised_loss(self.logits())
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self._stem = None
        return loss.item()

    @torch.no_grad()
    def validate(self) -> tuple[float, float]:
        self.model.eval()
        logits = self.logits().index_select(0, self.val_nodes)
        correct = int((logits.argmax(1) == self.val_labels).sum())
        return cross_entropy(logits, self.val_labels).item(), correct / len(logits)

    def remember(self, epoch: Epoch) -> None:
        if not math.isfinite(epoch.train_loss + epoch.val_loss):
            raise GraphwardError(
                f"The loss is not finite at epoch {len(self.history) + 1}. "
                "Lower model.training.lr, or check the scale of the features."
            )
        self.history.append(epoch)
        if self._sets_record(epoch):
            self.best_epoch = len(self.history) - 1
            self._best_state = [tensor.clone() for tensor in self._state]
        elif self.recipe.patience is not None and len(self.history) - 1 - self.best_epoch >= self.recipe.patience:
            self.trainer.should_stop = True

    def _sets_record(self, epoch: Epoch) -> bool:
        before = self._best_rank
        rank = (0 if self.recipe.monitor == "loss" else epoch.val_accuracy, -epoch.val_loss)
        if self.recipe.monitor == "either":
            rank = (max(rank[0], before[0]), max(rank[1], before[1]))
        self._best_rank = max(rank, before)
        return rank > before

    def on_train_end(self) -> None:
        for tensor, best in zip(self._state, self._best_state, strict=True):
            tensor.copy_(best)
        self.model.eval()
