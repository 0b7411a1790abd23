"""Refusing a model that would silently treat a weighted graph as unweighted."""

import inspect
from weakref import WeakSet

import torch
from torch import Tensor, nn

from graphward.support.errors import GraphwardError

_CLEARED: WeakSet[nn.Module] = WeakSet()


def require_weights_read(model: nn.Module, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> None:
    """Try the model, in evaluation mode, on other weights: several of PyG's accept weights and drop them."""
    if model in _CLEARED:
        return
    if not _accepts_weights(model) or _ignores_weights(model, x, edge_index, edge_weight.detach()):
        raise GraphwardError(
            f"The model {type(model).__name__} ignores edge weights, and this graph has them (svd, gdc and garnet add "
            "them). Choose a model whose forward(x, edge_index, edge_weight) uses them, such as model=gcn."
        )
    _CLEARED.add(model)


def _accepts_weights(model: nn.Module) -> bool:
    try:
        inspect.signature(model.forward).bind("x", "edge_index", "edge_weight")
    except TypeError:
        return False
    return True


@torch.no_grad()
def _ignores_weights(model: nn.Module, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> bool:
    if bool((edge_weight == 1).all()):
        return False
    factors = torch.rand(len(edge_weight), generator=torch.Generator().manual_seed(0)).pow(4).to(edge_weight)
    logits = model(x, edge_index, edge_weight)
    if not torch.allclose(logits, model(x, edge_index, edge_weight * factors)):
        return False
    # A model that reads no edge at all, such as an MLP, is right on any graph.
    return not torch.allclose(logits, model(x, edge_index[:, :0], edge_weight[:0]))
