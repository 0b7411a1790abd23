"""Fitting a model with Lightning."""

import logging
import signal
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing

from graphward.graph.features import node_features
from graphward.graph.labels import class_count, hide_test_labels, require_split
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.models.deeprobust import DeepRobustModel
from graphward.models.prognn import ProGNN
from graphward.support.errors import GraphwardError
from graphward.support.progress import progress
from graphward.training.module import Epoch, NodeClassifier
from graphward.training.prognn import GraphLearner
from graphward.training.recipe import Recipe
from graphward.training.self_training import SelfTrainer

ModelFactory = Callable[..., nn.Module]

# Models that gradient descent on a loss does not train alone.
_STRATEGIES: dict[type, type[NodeClassifier]] = {ProGNN: GraphLearner, DeepRobustModel: SelfTrainer}

_DEFAULT_SETTINGS = {
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


@dataclass(frozen=True)
class Fit:
    model: nn.Module
    history: list[Epoch]
    best_epoch: int


def fit(
    make_model: ModelFactory,
    data: Data,
    recipe: Recipe | None = None,
    *,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
) -> Fit:
    """Build `make_model(in_channels=, out_channels=)` and train it. `trainer` holds Lightning's settings.

    The model comes back in evaluation mode, on the device of `data`.
    """
    require_split(data, "Training")
    recipe = recipe or Recipe()
    with seeded(seed), fixed_inputs(), lightning_trainer(trainer or {}, data) as lightning:
        model = make_model(in_channels=node_features(data).shape[1], out_channels=class_count(data))
        _prepare(model, data)
        module = _strategy(model)(model, data, recipe)
        with progress(range(module.steps), "Training", unit="epoch") as epochs:
            lightning.fit(module, epochs)
    return Fit(model.to(data.edge_index.device), module.history, module.best_epoch)


def _prepare(model: Any, data: Data) -> None:
    if hasattr(model, "check"):
        model.check(hide_test_labels(data))
    for layer in model.modules():
        if isinstance(layer, MessagePassing) and getattr(layer, "cached", False):
            layer.cached = False  # it would answer with the training graph whichever graph it is given


def _strategy(model: nn.Module) -> type[NodeClassifier]:
    return next((module for kind, module in _STRATEGIES.items() if isinstance(model, kind)), NodeClassifier)


@contextmanager
def lightning_trainer(settings: Mapping[str, Any], data: Data | None = None) -> Iterator[Trainer]:
    """A quiet, single-process Trainer, on the device of `data` unless the settings name an accelerator."""
    for key in ("max_epochs", "min_epochs", "max_steps", "min_steps"):
        if key in settings:
            raise GraphwardError(f"trainer.{key} does not apply to full-batch training. Set model.training.epochs.")
    device = data.edge_index.device if data is not None else None
    place = {"accelerator": device.type, "devices": 1 if device.index is None else [device.index]} if device else {}
    # Under Slurm, Lightning would take over signals and resume from any checkpoint that it finds in its folder.
    with _quiet(), tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {**_DEFAULT_SETTINGS, **place, **settings, "default_root_dir": folder}
        options["plugins"] = [LightningEnvironment(), *options.get("plugins", ())]
        try:
            trainer = Trainer(max_epochs=1, **options)
        except (TypeError, ValueError, MisconfigurationException) as error:
            raise GraphwardError(f"Lightning refuses the trainer settings: {error}") from error
        if trainer.num_devices > 1:
            raise GraphwardError("Full-batch training uses one device. Set trainer.devices=1, and sweep in parallel.")
        try:
            yield trainer
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None  # Lightning's own exception exits with status 0


@contextmanager
def _quiet() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
