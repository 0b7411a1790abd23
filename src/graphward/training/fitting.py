"""Fitting a model with Lightning."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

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
from graphward.training.distributed import fit_distributed
from graphward.training.factory import Fit, ModelFactory, build
from graphward.training.inference import require_weights_read, switch_off_caches
from graphward.training.module import NodeClassifier
from graphward.training.own_hooks import fit_by_own_hooks, has_own_hooks
from graphward.training.prognn import GraphLearner
from graphward.training.recipe import Recipe
from graphward.training.sampled import SampledClassifier
from graphward.training.self_training import SelfTrainer
from graphward.training.trainer import lightning_trainer, process_count

# Models that gradient descent on a loss does not train alone.
_STRATEGIES: dict[type, type[NodeClassifier]] = {ProGNN: GraphLearner, DeepRobustModel: SelfTrainer}


def fit(
    make_model: ModelFactory,
    data: Data,
    recipe: Recipe | None = None,
    *,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
    weights_matter: bool = True,
) -> Fit:
    """Build a model, and train it on a graph with Lightning.

    The result's `model` has the weights of the best validation epoch. It is in evaluation mode, on the graph's device.

    Args:
        make_model: A model's class, or a function that is called with `in_channels` and `out_channels`.
        data: A graph with labels, `train_mask` and `val_mask`. Its test labels are never read.
        recipe: How to train. By default, 200 epochs of Adam.
        seed: The seed of the initial weights and of dropout.
        trainer: Arguments of Lightning's `Trainer`, such as `{"devices": 2}`.
        weights_matter: Whether to refuse a model that ignores the edge weights of a weighted graph.

    Example:
        >>> from graphward.models import GCN
        >>> from graphward.training import Recipe, fit
        >>> len(fit(GCN, data, Recipe(epochs=5)).history)
        5
    """
    require_split(data, "Training")
    recipe, data = recipe or Recipe(), hide_test_labels(data)
    with seeded(seed), fixed_inputs():
        model = build(make_model, node_features(data).shape[1], class_count(data))
        if hasattr(model, "check"):
            model.check(data)  # type: ignore[operator]
        is_distributed = process_count(trainer or {}, data) > 1
        is_sampled = _is_sampled(model, data, recipe, is_distributed)
        if isinstance(model, Distilled):
            return teach(model, data, recipe, partial(fit, trainer=trainer, weights_matter=weights_matter))
        switch_off_caches(model)
        if weights_matter:
            require_weights_read(model.to(data.edge_index.device), data)
        if recipe.adversary is not None:
            require_plain_training(model, "Adversarial training")
        if is_distributed:
            best = fit_distributed(SampledClassifier(model, data, recipe), trainer or {})
        elif has_own_hooks(model):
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


def _is_sampled(model: nn.Module, data: Data, recipe: Recipe, is_distributed: bool) -> bool:
    if not is_distributed and (recipe.batch_size in ("auto", None) or isinstance(model, Distilled)):
        is_plain = recipe.adversary is None and _strategy(model) is NodeClassifier
        return recipe.batch_size == "auto" and is_plain and needs_batches(model, data, training=True)
    reason = "Training on several devices" if is_distributed else "model.training.batch_size"
    require_plain_training(model, reason)
    if recipe.adversary is not None:
        raise GraphwardError(f"{reason} splits the graph into batches, and adversarial training takes it whole.")
    if recipe.batch_size is None:
        raise GraphwardError(f"{reason} needs batches. Leave model.training.batch_size out, or set trainer.devices=1.")
    return True


def _strategy(model: nn.Module) -> type[NodeClassifier]:
    return next((module for kind, module in _STRATEGIES.items() if isinstance(model, kind)), NodeClassifier)
