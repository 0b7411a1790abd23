"""Running a model on a graph."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.features import node_features


def model_inputs(data: Data) -> tuple[Tensor, ...]:
    """The weights are left out where there are none, so that a model need not accept them."""
    weight = data.get("edge_weight")
    return (node_features(data), data.edge_index, *(() if weight is None else (weight.float(),)))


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
        return model(*model_inputs(data))


def accuracy(logits: Tensor, y: Tensor, nodes: Tensor) -> float:
    return float((logits[nodes].argmax(1) == y[nodes]).double().mean())
