"""Fitting a model with Lightning."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import nn
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.graph.labels import class_count, hide_test_labels, require_split
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.models.deeprobust import DeepRobustModel
from graphward.models.distilled import Distilled
from graphward.models.prognn import ProGNN
from graphward.support.errors import GraphwardError
from graphward.support.progress import progress
from graphward.training.adversarial import AdversarialTrainer
from graphward.training.batches import needs_batches
from graphward.training.distillation import teach
from graphward.training.factory import Fit, ModelFactory, build
from graphward.training.inference import require_weights_read, switch_off_caches
from graphward.training.module import NodeClassifier
from graphward.training.own_hooks import fit_by_own_hooks, has_own_hooks
from graphward.training.prognn import GraphLearner
from graphward.training.recipe import Recipe
from graphward.training.sampled import SampledClassifier
from graphward.training.self_training import SelfTrainer

# Models that gradient descent on a loss does not train alone.
_STRATEGIES: dict[type, type[NodeClassifier]] = {ProGNN: GraphLearner, DeepRobustModel: SelfTrainer}

_DEFAULT_SETTINGS = {
    "devices": 1,
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def fit(
    make_model: ModelFactory,
    data: Data,
    recipe: Recipe | None = None,
    *,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
    weights_matter: bool = True,
) -> Fit:
    """Build `make_model(in_channels=, out_channels=)` and train it. `trainer` holds Lightning's settings.

    With `weights_matter`, a model that ignores the graph's edge weights is refused.
    The model comes back in evaluation mode, on the device of `data`.
    """
    require_split(data, "Training")
    recipe, data = recipe or Recipe(), hide_test_labels(data)
    with seeded(seed), fixed_inputs():
        model = build(make_model, node_features(data).shape[1], class_count(data))
        if hasattr(model, "check"):
            model.check(data)  # type: ignore[operator]
        if isinstance(model, Distilled):
            return teach(model, data, recipe, partial(fit, trainer=trainer, weights_matter=weights_matter))
        switch_off_caches(model)
        if weights_matter:
            require_weights_read(model.to(data.edge_index.device), data)
        if recipe.adversary is not None:
            require_plain_training(model, "Adversarial training")
        is_sampled = _is_sampled(model, data, recipe)
        if has_own_hooks(model):
            with lightning_trainer(trainer or {}, data, recipe.epochs) as lightning:
                best = fit_by_own_hooks(lightning, model, data, recipe)
        else:
            if recipe.adversary is None:
                module = (SampledClassifier if is_sampled else _strategy(model))(model, data, recipe)
            else:
                plainly = partial(fit, make_model, data, replace(recipe, adversary=None), seed=seed, trainer=trainer)
                teacher = plainly(weights_matter=False).model if recipe.adversary.self_training else None
                module = AdversarialTrainer(model, data, recipe, teacher)
            best, epochs = module.best, progress(range(module.steps), "Training", unit="epoch")
            with lightning_trainer(trainer or {}, data) as lightning, epochs:
                lightning.fit(module, epochs)
    return Fit(model.to(data.edge_index.device), best.history, best.index)


def require_plain_training(model: nn.Module, what: str) -> None:
    if has_own_hooks(model) or isinstance(model, Distilled) or _strategy(model) is not NodeClassifier:
        raise GraphwardError(
            f"{what} needs a model that gradient descent alone trains, such as model=gcn. "
            f"{type(model).__name__} has a training of its own."
        )


def _is_sampled(model: nn.Module, data: Data, recipe: Recipe) -> bool:
    if recipe.batch_size in ("auto", None):
        is_plain = recipe.adversary is None and _strategy(model) is NodeClassifier
        return recipe.batch_size == "auto" and is_plain and needs_batches(model, data, training=True)
    require_plain_training(model, "model.training.batch_size")
    if recipe.adversary is not None:
        raise GraphwardError("Adversarial training takes the whole graph. Leave model.training.batch_size out.")
    return True


def _strategy(model: nn.Module) -> type[NodeClassifier]:
    return next((module for kind, module in _STRATEGIES.items() if isinstance(model, kind)), NodeClassifier)


@contextmanager
def lightning_trainer(settings: Mapping[str, Any], data: Data | None = None, epochs: int = 1) -> Iterator[Trainer]:
    """A quiet, single-process Trainer, on the device of `data` unless the settings name an accelerator."""
    for key in ("max_epochs", "min_epochs", "max_steps", "min_steps"):
        if key in settings:
            raise GraphwardError(f"trainer.{key} does not apply to full-batch training. Set model.training.epochs.")
    device = data.edge_index.device if data is not None else None
    place = {"accelerator": device.type, "devices": 1 if device.index is None else [device.index]} if device else {}
    # Under Slurm, Lightning would requeue the job itself, and resume from any checkpoint that it finds in its folder.
    with _quiet(), tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {**_DEFAULT_SETTINGS, **place, **settings, "default_root_dir": folder}
        options["plugins"] = [LightningEnvironment(), *options.get("plugins", ())]
        try:
            trainer = Trainer(max_epochs=epochs, **options)
        except (TypeError, ValueError, MisconfigurationException) as error:
            raise GraphwardError(f"Lightning refuses the trainer settings: {error}") from error
        if trainer.num_devices > 1:
            raise GraphwardError("Full-batch training uses one device. Set trainer.devices=1, and sweep in parallel.")
        # Lightning ends training at SIGTERM, which a preempted job must outlive until it has been requeued. It has no
        # setting against this. Signals thus keep the meaning that the program gave them.
        vars(trainer._signal_connector)["register_signal_handlers"] = lambda: None
        yield trainer


def device_of(settings: Mapping[str, Any]) -> torch.device:
    """Where these settings put a run. `auto` passes over Apple's GPUs, which lack sparse products."""
    with lightning_trainer(settings) as trainer:
        device = trainer.strategy.root_device
    return torch.device("cpu") if device.type == "mps" and settings.get("accelerator") == "auto" else device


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
