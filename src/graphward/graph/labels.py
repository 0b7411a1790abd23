"""Splits and labels: their usual form, and who may see which."""

import copy

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask

from graphward.graph.reuse import reused
from graphward.support.errors import GraphwardError, check_type

UNKNOWN = -1
MASKS = ("train_mask", "val_mask", "test_mask")
NODE_SETS = ("test", "train", "unlabelled", "all")


def has_split(data: Data) -> bool:
    return all(data.get(key) is not None for key in ("y", "train_mask", "val_mask"))


def require_split(data: Data, who: str, way_out: str = "") -> None:
    masks = (data.train_mask, data.val_mask) if has_split(data) else ()
    if not masks or not all(mask.dim() == 1 and mask.dtype == torch.bool and mask.any() for mask in masks):
        raise GraphwardError(
            f"{who} needs labelled training and validation nodes (y, and one boolean column each in train_mask and "
            f"val_mask). {way_out}".strip()
        )


def hide_test_labels(data: Data) -> Data:
    """A shallow copy in which only training and validation nodes keep their labels."""
    hidden = with_usual_types(data)
    if has_split(data) and data.train_mask.dim() == 1:
        known = (data.train_mask | data.val_mask).bool()
        hidden.y = torch.where(known, data.y.long().view(len(known)), UNKNOWN)
    elif data.get("y") is not None:
        hidden.y = torch.full_like(data.y, UNKNOWN, dtype=torch.long)
    return hidden


def without_labels(data: Data) -> Data:
    """A shallow copy that holds the graph alone."""
    bare = with_usual_types(data)
    bare.num_nodes = data.num_nodes
    del bare["y"], bare["train_mask"], bare["val_mask"], bare["test_mask"]
    return bare


def held_out(data: Data) -> Tensor:
    """The test mask. Without one, every node that is not marked for training or validation."""
    if data.get("test_mask") is not None:
        return data.test_mask
    everyone = torch.ones(data.num_nodes, dtype=torch.bool, device=data.edge_index.device)
    return ~(data.train_mask | data.val_mask) if has_split(data) else everyone


def node_set(data: Data, name: str, key: str) -> Tensor:
    """The mask of one of `NODE_SETS`, which the setting `key` names."""
    if name in ("train", "unlabelled"):
        require_split(data, f"{key}={name}")
        return data.train_mask if name == "train" else ~data.train_mask
    return held_out(data) if name == "test" else torch.ones_like(held_out(data))


def with_labelled_test_nodes(data: Data) -> Data:
    """A shallow copy whose test mask leaves out the nodes that could not be scored."""
    narrowed = copy.copy(data)
    if data.get("y") is not None:
        narrowed.test_mask = held_out(data) & (data.y != UNKNOWN)
    return narrowed


def with_usual_types(data: Data) -> Data:
    """A shallow copy with 64-bit node numbers, and a column where `x` is a single row of numbers."""
    usual = copy.copy(data)
    if data.get("edge_index") is not None:
        usual.edge_index = data.edge_index.long()
    if data.get("x") is not None and data.x.dim() == 1:
        usual.x = _as_column(data.x)
    return usual


@reused
def _as_column(x: Tensor) -> Tensor:
    return x[:, None]


def in_standard_form(data: Data) -> Data:
    """A shallow copy with one whole number for each label, negative if unknown, and boolean masks."""
    check_type("data", data, Data, "a PyG Data, such as graphward.load gives")
    standard, nodes = with_usual_types(data), data.num_nodes
    if (y := data.get("y")) is not None:
        y = y.nan_to_num(UNKNOWN)
        if y.shape not in ((nodes,), (nodes, 1)) or (y != y.long()).any():
            raise GraphwardError(f"y must hold one class number for each of the {nodes:,} nodes.")
        standard.y = y.flatten().long().clamp(min=UNKNOWN)
    for key in MASKS:
        if (mask := data.get(key)) is None:
            continue
        if mask.dim() != 1:
            raise GraphwardError(f"{key} holds several splits. Choose one, as in data.{key} = data.{key}[:, 0].")
        standard[key] = as_mask(key, mask, nodes)
    return standard


def as_mask(key: str, nodes: Tensor, num_nodes: int) -> Tensor:
    """A boolean mask, from one of any type or from node numbers."""
    if len(nodes) == num_nodes and bool(((nodes == 0) | (nodes == 1)).all()):
        return nodes.bool()
    if nodes.dtype == torch.bool or not ((nodes >= 0) & (nodes < num_nodes)).all():
        raise GraphwardError(f"{key} must be a mask of all {num_nodes:,} nodes, or node numbers below that.")
    return index_to_mask(nodes.long(), num_nodes)


def class_count(data: Data) -> int:
    """Counted on training and validation nodes, so that test labels cannot shape a model."""
    return int(hide_test_labels(data).y.max()) + 1
