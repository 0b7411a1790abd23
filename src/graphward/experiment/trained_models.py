"""Training on the clean graph once, for every attack and rate that evades the same victim."""

import time

import numpy as np
import torch
from torch_geometric.data import Data

from graphward.experiment.architecture import Architecture
from graphward.experiment.record import Stopwatch
from graphward.graph.factored import factors_of
from graphward.models.deeprobust import DeepRobustModel
from graphward.support.cache import NO_CACHE, Arrays, Cache
from graphward.training.fitting import Fit
from graphward.training.module import Epoch

_READ_IN_TRAINING = ("x", "edge_index", "edge_weight", "y", "train_mask", "val_mask")


def train_once(architecture: Architecture, data: Data, cache: Cache, clock: Stopwatch) -> list[Fit]:
    """The clock is charged what the training took when it ran, so that times stay comparable between records."""
    key = (architecture.identity, data.num_nodes, [data.get(name) for name in _READ_IN_TRAINING])
    storable = _state_is_all(architecture) and factors_of(data) is None
    with (cache if storable else NO_CACHE).entry("models", key) as entry:
        if (stored := entry.read()) is not None:
            clock.add("train", float(stored["seconds"]))
            return [_restored(architecture, data, stored, seed) for seed in architecture.seeds]
        start = time.perf_counter()
        with clock("train"):
            fits = architecture.train(data)
        if storable:
            parts = (_arrays(fit, seed) for fit, seed in zip(fits, architecture.seeds, strict=True))
            arrays = {name: values for part in parts for name, values in part.items()}
            entry.write({"seconds": time.perf_counter() - start, **arrays})
        return fits


def _state_is_all(architecture: Architecture) -> bool:
    """An outside model may learn more than its `state_dict` holds, and a callback may have work of its own."""
    kind = architecture.make_model.func
    ours = isinstance(kind, type) and kind.__module__.startswith("graphward.") and not issubclass(kind, DeepRobustModel)
    return ours and all(isinstance(value, str | int | float | None) for value in architecture.trainer.values())


def _arrays(fit: Fit, seed: int) -> Arrays:
    state = {f"{seed}.state.{name}": tensor.cpu().numpy() for name, tensor in fit.model.state_dict().items()}
    return state | {f"{seed}.history": np.array(fit.history), f"{seed}.best_epoch": np.array(fit.best_epoch)}


def _restored(architecture: Architecture, data: Data, stored: Arrays, seed: int) -> Fit:
    model = architecture.untrained(data)
    model.load_state_dict({name: torch.from_numpy(stored[f"{seed}.state.{name}"]) for name in model.state_dict()})
    history = [Epoch(*row) for row in stored[f"{seed}.history"].tolist()]
    return Fit(model.to(data.edge_index.device).eval(), history, int(stored[f"{seed}.best_epoch"]))
