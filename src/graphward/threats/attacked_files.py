"""Attacked graphs as other tools save them."""

from pathlib import Path

import numpy as np
import torch
from scipy.sparse import load_npz
from torch import Tensor

from graphward.graph.edges import require_in_range
from graphward.support.array_files import load_arrays
from graphward.support.errors import GraphwardError


def attacked_edges(path: Path, num_nodes: int) -> Tensor:
    """The `edge_index` of a whole graph that is saved as one, or as a dense or sparse adjacency."""
    saved = load_arrays(path)
    if isinstance(saved, dict) and "format" in saved:
        matrix = load_npz(path)
        shape, edges = matrix.shape, torch.from_numpy(np.stack(matrix.nonzero()))
    else:
        if isinstance(saved, dict):
            saved = next((saved[key] for key in ("edge_index", "adj") if key in saved), None)
        if not isinstance(saved, Tensor | np.ndarray) or saved.ndim != 2:
            raise GraphwardError(f"{path} must hold an edge_index or an adjacency matrix.")
        saved = torch.as_tensor(saved).detach()
        if saved.layout == torch.strided and 2 in saved.shape and saved.shape != (num_nodes, num_nodes):
            edges = saved if len(saved) == 2 else saved.T
            if (edges != edges.long()).any():
                raise GraphwardError(f"{path} must hold whole node numbers.")
            require_in_range(edges, num_nodes)
            return edges.long()
        entries = saved.to_sparse_coo().coalesce()
        shape, edges = entries.shape, entries.indices()[:, entries.values() != 0]
    if tuple(shape) != (num_nodes, num_nodes):
        raise GraphwardError(
            f"{path} is {shape[0]:,} x {shape[1]:,} and the graph has {num_nodes:,} nodes. "
            "Check the dataset and dataset.largest_component."
        )
    return edges
