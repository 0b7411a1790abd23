"""Early stopping: the history of a training, and the weights of its best validation epoch."""

import math
from typing import NamedTuple

from torch import Tensor, nn

from graphward.support.errors import GraphwardError
from graphward.training.recipe import Recipe


class Epoch(NamedTuple):
    train_loss: float
    val_loss: float
    val_accuracy: float
    val_score: float  # the metric that the model is trained for; for a ranking, less a tenth of the loss


class BestEpoch:
    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe
        self.history: list[Epoch] = []
        self.index = -1
        self._rank = (-math.inf, -math.inf)
        self._live: list[Tensor] = []
        self._kept: list[Tensor] = []

    def note(self, epoch: Epoch) -> bool:
        """Keep the model's weights if they are the best so far, and tell whether patience has run out."""
        if not math.isfinite(epoch.train_loss + epoch.val_loss):
            raise GraphwardError(
                f"The loss is not finite at epoch {len(self.history) + 1}. "
                "Lower model.training.lr, or check the scale of the features."
            )
        self.history.append(epoch)
        if self._sets_record(epoch):
            self.index = len(self.history) - 1
            self._live = self._live or list(self.model.state_dict().values())
            self._kept = [tensor.clone() for tensor in self._live]
        return self.recipe.patience is not None and len(self.history) - 1 - self.index >= self.recipe.patience

    def _sets_record(self, epoch: Epoch) -> bool:
        before = self._rank
        score = {"loss": 0, "accuracy": epoch.val_accuracy}.get(self.recipe.monitor, epoch.val_score)
        rank = (score, -epoch.val_loss)
        if self.recipe.monitor == "either":
            rank = (max(rank[0], before[0]), max(rank[1], before[1]))
        self._rank = max(rank, before)
        return rank > before

    def restore(self) -> None:
        for tensor, best in zip(self._live, self._kept, strict=True):
            tensor.copy_(best)
        self.model.eval()
