"""Running a model on a graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.factored import factors_of
from graphward.graph.features import node_features
from graphward.training.edge_weights import require_weights_read


def model_inputs(data: Data) -> tuple[Tensor, ...]:
    """The weights are left out where there are none, so that a model need not accept them."""
    weight = data.get("edge_weight")
    return (node_features(data), data.edge_index, *(() if weight is None else (weight.float(),)))


def inputs_for(model: nn.Module, data: Data) -> tuple[Any, ...]:
    """`model_inputs` for one model: a low-rank graph's factors if it takes them, and no weights that it would drop."""
    if getattr(model, "takes_factors", False) and (factors := factors_of(data)) is not None:
        return node_features(data), factors
    inputs = model_inputs(data)
    if data.get("edge_weight") is not None and not getattr(model, "reads_edge_weights", False):
        with evaluating(model):
            require_weights_read(model, *inputs)
    return inputs


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(was_training)


def predict(model: nn.Module, data: Data) -> Tensor:
    """The logits of every node, in evaluation mode and without a gradient."""
    with evaluating(model), torch.no_grad():
        return model(*inputs_for(model, data))


def accuracy(logits: Tensor, y: Tensor, nodes: Tensor) -> float:
    return float((logits[nodes].argmax(1) == y[nodes]).double().mean())
