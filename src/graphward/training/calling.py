"""Calling a model however its author wrote `forward`, and finding the logits in what it returns."""

import copy
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.factored import factors_of
from graphward.graph.features import node_features
from graphward.graph.reuse import reused
from graphward.support.errors import GraphwardError

_WEIGHTS = re.compile(r"e?w|(edge_?)?weights?|edge_?wt?")
_LOGITS_AT: WeakKeyDictionary[nn.Module, int] = WeakKeyDictionary()


@dataclass(frozen=True)
class Signature:
    """What a model's `forward` takes."""

    whole_graph: bool = False  # forward(data)
    edges: bool = True
    weight: str | None = None  # the name under which it takes edge weights; "*" for the third place
    named: tuple[str, ...] = ()  # further arguments, which the graph's attributes of those names fill
    required: tuple[str, ...] = ()
    weight_is_third: bool = False


def signature_of(model: nn.Module) -> Signature:
    """Of the bound method: PyG's `Sequential` gives each instance its own."""
    if isinstance(model, torch.jit.ScriptModule):
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        given = cast(Any, model.forward).schema.arguments[1:]
        defaults = (each.default_value if each.has_default_value() else inspect.Parameter.empty for each in given)
        return _read(
            [inspect.Parameter(each.name, kind, default=value) for each, value in zip(given, defaults, strict=True)]
        )
    bound = inspect.ismethod(model.forward)
    return _signature(getattr(model.forward, "__func__", model.forward), bound)


@lru_cache(maxsize=256)
def _signature(forward: Callable[..., Any], bound: bool) -> Signature:
    return _read(list(inspect.signature(forward).parameters.values())[bound:])


def _read(every: list[inspect.Parameter]) -> Signature:
    plain = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    names, required = [each.name for each in plain], tuple(each.name for each in plain if each.default is each.empty)
    if any(each.kind is each.VAR_POSITIONAL for each in every):
        return Signature(weight="*")
    if len(required) < 2 and "edge_index" not in names:
        return Signature(whole_graph=names[:1] not in (["x"], ["features"], ["input"]), edges=False)
    later = names[2:]
    weight = next((name for name in later if _WEIGHTS.fullmatch(name)), None)
    # Many write `edge_attr` for the weights that they hand to GCNConv.
    weight = weight or ("edge_attr" if "edge_attr" in later else None)
    return Signature(weight=weight, named=tuple(later), required=required[2:], weight_is_third=later[:1] == [weight])


def arguments(model: nn.Module, data: Data) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Those of `forward` on this graph. Weights are left out where there are none, or the model takes none."""
    signature, x, weight = signature_of(model), _features(model, data), data.get("edge_weight")
    if signature.whole_graph:
        graph = copy.copy(data)  # a model may set attributes on it
        graph.x = data.get("x") if getattr(model, "takes_any_graph", False) else x
        return (graph,), {}
    if not signature.edges:
        return (x,), {}
    if getattr(model, "takes_factors", False) and (factors := factors_of(data)) is not None:
        return (x, factors), {}
    named = {name: data[name] for name in signature.named if name in data and name != "edge_weight"}
    if weight is None and signature.weight in signature.required:
        weight = torch.ones_like(data.edge_index[0])
    if weight is not None and signature.weight is not None and signature.weight not in named:
        weight = weight.to(x.dtype if x.is_floating_point() else torch.float)
        if signature.weight == "*" or signature.weight_is_third:
            return (x, data.edge_index, weight), named
        named[signature.weight] = weight
    for name in set(signature.required) - named.keys():
        raise GraphwardError(
            f"The forward of {type(model).__name__} needs {name}, and the graph has no such attribute."
        )
    return (x, data.edge_index), named


def _features(model: nn.Module, data: Data) -> Tensor:
    """In the precision of the model's weights. Whole numbers stay so for a model that looks them up."""
    x = data.get("x")
    if x is None or x.dtype == torch.float:
        return node_features(data)
    if not x.is_floating_point() and any(isinstance(layer, nn.Embedding) for layer in model.modules()):
        return x
    return _cast(x, next((weight.dtype for weight in model.parameters()), torch.float))


@reused
def _cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype)


def forward(model: nn.Module, data: Data) -> Tensor:
    """Nodes x classes, in whichever mode the model is."""
    positional, named = arguments(model, data)
    return logits_in(model(*positional, **named), model, data)


def logits_in(output: Any, model: nn.Module, data: Data) -> Tensor:
    """A single number for each node stands for two classes: it is a logit, or a probability if all are in [0, 1]."""
    if not isinstance(output, Tensor):
        output = _node_tensors(output, model, data)[_place_of_logits(model, data)]
    if output.dim() not in (1, 2) or len(output) != data.num_nodes or not output.is_floating_point():
        raise GraphwardError(
            f"{type(model).__name__} must return logits for each of {data.num_nodes:,} nodes, "
            f"not {output.dtype} of shape {list(output.shape)}."
        )
    if output.numel() > len(output):
        return output
    is_probability = bool(((output >= 0) & (output <= 1)).all())
    return nn.functional.pad((output.logit(eps=1e-7) if is_probability else output).view(-1, 1), (1, 0))


def _node_tensors(output: Any, model: nn.Module, data: Data) -> list[Tensor]:
    if isinstance(output, Mapping) and "logits" in output:
        output = [output["logits"]]
    parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, list | tuple) else ()
    found = [part for part in parts if isinstance(part, Tensor) and part.is_floating_point() and part.dim() in (1, 2)]
    if not (found := [part for part in found if len(part) == data.num_nodes]):
        raise GraphwardError(f"{type(model).__name__} returns a {type(output).__name__} without logits for each node.")
    return [part for part in found if part.numel() > len(part)] or found  # and not a confidence beside them


def _place_of_logits(model: nn.Module, data: Data) -> int:
    """Beside embeddings, the logits are the output that no other is computed from; of several such, the narrowest."""
    if model not in _LOGITS_AT:
        probe = copy.copy(data)
        probe.x = _features(model, data).detach()
        probe.x.requires_grad_(probe.x.is_floating_point())
        with torch.enable_grad():
            positional, named = arguments(model, probe)
            parts = _node_tensors(model(*positional, **named), model, data)
            feeds = [any(_depends(other, part) for other in parts if other is not part) for part in parts]
        _LOGITS_AT[model] = min(range(len(parts)), key=lambda place: (feeds[place], parts[place].numel()))
    return _LOGITS_AT[model]


def _depends(later: Tensor, earlier: Tensor) -> bool:
    if not (later.requires_grad and earlier.requires_grad):
        return False
    return torch.autograd.grad(later.sum(), earlier, retain_graph=True, allow_unused=True)[0] is not None
