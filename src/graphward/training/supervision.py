"""The loss on the training nodes, and the scores on the validation nodes."""

from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

from graphward.graph.metrics import METRICS, RANKING_METRICS, balancing_weights, chosen_metric
from graphward.training.recipe import Recipe

# A ranking alone may favour one of the first epochs, whose order is good by chance and whose classes are useless.
_LOSS_SHARE = 0.1


class Supervision:
    """Both methods take the logits of all nodes."""

    def __init__(self, data: Data, recipe: Recipe) -> None:
        self.metric = chosen_metric(recipe.metric, data)
        balanced = self.metric != "accuracy" if recipe.class_weights == "auto" else bool(recipe.class_weights)
        self.train, self.val = (_Nodes(data, mask, balanced) for mask in (data.train_mask, data.val_mask))

    def loss(self, logits: Tensor) -> Tensor:
        return self.train.loss(logits.index_select(0, self.train.nodes))

    def validation(self, logits: Tensor) -> tuple[float, float, float]:
        """The loss, the accuracy, and the score that epochs are compared by."""
        logits, labels = logits.index_select(0, self.val.nodes), self.val.labels
        loss, accuracy = self.val.loss(logits).item(), METRICS["accuracy"](logits, labels)
        score = accuracy if self.metric == "accuracy" else METRICS[self.metric](logits, labels)
        return loss, accuracy, score - _LOSS_SHARE * loss * (self.metric in RANKING_METRICS)


class _Nodes:
    def __init__(self, data: Data, mask: Tensor, balanced: bool) -> None:
        self.nodes = mask.nonzero().flatten()
        self.labels = data.y[self.nodes]
        self.weights = balancing_weights(self.labels).float() if balanced else None

    def loss(self, logits: Tensor) -> Tensor:
        if self.weights is None:
            return cross_entropy(logits, self.labels)
        return (cross_entropy(logits, self.labels, reduction="none") * self.weights).mean()
