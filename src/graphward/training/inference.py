"""Running a trained model on a graph, and leaving the model as it was."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing

from graphward.graph.edges import keep_edges
from graphward.support.errors import GraphwardError
from graphward.training.batches import all_logits
from graphward.training.calling import forward

_READ_WEIGHTS: WeakSet[nn.Module] = WeakSet()


def predict(model: nn.Module, data: Data) -> Tensor:
    """The logits of every node, computed in evaluation mode and without a gradient.

    Args:
        model: A trained module.
        data: The graph. If it does not fit in memory at once, the nodes are taken in batches.

    Example:
        >>> from graphward.training import predict
        >>> predict(classifier.models[0], data).shape
        torch.Size([200, 3])
    """
    require_weights_read(model, data)
    with evaluating(model), torch.no_grad():
        return all_logits(model, data)


def accuracy(logits: Tensor, y: Tensor, nodes: Tensor) -> float:
    """The share of `nodes` whose largest logit is that of their label.

    Args:
        logits: A row for each node of the graph.
        y: The label of each node.
        nodes: A mask or a list of the nodes that count.

    Example:
        >>> from torch.nn.functional import one_hot
        >>> from graphward.training import accuracy
        >>> accuracy(one_hot(data.y), data.y, data.test_mask)
        1.0
    """
    return float((logits[nodes].argmax(1) == y[nodes]).double().mean())


def evaluating(model: nn.Module) -> AbstractContextManager[None]:
    """Evaluation mode without PyG's caches, and then every layer as it was."""
    return _changed([(layer, {"training": False} | _uncached(layer)) for layer in model.modules()])


@contextmanager
def bypassing_caches() -> Iterator[None]:
    """For whichever PyG layers run inside the block, as when a function hides the model that it calls."""

    def bypass(layer: nn.Module, _: Any) -> None:
        stack.enter_context(_changed([(layer, _uncached(layer))]))

    with ExitStack() as stack, register_module_forward_pre_hook(bypass):
        yield


@contextmanager
def _changed(changes: list[tuple[nn.Module, dict[str, Any]]]) -> Iterator[None]:
    before = [{key: getattr(layer, key) for key in change} for layer, change in changes]
    for layer, change in changes:
        _assign(layer, change)
    try:
        yield
    finally:
        for (layer, _), values in zip(changes, before, strict=True):
            _assign(layer, values)


def _assign(layer: nn.Module, values: dict[str, Any]) -> None:
    for key, value in values.items():
        setattr(layer, key, value)


def switch_off_caches(model: nn.Module) -> None:
    for layer in model.modules():
        _assign(layer, _uncached(layer))


def _uncached(layer: nn.Module) -> dict[str, Any]:
    """A PyG layer with `cached=True` answers with the first graph that it saw, whichever graph it is given."""
    if not (isinstance(layer, MessagePassing) and vars(layer).get("cached")):
        return {}
    return {"cached": False} | {key: None for key in vars(layer) if key.startswith("_cached")}


def detached_copy(model: nn.Module) -> nn.Module:
    """A model may keep its last activations, which cannot be copied while they belong to an autograd graph."""
    kept = (value for layer in model.modules() for value in vars(layer).values() if isinstance(value, Tensor))
    with torch.no_grad():  # else TorchScript's copies of its weights would depend on the originals
        return copy.deepcopy(model, {id(value): value.detach() for value in kept if not value.is_leaf})


def frozen_copy(model: nn.Module) -> nn.Module:
    """In evaluation mode, without gradients in its weights or caches."""
    frozen = detached_copy(model)
    switch_off_caches(frozen)
    for weight in frozen.parameters():  # TorchScript modules lack the method that does this
        weight.requires_grad = False
    return frozen.eval()


def require_weights_read(model: nn.Module, data: Data) -> None:
    if data.get("edge_weight") is not None and ignores_weights(model, data):
        raise GraphwardError(
            f"The model {type(model).__name__} ignores edge weights, and this graph has them (svd, gdc and garnet add "
            "them). Choose a model whose forward(x, edge_index, edge_weight) uses them, such as model=gcn."
        )


def ignores_weights(model: nn.Module, data: Data) -> bool:
    """Try the model on other weights: several of PyG's accept weights and drop them."""
    weight = data.edge_weight.detach()
    if model in _READ_WEIGHTS or getattr(model, "reads_edge_weights", False) or bool((weight == 1).all()):
        return False
    reweighted = copy.copy(data)
    reweighted.edge_weight = (
        weight * torch.rand(len(weight), generator=torch.Generator().manual_seed(0)).to(weight) ** 4
    )
    with evaluating(model), torch.no_grad():
        logits = forward(model, data)
        # A model that reads no edge at all, such as an MLP, is right on any graph.
        ignores = torch.allclose(logits, forward(model, reweighted)) and not torch.allclose(
            logits, forward(model, keep_edges(data, torch.zeros_like(weight, dtype=torch.bool)))
        )
    if not ignores:
        _READ_WEIGHTS.add(model)
    return ignores
