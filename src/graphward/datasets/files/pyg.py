"""A PyG `Data` saved by `torch.save`, loaded without running code from the file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.datasets.canonical import RawGraph, one_split
from graphward.datasets.files.content import FileContent, from_arrays
from graphward.datasets.files.options import LABEL_SETTINGS, FileOptions
from graphward.graph.edges import edge_attributes
from graphward.graph.labels import MASKS
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.torch_files import load_safely


def read_pyg(path: Path, options: FileOptions) -> FileContent:
    """Its features were prepared for a model, and are rescaled only on request."""
    options.refuse_all_but([*LABEL_SETTINGS, "split_column"], path)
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
        return from_arrays(path, graph, _edge_values(data), replace(options, scale=bool(options.scale)))


def _load(path: Path) -> Data:
    loaded = load_safely(path, "Save its tensors alone, with torch.save(data.to_dict(), path).")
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
    masks = [np.zeros(data.num_nodes, bool) if data.get(key) is None else _array(data[key]) for key in MASKS]
    return one_split(path, masks, data.num_nodes, column)


def _edge_values(data: Data) -> dict[str, np.ndarray]:
    """One column for each number that the file holds per edge."""
    columns = {}
    for key in edge_attributes(data):
        values = _array(data[key]).reshape(data.num_edges, -1)
        for index, column in enumerate(values.T):
            columns[key if values.shape[1] == 1 else f"{key}_{index}"] = column
    return columns
