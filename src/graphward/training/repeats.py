"""Training several seeds of one model: side by side where the model allows it, and else in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.graph.labels import class_count, hide_test_labels, require_split
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.models.side_by_side import can_widen, widened
from graphward.support.progress import progress
from graphward.training.best_epoch import BestEpoch, Epoch
from graphward.training.factory import Fit, ModelFactory, build
from graphward.training.fitting import fit
from graphward.training.module import NodeClassifier
from graphward.training.recipe import Recipe
from graphward.training.trainer import lightning_trainer

# The most hidden values of a wide model. Beyond that its columns leave the processor's cache, and nothing is gained.
_MOST_VALUES = 2**22


def fit_seeds(
    make_model: ModelFactory,
    data: Data,
    recipe: Recipe,
    seeds: Sequence[int],
    trainer: Mapping[str, Any],
    weights_matter: bool = True,
) -> list[Fit]:
    """Each fit is the one that `fit` gives for that seed, up to rounding."""
    require_split(data, "Training")
    data, size = hide_test_labels(data), 1
    is_plain = replace(recipe, loss=None, optimizer=None, adversary=None) == recipe and not trainer
    is_plain = is_plain and recipe.batch_size in ("auto", None)
    if len(seeds) > 1 and is_plain and vars(getattr(make_model, "func", make_model)).get("widens"):
        model = _started(make_model, data, 0)[0]
        widest = max(weight.shape[-1] for weight in model.parameters())
        size = max(1, _MOST_VALUES // (data.num_nodes * widest)) if can_widen(model) else 1
    fits: list[Fit] = []
    with fixed_inputs():
        for start in progress(range(0, len(seeds), size), "Repeats"):
            if len(group := seeds[start : start + size]) == 1:
                fits.append(
                    fit(make_model, data, recipe, seed=group[0], trainer=trainer, weights_matter=weights_matter)
                )
            else:
                fits += _fit_side_by_side(make_model, data, recipe, group)
    return fits


def _started(make_model: ModelFactory, data: Data, seed: int) -> tuple[nn.Module, torch.Generator]:
    """The model as `fit` builds it, and the random numbers that its training would go on with."""
    generator = torch.Generator(data.edge_index.device).manual_seed(seed)
    with seeded(seed):
        model = build(make_model, node_features(data).shape[1], class_count(data))
        if data.edge_index.is_cpu:
            generator.set_state(torch.get_rng_state())
    return model.to(data.edge_index.device), generator


def _fit_side_by_side(make_model: ModelFactory, data: Data, recipe: Recipe, seeds: Sequence[int]) -> list[Fit]:
    models, generators = zip(*(_started(make_model, data, seed) for seed in seeds), strict=True)
    module = _SideBySide(widened(models, generators), models, data, recipe)
    with lightning_trainer({}, data) as lightning, progress(range(module.steps), "Training", unit="epoch") as epochs:
        lightning.fit(module, epochs)
    return [Fit(best.model, best.history, best.index) for best in module.bests]


class _SideBySide(NodeClassifier):
    """Adam treats each weight by itself, so the sum of the losses trains each repeat as if it were alone."""

    def __init__(self, wide: nn.Module, models: Sequence[nn.Module], data: Data, recipe: Recipe) -> None:
        super().__init__(wide, data, recipe)
        self.bests = [BestEpoch(model, recipe) for model in models]
        self.running = [True] * len(models)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """One repeat's, with its rate for each weight."""
        first = self.bests[0].model
        self.optimizer = self.recipe.make_optimizer(first, node_features(self.data))
        wide = {weight: self.model.get_parameter(name) for name, weight in first.named_parameters()}
        for group in self.optimizer.param_groups:
            group["params"] = [wide[weight] for weight in group["params"]]
        return self.optimizer

    def _apart(self, logits: Tensor) -> Tensor:
        return logits.view(len(logits), len(self.bests), -1).transpose(1, 2)

    def supervised_loss(self, logits: Tensor) -> Tensor:
        self.losses = self.supervision.loss(self._apart(logits))
        return self.losses.sum()

    @torch.no_grad()
    def end_epoch(self, train_loss: float) -> None:
        self.model.eval()
        logits = self._apart(self.logits(self.supervision.val.nodes))
        epochs = zip(self.losses.tolist(), self.supervision.validations(logits), strict=True)
        for index, (loss, scores) in enumerate(epochs):
            self.running[index] = self.running[index] and not self.bests[index].note(Epoch(loss, *scores))
        self.trainer.should_stop = not any(self.running)

    def on_train_end(self) -> None:
        for best in self.bests:
            best.restore()
            for weight in best.model.parameters():
                weight.data = weight.data.clone(memory_format=torch.contiguous_format)
