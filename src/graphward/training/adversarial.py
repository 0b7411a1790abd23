"""Training on graphs that an adversary keeps attacking (Gosch et al., NeurIPS 2023)."""

import copy

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.training.best_epoch import Epoch
from graphward.training.calling import arguments, forward
from graphward.training.inference import predict
from graphward.training.module import NodeClassifier
from graphward.training.recipe import Recipe


class AdversarialTrainer(NodeClassifier):
    """The kept epoch is the one that does best while the validation nodes are under attack.

    An attacked graph may have other edges, other features or further nodes, as long as the old nodes keep their places.
    """

    def __init__(self, model: nn.Module, data: Data, recipe: Recipe, teacher: nn.Module | None) -> None:
        super().__init__(model, data if teacher is None else pseudo_labelled(data, teacher), recipe)
        assert recipe.adversary is not None
        self.adversary = recipe.adversary

    def on_train_start(self) -> None:
        super().on_train_start()
        self.clean = self.data = self.data.to(self.device)

    def training_step(self, epoch: int, _: int) -> None:
        adversary, since = self.adversary, epoch - self.adversary.warmup
        if since >= 0 and since % adversary.attack_every == 0:
            self.data = self.attacked(self.clean.train_mask)
            self.inputs, self.named_inputs = arguments(self.model, self.data)
        loss = self.update(epoch)
        if epoch % adversary.validate_every and epoch < self.steps - 1:
            self.best.note(self.best.history[-1]._replace(train_loss=loss))  # an old score sets no record
            return
        graph = self.attacked(self.clean.val_mask)
        with torch.no_grad():
            scores = self.supervision.validation(forward(self.model.eval(), graph))
        self.trainer.should_stop = self.best.note(Epoch(loss, *scores))

    def attacked(self, mask: Tensor) -> Data:
        return self.adversary.attacked(self.model, self.clean, mask, self.supervision.metric)

    def supervised_loss(self, logits: Tensor) -> Tensor:
        train = self.supervision.train
        return self.adversary.supervised(logits.index_select(0, train.nodes), train.labels, train.weights is not None)


def pseudo_labelled(data: Data, teacher: nn.Module) -> Data:
    """A shallow copy in which all but the validation nodes are for training, with the teacher's classes if need be."""
    taught, predicted = copy.copy(data), predict(teacher, data).argmax(1)
    taught.y = torch.where(data.train_mask | data.val_mask, data.y, predicted)
    taught.train_mask = data.train_mask | ~data.val_mask
    return taught
