"""A PyG `Data` saved by `torch.save`, loaded without running code from the file."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from graphward.datasets.canonical import MASKS, RawGraph
from graphward.datasets.content import FileContent, from_arrays
from graphward.datasets.options import FileOptions
from graphward.graph.edges import edge_attributes
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.torch_files import load_safely

log = logging.getLogger("graphward")


def read_pyg(path: Path, options: FileOptions) -> FileContent:
    options.refuse_all_but(["drop_unknown", "missing_labels", "split_column"], path)
    with reading(path, "a PyG Data saved by torch.save"):
        data = _load(path)
        edges = data.get("edge_index")
        if not isinstance(edges, Tensor) or edges.dim() != 2 or len(edges) != 2 or edges.is_floating_point():
            raise GraphwardError(f"{path}: edge_index must be an integer tensor of two rows.")
        features, labels = (None if data.get(key) is None else _array(data[key]) for key in ("x", "y"))
        if "num_nodes" not in data and features is None:
            data.num_nodes = int(edges.max()) + 1 if labels is None else len(labels)
        masks = _masks(path, data, options.split_column)
        graph = RawGraph(int(data.num_nodes), _array(edges.long()), features, labels, masks)
        return from_arrays(path, graph, _edge_values(data), options)


def _load(path: Path) -> Data:
    # Leaving safe_globals withdraws its classes, so those that were allowed before must not be among them.
    allowed = {Data, DataEdgeAttr, DataTensorAttr, GlobalStorage} - set(torch.serialization.get_safe_globals())
    with torch.serialization.safe_globals(list(allowed)), torch.sparse.check_sparse_tensor_invariants():
        loaded = load_safely(path, "Save a plain torch_geometric.data.Data whose values are tensors.")
    if isinstance(loaded, dict):
        loaded = Data.from_dict(loaded)
    if not isinstance(loaded, Data):
        raise GraphwardError(f"{path} holds a {type(loaded).__name__}, not one Data. Use torch.save(dataset[0], path).")
    return loaded


def _array(values: Any) -> Any:
    if not isinstance(values, Tensor):
        return np.asarray(values)
    values = values.detach().float() if values.dtype in (torch.bfloat16, torch.float16) else values.detach()
    if values.layout == torch.strided:
        return values.as_subclass(Tensor).numpy()
    entries = values.to_sparse_coo().coalesce()
    return sp.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=entries.shape)


def _masks(path: Path, data: Data, column: int | None) -> list[np.ndarray] | None:
    if all(data.get(key) is None for key in MASKS):
        return None
    masks = []
    for key in MASKS:
        mask = np.zeros(data.num_nodes, bool) if data.get(key) is None else _array(data[key])
        if mask.ndim not in (1, 2) or len(mask) != data.num_nodes or not np.isin(mask, (0, 1)).all():
            raise GraphwardError(f"{path}: {key} must hold true or false for each of {data.num_nodes:,} nodes.")
        masks.append(mask.reshape(len(mask), -1).astype(bool))
    count = max(mask.shape[1] for mask in masks)
    if column is None and count > 1:
        log.warning("%s holds %d splits, and none is used. dataset.split_column=0 takes the first.", path, count)
        return None
    if (column or 0) >= count:
        raise GraphwardError(f"dataset.split_column must be below {count}, the number of splits in {path}.")
    # A single column, such as the test nodes of WikiCS, belongs to every split.
    return [mask[:, column if mask.shape[1] > 1 else 0] for mask in masks]


def _edge_values(data: Data) -> dict[str, np.ndarray]:
    """One column for each number that the file holds per edge."""
    columns = {}
    for key in edge_attributes(data):
        values = _array(data[key]).reshape(data.num_edges, -1)
        for index, column in enumerate(values.T):
            columns[key if values.shape[1] == 1 else f"{key}_{index}"] = column
    return columns
