"""Training on batches of nodes with some of their neighbours, for a graph that does not fit in one batch."""

import copy

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask

from graphward.graph.labels import UNKNOWN
from graphward.graph.sampling import NeighbourSampler
from graphward.support.errors import GraphwardError
from graphward.training.batches import hops_of
from graphward.training.best_epoch import Epoch
from graphward.training.calling import forward
from graphward.training.module import NodeClassifier
from graphward.training.recipe import Recipe
from graphward.training.supervision import Supervision

_BATCH_SIZE = 1024
# So that an epoch, and with it `epochs` and `patience`, means about the same work on any graph.
_MOST_BATCHES, _MOST_VALIDATION_NODES = 20, 10_000


class SampledClassifier(NodeClassifier):
    """An epoch is a pass over the training nodes, or 20 batches. Validation always draws the same neighbours.

    Several processes split each batch between them, so that their number does not change what a step means.
    """

    def __init__(self, model: nn.Module, data: Data, recipe: Recipe) -> None:
        super().__init__(model, data, recipe)
        if (hops := hops_of(model)) is None or hasattr(type(model), "training_loss"):
            raise GraphwardError(
                f"{type(model).__name__} needs the whole graph, so it trains without model.training.batch_size and on "
                "one device. A model such as sage, gcn or gat can train in batches."
            )
        self.fanouts = [recipe.neighbours] * hops
        self.batch_size = _BATCH_SIZE if recipe.batch_size == "auto" else int(recipe.batch_size or 0)
        self.seed = int(torch.randint(2**62, ()))

    def on_train_start(self) -> None:
        self.order = torch.Generator().manual_seed(self.seed)  # the same in every process
        data = copy.copy(self.data).to(self.device)
        val = data.val_mask.nonzero().flatten()
        data.val_mask = index_to_mask(val[self._shuffled(len(val))[:_MOST_VALIDATION_NODES]], data.num_nodes)
        self.sampler, self.supervision = NeighbourSampler(data), Supervision(data, self.recipe)

    def _shuffled(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.order).to(self.device)

    def training_step(self, epoch: int, _: int) -> None:
        batches = self._shuffled(len(self.supervision.train.nodes)).split(self.batch_size)[:_MOST_BATCHES]
        processes, total = self.trainer.world_size, torch.zeros((), device=self.device)
        self.model.train()
        for batch in batches:
            own = batch[self.global_rank :: processes]
            # DDP averages over the processes, and waits for each: one that is left no node counts another's as 0.
            loss = self._batch_loss(own if len(own) else batch, epoch) * (len(own) * processes / len(batch))
            self.optimizer.zero_grad()
            self.manual_backward(loss)
            self.optimizers().step()  # type: ignore[union-attr]
            total += loss.detach()
        self.end_epoch(float(self.trainer.strategy.reduce(total)) / len(batches))

    def _batch_loss(self, batch: Tensor, epoch: int) -> Tensor:
        train = self.supervision.train
        graph = self.sampler.around(train.nodes[batch], self.fanouts)
        logits = forward(self.model, graph)
        self.classes = logits.shape[1]
        if self.recipe.loss is not None:
            return self.recipe.loss(logits, _labelled(graph, train.labels[batch]), epoch)
        return train.loss(logits[: len(batch)], batch)

    @torch.no_grad()
    def end_epoch(self, train_loss: float) -> None:
        self.model.eval()
        val, generator = self.supervision.val.nodes, torch.Generator().manual_seed(0)
        logits = torch.zeros(len(val), self.classes, device=self.device)
        own = torch.arange(len(val), device=self.device)[self.global_rank :: self.trainer.world_size]
        for rows in own.split(self.batch_size) if len(own) else ():
            graph = self.sampler.around(val[rows], self.fanouts, generator)
            logits[rows] = forward(self.model, graph)[: len(rows)].to(logits)
        logits = self.trainer.strategy.reduce(logits, reduce_op="sum")
        if self.best.note(Epoch(train_loss, *self.supervision.scores(logits))):
            self.trainer.should_stop = True


def _labelled(graph: Data, labels: Tensor) -> Data:
    """The batch's own nodes are its training nodes."""
    graph.y = torch.nn.functional.pad(labels, (0, graph.num_nodes - len(labels)), value=UNKNOWN)
    graph.train_mask = graph.y != UNKNOWN
    graph.val_mask = torch.zeros_like(graph.train_mask)
    return graph
