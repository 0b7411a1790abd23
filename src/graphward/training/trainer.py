"""Lightning's Trainer, made from a user's settings."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch_geometric.data import Data

from graphward.support.errors import GraphwardError

_DEFAULT_SETTINGS = {
    "devices": 1,
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


@contextmanager
def lightning_trainer(
    settings: Mapping[str, Any], data: Data | None = None, epochs: int = 1, is_worker: bool = False
) -> Iterator[Trainer]:
    """A quiet Trainer, on the device of `data` unless the settings name an accelerator.

    Only a worker of distributed training takes its rank from Slurm or torchrun. Any other process trains by itself.
    """
    for key in ("max_epochs", "min_epochs", "max_steps", "min_steps"):
        if key in settings:
            raise GraphwardError(f"trainer.{key} does not apply to full-batch training. Set model.training.epochs.")
    device = data.edge_index.device if data is not None else None
    place = {"accelerator": device.type, "devices": 1 if device.index is None else [device.index]} if device else {}
    # Under Slurm, Lightning would requeue the job itself, and resume from any checkpoint that it finds in its folder.
    with _quiet(), tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {**_DEFAULT_SETTINGS, **place, **settings, "default_root_dir": folder}
        if not is_worker:
            options["plugins"] = [LightningEnvironment(), *options.get("plugins", ())]
        try:
            trainer = Trainer(max_epochs=epochs, **options)
        except (TypeError, ValueError, MisconfigurationException) as error:
            raise GraphwardError(f"Lightning refuses the trainer settings: {error}") from error
        # Lightning ends training at SIGTERM, which a preempted job must outlive until it has been requeued. It has no
        # setting against this. Signals thus keep the meaning that the program gave them.
        vars(trainer._signal_connector)["register_signal_handlers"] = lambda: None
        try:
            yield trainer
        except MisconfigurationException as error:
            raise GraphwardError(f"Lightning refuses to train: {error}") from error


def device_of(settings: Mapping[str, Any]) -> torch.device:
    """Where these settings put a run. `auto` passes over Apple's GPUs, which lack sparse products."""
    with lightning_trainer(settings) as trainer:
        device = trainer.strategy.root_device
    return torch.device("cpu") if device.type == "mps" and settings.get("accelerator") == "auto" else device


def process_count(settings: Mapping[str, Any], data: Data | None = None) -> int:
    """How many processes these settings train with, over all nodes."""
    if settings.get("devices", 1) == 1 and settings.get("num_nodes", 1) == 1:
        return 1
    with lightning_trainer(settings, data) as trainer:
        return trainer.num_devices * trainer.num_nodes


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
