"""The LightningModule that trains every model."""

import math
from typing import NamedTuple

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.graph.labels import hide_test_labels
from graphward.models.stack import LayerStack
from graphward.support.errors import GraphwardError
from graphward.training.evaluation import model_inputs
from graphward.training.recipe import Recipe


class Epoch(NamedTuple):
    train_loss: float
    val_loss: float
    val_accuracy: float


class NodeClassifier(LightningModule):
    """Trains `model` on one graph, and ends with the weights of its best validation epoch.

    One Lightning *step* is one full-batch epoch, validation included: Lightning's own epoch boundaries,
    logging and checkpoints would cost more than the epoch does on a small graph.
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

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.optimizer = self.recipe.optimizer(self.model, node_features(self.data))
        return self.optimizer

    def on_train_start(self) -> None:
        data = self.data.to(self.device)
        self.inputs = model_inputs(data)
        self.train_nodes, self.val_nodes = data.train_mask.nonzero().flatten(), data.val_mask.nonzero().flatten()
        self.train_labels, self.val_labels = data.y[self.train_nodes], data.y[self.val_nodes]
        self._state = list(self.model.state_dict().values())
        self._stem: Tensor | None = None

    def logits(self) -> Tensor:
        """Validation runs on the weights that the next update starts from, so the two can share the first layer."""
        model = self.model
        if not (isinstance(model, LayerStack) and model.has_fixed_stem):
            return model(*self.inputs)
        if self._stem is None:
            with torch.enable_grad():
                self._stem = model.stem(*self.inputs)
        return model.head(self._stem, *self.inputs[1:])

    def training_step(self, epoch: int, _: int) -> None:
        train_loss = self.update()
        self.remember(Epoch(train_loss, *self.validate()))

    def update(self) -> float:
        self.model.train()
        loss = cross_entropy(self.logits().index_select(0, self.train_nodes), self.train_labels)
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
        rank = (epoch.val_accuracy if self.recipe.monitor == "accuracy" else 0, -epoch.val_loss)
        if rank > self._best_rank:
            self._best_rank, self.best_epoch = rank, len(self.history) - 1
            self._best_state = [tensor.clone() for tensor in self._state]
        elif self.recipe.patience is not None and len(self.history) - 1 - self.best_epoch >= self.recipe.patience:
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        for tensor, best in zip(self._state, self._best_state, strict=True):
            tensor.copy_(best)
        self.model.eval()
