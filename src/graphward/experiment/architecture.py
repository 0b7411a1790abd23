"""A model's settings: how it is built, trained over its repeats, and scored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import nn
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.graph.labels import class_count
from graphward.graph.reuse import fixed_inputs
from graphward.support.errors import GraphwardError
from graphward.support.fingerprint import code_digest
from graphward.support.progress import progress
from graphward.training.evaluation import accuracy, predict
from graphward.training.fitting import Fit, fit, lightning_trainer
from graphward.training.recipe import Recipe


@dataclass(frozen=True)
class Architecture:
    make_model: partial
    recipe: Recipe
    seeds: range
    trainer: Mapping[str, Any]

    @cached_property
    def device(self) -> torch.device:
        """Where the whole run takes place. `auto` passes over Apple's GPUs, which lack sparse products."""
        with lightning_trainer(self.trainer) as trainer:
            device = trainer.strategy.root_device
        return torch.device("cpu") if device.type == "mps" and self.trainer.get("accelerator") == "auto" else device

    def untrained(self, data: Data) -> nn.Module:
        try:
            with torch.random.fork_rng(devices=[]):
                return self.make_model(in_channels=node_features(data).shape[1], out_channels=class_count(data))
        except TypeError as error:
            raise GraphwardError(
                f"Cannot build the model from in_channels, out_channels and its config: {error}"
            ) from error

    def check(self, data: Data) -> None:
        """Build the model once, so that a wrong setting is refused before the attack."""
        if callable(check := getattr(self.untrained(data), "check", None)):
            check(data)

    def train(self, data: Data) -> list[Fit]:
        """One fit for each repeat, on the device of `data`."""
        settings = {key: value for key, value in self.trainer.items() if key not in ("accelerator", "devices")}
        with fixed_inputs():
            seeds = progress(self.seeds, "Repeats")
            return [fit(self.make_model, data, self.recipe, seed=seed, trainer=settings) for seed in seeds]

    @property
    def identity(self) -> Any:
        """All that decides the trained weights, the graph aside."""
        model = self.make_model
        method = (model.func.__qualname__, repr(sorted(model.keywords.items())), code_digest(model.func))
        return (method, asdict(self.recipe), list(self.seeds), repr(self.trainer), self.device.type, code_digest(fit))


def accuracies(models: Sequence[nn.Module], data: Data) -> dict[str, list[float]]:
    """The validation and test accuracy of each model."""
    with fixed_inputs():
        logits = [predict(model, data) for model in models]
    return {part: [accuracy(each, data.y, data[f"{part}_mask"]) for each in logits] for part in ("val", "test")}
