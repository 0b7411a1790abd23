"""From a graph as its source holds it to the one form that every other layer expects."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.edges import both_directions, undirected_pairs
from graphward.graph.labels import MASKS, UNKNOWN
from graphward.support.errors import GraphwardError, check_flag
from graphward.support.memory import require_memory

log = logging.getLogger("graphward")

# Sparse features with more cells than this (4 GB when dense) stay sparse.
MAX_DENSE_CELLS = 1_000_000_000
_BYTES_PER_EDGE = 120
_BYTES_PER_NODE = 50


@dataclass
class RawGraph:
    """Edges may be one-way, repeated or loops. Masks are in the order of `MASKS`."""

    num_nodes: int
    edges: np.ndarray
    features: Any = None
    labels: np.ndarray | None = None
    masks: list[np.ndarray] | None = None


def require_room(nodes: int, edges: int, dense_cells: int = 0) -> None:
    require_memory(
        _BYTES_PER_NODE * nodes + _BYTES_PER_EDGE * edges + 4 * dense_cells,
        f"A graph of {nodes:,} nodes and {edges:,} edges"
        + (f" with {dense_cells:,} feature values" * bool(dense_cells)),
        "Use a smaller graph or a larger machine.",
    )


def canonical(raw: RawGraph, name: str, largest_component: bool) -> tuple[Data, Tensor]:
    """The graph as `Data`, and the source's number for each of its nodes. Nodes keep their order."""
    require_room(raw.num_nodes, raw.edges.shape[1])
    pairs = undirected_pairs(torch.from_numpy(raw.edges), raw.num_nodes)
    nodes = torch.arange(raw.num_nodes)
    if check_flag("dataset.largest_component", largest_component):
        nodes = _largest_component(pairs, raw.num_nodes)
        pairs = renumber(pairs, nodes, raw.num_nodes)
        pairs = pairs[:, pairs[0] >= 0]
    rows = slice(None) if len(nodes) == raw.num_nodes else nodes.numpy()

    data = Data(edge_index=both_directions(pairs, len(nodes)), num_nodes=len(nodes), name=name)
    if raw.features is not None:
        data.x = _feature_tensor(raw.features[rows])
    if raw.labels is not None and (raw.labels[rows] != UNKNOWN).any():
        data.y = torch.from_numpy(raw.labels[rows].astype(np.int64))
        if raw.masks is not None:
            set_masks(data, [torch.from_numpy(mask[rows].astype(bool)) for mask in raw.masks], "The graph's split")
    return data, nodes


def renumber(edges: Tensor, nodes: Tensor, num_nodes: int) -> Tensor:
    """`edges` in terms of positions in `nodes`, with -1 for a node that is not among them."""
    position = torch.full((num_nodes,), -1)
    position[nodes] = torch.arange(len(nodes))
    return position[edges]


def set_masks(data: Data, masks: list[Tensor], source: str) -> None:
    """Give `data` these training, validation and test nodes, less the unlabelled ones."""
    shared = (torch.stack(masks).sum(0) > 1).nonzero().flatten()
    if len(shared):
        raise GraphwardError(
            f"{source} puts {len(shared):,} node(s) in more than one of training, validation and test; "
            f"the first is node {int(shared[0])}."
        )
    for key, mask in zip(MASKS, masks, strict=True):
        data[key] = mask & (data.y != UNKNOWN)


def one_split(path: Path, given: list[np.ndarray], num_nodes: int, column: int | None) -> list[np.ndarray] | None:
    """Of masks that have a row for each node and a column for each split."""
    for key, mask in zip(MASKS, given, strict=True):
        if mask.ndim not in (1, 2) or len(mask) != num_nodes or not np.isin(mask, (0, 1)).all():
            raise GraphwardError(f"{path}: {key} must hold true or false for each of {num_nodes:,} nodes.")
    masks = [mask.reshape(len(mask), -1).astype(bool) for mask in given]
    count = max(mask.shape[1] for mask in masks)
    if column is None and count > 1:
        log.warning("%s holds %d splits, and none is used. dataset.split_column=0 takes the first.", path, count)
        return None
    if (column or 0) >= count:
        raise GraphwardError(f"dataset.split_column must be below {count}, the number of splits in {path}.")
    # A single column, such as the test nodes of WikiCS, belongs to every split.
    return [mask[:, column if mask.shape[1] > 1 else 0] for mask in masks]


def _largest_component(pairs: Tensor, num_nodes: int) -> Tensor:
    adjacency = sp.csr_array((np.ones(pairs.shape[1], bool), tuple(pairs.numpy())), shape=(num_nodes, num_nodes))
    _, component = connected_components(adjacency, directed=False)
    return torch.from_numpy(np.flatnonzero(component == np.bincount(component).argmax()))


def _feature_tensor(features: Any) -> Tensor:
    if not sp.issparse(features):
        return torch.from_numpy(np.ascontiguousarray(features, dtype=np.float32))
    features = features.astype(np.float32, copy=False)
    if features.shape[0] * features.shape[1] <= MAX_DENSE_CELLS:
        return torch.from_numpy(features.toarray())
    entries = features.tocoo()
    indices = torch.from_numpy(np.stack(entries.coords)).long()
    return torch.sparse_coo_tensor(indices, entries.data, entries.shape, check_invariants=True).coalesce()
