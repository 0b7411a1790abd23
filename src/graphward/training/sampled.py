"""Training on batches of nodes with some of their neighbours, for a graph that does not fit in one batch."""

import copy

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask

from graphward.graph.labels import UNKNOWN
from graphward.graph.sampling import NeighbourSampler
from graphward.support.errors import GraphwardError
from graphward.training.batches import hops_of
from graphward.training.best_epoch import Epoch
from graphward.training.calling import forward
from graphward.training.module import NodeClassifier
from graphward.training.supervision import Supervision

_BATCH_SIZE = 1024
# So that an epoch, and with it `epochs` and `patience`, means about the same work on any graph.
_MOST_BATCHES, _MOST_VALIDATION_NODES = 20, 10_000


class SampledClassifier(NodeClassifier):
    """An epoch is a pass over the training nodes, or 20 batches. Validation always draws the same neighbours."""

    def on_train_start(self) -> None:
        if (hops := hops_of(self.model)) is None or hasattr(type(self.model), "training_loss"):
            raise GraphwardError(
                f"{type(self.model).__name__} needs the whole graph. Set model.training.batch_size=null, or choose a "
                "model such as sage, gcn or gat."
            )
        data = copy.copy(self.data).to(self.device)
        val = data.val_mask.nonzero().flatten()
        data.val_mask = index_to_mask(val[self._shuffled(len(val))[:_MOST_VALIDATION_NODES]], data.num_nodes)
        self.sampler, self.supervision = NeighbourSampler(data), Supervision(data, self.recipe)
        self.fanouts = [self.recipe.neighbours] * hops
        self.batch_size = _BATCH_SIZE if self.recipe.batch_size == "auto" else int(self.recipe.batch_size or 0)

    def _shuffled(self, count: int) -> Tensor:
        return torch.randperm(count).to(self.device)

    def training_step(self, epoch: int, _: int) -> None:
        losses = []
        for batch in self._shuffled(len(self.supervision.train.nodes)).split(self.batch_size)[:_MOST_BATCHES]:
            self.batch = batch
            losses.append(self.update(epoch))
        self.end_epoch(sum(losses) / len(losses))

    def loss(self, epoch: int) -> Tensor:
        train = self.supervision.train
        graph = self.sampler.around(train.nodes[self.batch], self.fanouts)
        logits = forward(self.model, graph)
        if self.recipe.loss is not None:
            return self.recipe.loss(logits, _labelled(graph, train.labels[self.batch]), epoch)
        return train.loss(logits[: len(self.batch)], self.batch)

    @torch.no_grad()
    def end_epoch(self, train_loss: float) -> None:
        self.model.eval()
        generator = torch.Generator().manual_seed(0)
        logits = [
            forward(self.model, self.sampler.around(nodes, self.fanouts, generator))[: len(nodes)]
            for nodes in self.supervision.val.nodes.split(self.batch_size)
        ]
        if self.best.note(Epoch(train_loss, *self.supervision.scores(torch.cat(logits)))):
            self.trainer.should_stop = True


def _labelled(graph: Data, labels: Tensor) -> Data:
    """The batch's own nodes are its training nodes."""
    graph.y = torch.nn.functional.pad(labels, (0, graph.num_nodes - len(labels)), value=UNKNOWN)
    graph.train_mask = graph.y != UNKNOWN
    graph.val_mask = torch.zeros_like(graph.train_mask)
    return graph
