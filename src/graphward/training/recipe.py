"""How a model is trained."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.metrics import check_metric
from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag, check_number


@runtime_checkable
class Opponent(Protocol):
    """What adversarial training needs of an attack. `graphward.attacks.Adversary` makes one of any."""

    @property
    def self_training(self) -> bool: ...
    @property
    def warmup(self) -> int: ...
    @property
    def attack_every(self) -> int: ...
    @property
    def validate_every(self) -> int: ...
    def attacked(self, model: nn.Module, data: Data, mask: Tensor, metric: str) -> Data: ...
    def supervised(self, logits: Tensor, labels: Tensor, balanced: bool) -> Tensor: ...


@dataclass(frozen=True)
class Recipe:
    """How a model is trained. Training keeps the weights of the best validation epoch.

    In a config these settings stand under `model.training`.

    Args:
        lr, weight_decay: Adam's learning rate and weight decay.
        epochs: The most epochs that are run.
        patience: Stop after this many epochs without a better one. None never stops early.
        monitor: What makes an epoch the best: its validation `metric`, `accuracy` or `loss`. With `either`, it is the
            last epoch that set a record in the metric or in the loss.
        metric: What the model is trained for; see `Classifier`. In a config it is the top-level `metric`.
        class_weights: Whether all classes count equally in the loss. `auto` does so unless the metric is accuracy.
        input_step: The most that one step may shift a unit of the first layer. It lowers that layer's learning rate
            where nodes have very many features. None never does.
        loss: A function `loss(logits, data, epoch)` in place of the cross-entropy. `data` has no test labels.
        optimizer: A function `optimizer(parameters)` in place of Adam, `lr`, `weight_decay` and `input_step`.
        adversary: An `Adversary`, which attacks the graph that each epoch trains and validates on.
        batch_size: Train on this many nodes at a time, with sampled neighbours. `auto` does so only where the whole
            graph would not fit in memory or several devices train, and None never does.
        neighbours: How many neighbours each node of a batch aggregates from in each layer.

    Example:
        >>> from graphward.models import SAGE
        >>> from graphward.training import Recipe
        >>> graphward.Classifier(SAGE, recipe=Recipe(epochs=5, batch_size=10)).fit(data).is_fitted
        True
    """

    lr: float = 0.01
    weight_decay: float = 5e-4
    epochs: int = 200
    patience: int | None = None
    monitor: str = "metric"
    input_step: float | None = 0.5
    loss: Callable[[Tensor, Data, int], Tensor] | None = None
    optimizer: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer] | None = None
    metric: str = "auto"
    class_weights: bool | str = "auto"
    adversary: Opponent | None = None
    batch_size: int | str | None = "auto"
    neighbours: int = 10

    def __post_init__(self) -> None:
        check_number("model.training.lr", self.lr, ends="()")
        check_number("model.training.weight_decay", self.weight_decay)
        check_count("model.training.epochs", self.epochs, 1)
        check_choice("model.training.monitor", self.monitor, ("metric", "accuracy", "loss", "either"))
        check_metric(self.metric)
        check_count("model.training.neighbours", self.neighbours, 1)
        if self.batch_size not in ("auto", None):
            check_count("model.training.batch_size", self.batch_size, 1)
        if self.class_weights != "auto":
            check_flag("model.training.class_weights", self.class_weights)
        if self.patience is not None:
            check_count("model.training.patience", self.patience, 1)
        if self.input_step is not None:
            check_number("model.training.input_step", self.input_step, ends="()")
        for name in ("loss", "optimizer"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise GraphwardError(f"model.training.{name} must be a function. In a config, give it a _target_.")
        if not isinstance(self.adversary, Opponent | None):
            raise GraphwardError(
                "The adversary must be an Adversary(attack). In a config, use model/training=adversarial."
            )

    def make_optimizer(self, model: nn.Module, x: Tensor) -> torch.optim.Optimizer:
        """Adam moves every weight by about `lr`, so it can shift a first-layer unit by lr · ‖mean of x‖₁ on all nodes.

        With hundreds of words a node, as on Amazon Photo, one such step switches most ReLUs off for good.
        The weights that read the features get a rate that holds the shift to `input_step`.
        """
        if self.optimizer is not None:
            return self.optimizer(model.parameters())
        shift = self.lr * float(x.sum(0).to_dense().abs().sum()) / x.shape[0]
        slowdown = max(1, shift / self.input_step) if self.input_step else 1
        groups: dict[float, list[nn.Parameter]] = {}
        for weight in model.parameters():
            reads_features = not nn.parameter.is_lazy(weight) and weight.dim() == 2 and x.shape[1] in weight.shape
            groups.setdefault(self.lr / slowdown if reads_features else self.lr, []).append(weight)
        options = [{"params": weights, "lr": lr} for lr, weights in groups.items()]
        return torch.optim.Adam(options, weight_decay=self.weight_decay, fused=True)
