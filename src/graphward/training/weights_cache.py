"""Training on one graph once, for every attack and rate that evades the same victim."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from graphward.graph.content import content_digest
from graphward.graph.factored import factors_of
from graphward.graph.features import node_features
from graphward.graph.labels import class_count, hide_test_labels
from graphward.graph.randomness import seeded
from graphward.support.cache import NO_CACHE, Arrays, Cache
from graphward.support.fingerprint import code_digest, identity, is_built_in
from graphward.training.best_epoch import Epoch
from graphward.training.factory import Fit, ModelFactory, build
from graphward.training.fitting import fit
from graphward.training.recipe import Recipe
from graphward.training.repeats import fit_seeds


def fit_repeats(
    make_model: ModelFactory,
    data: Data,
    recipe: Recipe,
    seeds: Sequence[int],
    trainer: Mapping[str, Any],
    cache: Cache,
    weights_matter: bool,
) -> tuple[list[Fit], float]:
    """One fit for each seed, and the seconds that their training took when it ran."""
    has_state = getattr(getattr(make_model, "func", make_model), "has_state_dict", True)
    storable = (
        cache.folder is not None and has_state and key_covers(make_model, recipe, trainer) and factors_of(data) is None
    )
    key = None
    if storable:
        method = identity([make_model, recipe, list(seeds), trainer, data.edge_index.device.type])
        key = (method, code_digest(fit), content_digest(hide_test_labels(data)))
    with (cache if storable else NO_CACHE).entry("models", key) as entry:
        if (stored := entry.read()) is not None:
            return [_restored(make_model, data, stored, seed) for seed in seeds], float(stored["seconds"])
        start = time.perf_counter()
        fits = fit_seeds(make_model, data, recipe, seeds, trainer, weights_matter)
        seconds = time.perf_counter() - start
        if storable:
            parts = map(_arrays, fits, seeds)
            entry.write({"seconds": seconds} | {name: values for part in parts for name, values in part.items()})
        return fits, seconds


def key_covers(make_model: ModelFactory, recipe: Recipe, trainer: Mapping[str, Any]) -> bool:
    """Outside code may learn more than a `state_dict` holds, or read what a cache key does not cover."""
    return _is_ours([make_model, recipe, *trainer.values()])


def _is_ours(value: Any) -> bool:
    """Plain values and Graphward's own code, with nothing else nested in them."""
    if isinstance(value, list | tuple):
        return all(map(_is_ours, value))
    if isinstance(value, partial):
        return _is_ours([value.func, value.args, *value.keywords.values()])
    if is_dataclass(value) and not isinstance(value, type):
        return _is_ours([type(value), *vars(value).values()])
    return isinstance(value, str | int | float | None) or (isinstance(value, type) and is_built_in(value))


def _arrays(fit: Fit, seed: int) -> Arrays:
    state = {f"{seed}.state.{name}": tensor.cpu().numpy() for name, tensor in fit.model.state_dict().items()}
    return state | {f"{seed}.history": np.array(fit.history), f"{seed}.best_epoch": np.array(fit.best_epoch)}


def _restored(make_model: ModelFactory, data: Data, stored: Arrays, seed: int) -> Fit:
    with seeded(seed):
        model = build(make_model, node_features(data).shape[1], class_count(data))
    model.load_state_dict({name: torch.from_numpy(stored[f"{seed}.state.{name}"]) for name in model.state_dict()})
    history = [Epoch(*row) for row in stored[f"{seed}.history"].tolist()]
    return Fit(model.to(data.edge_index.device).eval(), history, int(stored[f"{seed}.best_epoch"]))
