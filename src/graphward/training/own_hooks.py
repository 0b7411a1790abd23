"""Training a model that has its own `training_step` or `configure_optimizers`, or is a LightningModule.

Lightning runs it in whole epochs, so that schedulers, `current_epoch` and `log` behave as its author expects.
The one batch of each epoch is the graph, with its test labels hidden.
"""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.utilities.model_helpers import is_overridden
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.support.errors import GraphwardError
from graphward.support.progress import progress
from graphward.training.best_epoch import BestEpoch, Epoch
from graphward.training.calling import forward
from graphward.training.inference import evaluating
from graphward.training.recipe import Recipe
from graphward.training.supervision import Supervision

# Each with the setting of the recipe that it replaces.
_HOOKS = {"training_step": "loss", "configure_optimizers": "optimizer"}


def has_own_hooks(model: nn.Module) -> bool:
    return any(hasattr(model, name) for name in _HOOKS)


def fit_by_own_hooks(trainer: Trainer, model: nn.Module, data: Data, recipe: Recipe) -> BestEpoch:
    for name, setting in _HOOKS.items():
        if _defines(model, name) and getattr(recipe, setting) is not None:
            raise GraphwardError(f"{type(model).__name__} has its own {name}. Leave model.training.{setting} out.")
    graphs: Any = [data]
    batches = DataLoader(graphs, batch_size=None, collate_fn=copy.copy)
    validation = _Validation(BestEpoch(model, recipe), data)
    trainer.callbacks.append(validation)  # type: ignore[attr-defined]
    with _as_lightning_module(model, data, recipe) as module, validation.bar:
        trainer.fit(module, batches, batches if _defines(module, "validation_step") else None)
    return validation.best


def _defines(model: nn.Module, hook: str) -> bool:
    return is_overridden(hook, model) if isinstance(model, LightningModule) else hasattr(model, hook)


@contextmanager
def _as_lightning_module(model: Any, data: Data, recipe: Recipe) -> Iterator[LightningModule]:
    """The model itself if it is one. The recipe supplies whichever of the two hooks it lacks."""
    module = model if isinstance(model, LightningModule) else _Holder(model)

    def training_step(batch: Data, batch_idx: int) -> Tensor:
        if _defines(model, "training_step") and module is not model:
            wanted = len(inspect.signature(model.training_step).parameters)
            return model.training_step(*(batch, module.current_epoch)[:wanted])
        logits = forward(model, batch)
        if recipe.loss is not None:
            return recipe.loss(logits, batch, module.current_epoch)
        return Supervision(batch, recipe).loss(logits)

    def configure_optimizers() -> Any:
        if _defines(model, "configure_optimizers") and module is not model:
            return model.configure_optimizers()
        return recipe.make_optimizer(model, node_features(data))

    lent = {
        hook.__name__: hook for hook in (training_step, configure_optimizers) if not _defines(module, hook.__name__)
    }
    vars(module).update(lent)
    try:
        yield module
    finally:
        for name in lent:
            delattr(module, name)
        module.trainer = None  # it holds the graph and the optimiser


class _Holder(LightningModule):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model


class _Validation(Callback):
    def __init__(self, best: BestEpoch, data: Data) -> None:
        self.best, self.data = best, data
        self.bar = progress(None, "Training", total=best.recipe.epochs, unit="epoch")

    def on_train_batch_end(self, trainer: Trainer, _: LightningModule, outputs: Any, *batch: Any) -> None:
        model, data = self.best.model, self.data
        with evaluating(model), torch.no_grad():
            scores = Supervision(data, self.best.recipe).validation(forward(model, data))
        if self.best.note(Epoch(float((outputs or {}).get("loss", 0)), *scores)):
            trainer.should_stop = True
        self.bar.update()

    def on_train_end(self, *_: Any) -> None:
        self.best.restore()
