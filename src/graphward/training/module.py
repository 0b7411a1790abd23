"""The LightningModule that trains every model which brings no training of its own."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.training.best_epoch import BestEpoch, Epoch
from graphward.training.calling import arguments, logits_in
from graphward.training.recipe import Recipe
from graphward.training.supervision import Supervision

# Up to this share of the nodes, a last layer that computes their rows alone is the faster one.
_FEW = 0.25


class NodeClassifier(LightningModule):
    """Trains `model` on one graph, and ends with the weights of its best validation epoch.

    One Lightning *step* is one full-batch epoch, validation included: Lightning's own epoch boundaries,
    logging and checkpoints would cost more than the epoch does on a small graph.

    A model with more to its loss defines `training_loss(supervised, x, edge_index, edge_weight=None)`,
    where `supervised` maps logits to their cross-entropy on the training nodes. One that is slow to
    evaluate defines `validation_logits`, with the arguments of `forward`.
    """

    def __init__(self, model: nn.Module, data: Data, recipe: Recipe) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model = model
        self.data = data
        self.recipe = recipe
        self.best = BestEpoch(model, recipe)

    @property
    def steps(self) -> int:
        return self.recipe.epochs

    @property
    def network(self) -> Any:
        """What maps `inputs` to logits."""
        return self.model

    def configure_optimizers(self) -> torch.optim.Optimizer | None:
        self.optimizer = self.recipe.make_optimizer(self.model, node_features(self.data))
        return self.optimizer

    def on_train_start(self) -> None:
        data = self.data.to(self.device)
        self.inputs, self.named_inputs = arguments(self.model, data)
        self.supervision = Supervision(data, self.recipe)
        self._stem: Any = None

    def logits(self, nodes: Tensor | None = None) -> Tensor:
        """A row for each node. If only the rows of `nodes` are wanted, the others may hold zeros."""
        model = self.network
        is_few = nodes is not None and len(nodes) <= _FEW * self.data.num_nodes
        if is_few and getattr(model, "selects_rows", False) and isinstance(self.inputs[1], Tensor):
            stem = self.stem()
            rows = model.head_at(nodes, stem, *self.inputs[1:])
            return rows.new_zeros(len(stem), rows.shape[1]).index_copy_(0, nodes, rows)
        if getattr(model, "has_fixed_stem", False):
            return model.head(self.stem(), *self.inputs[1:])
        return logits_in(model(*self.inputs, **self.named_inputs), model, self.data)

    def stem(self) -> Any:
        """Validation runs on the weights that the next update starts from, so the two can share the first layer."""
        if not self.network.has_fixed_stem:
            return self.network.stem(*self.inputs)
        if self._stem is None:
            with torch.enable_grad():
                self._stem = self.network.stem(*self.inputs)
        return self._stem

    def training_step(self, epoch: int, _: int) -> None:
        self.end_epoch(self.update(epoch))

    def supervised_loss(self, logits: Tensor) -> Tensor:
        return self.supervision.loss(logits)

    def loss(self, epoch: int) -> Tensor:
        if self.recipe.loss is not None:
            return self.recipe.loss(self.logits(), self.data, epoch)
        if hasattr(type(self.network), "training_loss"):
            return self.network.training_loss(self.supervised_loss, *self.inputs, **self.named_inputs)
        return self.supervised_loss(self.logits(self.supervision.train.nodes))

    def update(self, epoch: int) -> float:
        self.model.train()
        loss = self.loss(epoch)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self._stem = None
        return loss.item()

    @torch.no_grad()
    def end_epoch(self, train_loss: float) -> None:
        self.model.eval()
        cheaper = getattr(self.network, "validation_logits", None)
        logits = (
            self.logits(self.supervision.val.nodes) if cheaper is None else cheaper(*self.inputs, **self.named_inputs)
        )
        if self.best.note(Epoch(train_loss, *self.supervision.validation(logits))):
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        self.best.restore()
