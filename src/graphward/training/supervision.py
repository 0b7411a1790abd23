"""The loss on the training nodes, and the scores on the validation nodes."""

from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

from graphward.graph.metrics import METRICS, RANKING_METRICS, balancing_weights, chosen_metric
from graphward.training.recipe import Recipe

# A ranking alone may favour one of the first epochs, whose order is good by chance and whose classes are useless.
_LOSS_SHARE = 0.1


class Supervision:
    """Its methods take the logits of all nodes: nodes x classes, or for several repeats nodes x classes x repeats."""

    def __init__(self, data: Data, recipe: Recipe) -> None:
        self.metric = chosen_metric(recipe.metric, data)
        balanced = self.metric != "accuracy" if recipe.class_weights == "auto" else bool(recipe.class_weights)
        self.train, self.val = (_Nodes(data, mask, balanced) for mask in (data.train_mask, data.val_mask))

    def loss(self, logits: Tensor) -> Tensor:
        return self.train.loss(logits.index_select(0, self.train.nodes))

    def validation(self, logits: Tensor) -> tuple[float, float, float]:
        """The loss, the accuracy, and the score that epochs are compared by."""
        return self.scores(logits.index_select(0, self.val.nodes))

    def scores(self, logits: Tensor) -> tuple[float, float, float]:
        """The same, from the logits of the validation nodes alone."""
        return self._scores(logits, self.val.loss(logits).item(), METRICS["accuracy"](logits, self.val.labels))

    def validations(self, logits: Tensor) -> list[tuple[float, float, float]]:
        """The same for each repeat."""
        logits, labels = logits.index_select(0, self.val.nodes), self.val.labels
        losses, right = self.val.loss(logits).tolist(), (logits.max(1).indices == labels[:, None]).sum(0).tolist()
        return [
            self._scores(own, loss, count / len(labels))
            for own, loss, count in zip(logits.unbind(2), losses, right, strict=True)
        ]

    def _scores(self, logits: Tensor, loss: float, accuracy: float) -> tuple[float, float, float]:
        score = accuracy if self.metric == "accuracy" else METRICS[self.metric](logits, self.val.labels)
        return loss, accuracy, score - _LOSS_SHARE * loss * (self.metric in RANKING_METRICS)


class _Nodes:
    def __init__(self, data: Data, mask: Tensor, balanced: bool) -> None:
        self.nodes = mask.nonzero().flatten()
        self.labels = data.y[self.nodes]
        self.weights = balancing_weights(self.labels).float() if balanced else None

    def loss(self, logits: Tensor, batch: Tensor | slice = slice(None)) -> Tensor:
        """From the logits of these nodes, or of a batch of them."""
        labels = self.labels[batch]
        if self.weights is None and logits.dim() == 2:
            return cross_entropy(logits, labels)
        labels = labels if logits.dim() == 2 else labels[:, None].expand(-1, logits.shape[2])
        losses = cross_entropy(logits, labels, reduction="none")
        return losses.mean(0) if self.weights is None else self.weights[batch].to(losses) @ losses / len(losses)
