"""The .npz layouts of Nettack and gnn-benchmark, which hold matrices as their CSR parts, and of Yandex's graphs."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphward.datasets.canonical import RawGraph, one_split
from graphward.graph.labels import MASKS
from graphward.support.errors import GraphwardError
from graphward.support.files import reading

_PARTS = ("data", "indices", "indptr", "shape")


def read_npz(path: Path, split_column: int | None = None) -> tuple[RawGraph, np.ndarray]:
    """The graph and the weight of each edge. Pickled members are never read."""
    with reading(path, "a graph in NumPy's .npz format"), path.open("rb") as file, np.load(file) as archive:
        if "edges" in archive and "adj_data" not in archive:
            graph = _from_edge_array(archive, path, split_column)
            return graph, np.ones(graph.edges.shape[1])
        if split_column is not None:
            raise GraphwardError(f"dataset.split_column does not apply to {path}, which holds no split.")
        # Without a prefix, the parts are those of scipy.sparse.save_npz.
        adjacency = sp.load_npz(path) if "format" in archive else _matrix(archive, "adj", path)
        has_sparse_features = any(f"attr_{part}" in archive for part in _PARTS)
        features = _matrix(archive, "attr", path) if has_sparse_features else archive.get("attr_matrix")
        return from_adjacency(path, adjacency, features, archive.get("labels"))


def from_adjacency(path: Path, adjacency: Any, features: Any, labels: Any) -> tuple[RawGraph, np.ndarray]:
    if adjacency.shape[0] != adjacency.shape[1]:
        raise GraphwardError(f"{path}: the adjacency matrix must be square, not {adjacency.shape}.")
    entries = sp.coo_array(adjacency)
    entries.eliminate_zeros()
    return RawGraph(adjacency.shape[0], np.stack(entries.coords).astype(np.int64), features, labels), entries.data


def _from_edge_array(archive: Any, path: Path, split_column: int | None) -> RawGraph:
    edges, features, labels = archive["edges"], archive.get("node_features"), archive.get("node_labels")
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise GraphwardError(
            f"{path}: edges must be integers in two columns, not {edges.dtype} of shape {edges.shape}."
        )
    known = {"edges", "node_features", "node_labels", *(f"{key}s" for key in MASKS)}
    if features is None and (others := set(archive) - known):
        raise GraphwardError(f"{path} holds {', '.join(sorted(others))}. Name them node_features and node_labels.")
    nodes = next((len(each) for each in (features, labels) if each is not None), int(edges.max(initial=0)) + 1)
    masks = [archive[f"{key}s"].T for key in MASKS] if "train_masks" in archive else None
    return RawGraph(
        nodes, edges.T.astype(np.int64), features, labels, masks and one_split(path, masks, nodes, split_column)
    )


def _matrix(archive: Any, prefix: str, path: Path) -> sp.csr_array:
    names = [f"{prefix}_{part}" for part in _PARTS]
    if missing := [name for name in names if name not in archive]:
        raise GraphwardError(f"{path} lacks {', '.join(missing)}. It holds {', '.join(archive) or 'nothing'}.")
    *parts, shape = (archive[name] for name in names)
    matrix = sp.csr_array(tuple(parts), shape=tuple(shape))
    matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices
    return matrix
