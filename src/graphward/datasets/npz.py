"""The .npz layout of the Nettack and gnn-benchmark collections: matrices as their CSR parts."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphward.datasets.canonical import RawGraph
from graphward.support.errors import GraphwardError
from graphward.support.files import reading

_PARTS = ("data", "indices", "indptr", "shape")


def read_npz(path: Path) -> tuple[RawGraph, np.ndarray]:
    """The graph and the weight of each edge. Pickled members are never read."""
    with reading(path, "a graph in NumPy's .npz format"), path.open("rb") as file, np.load(file) as archive:
        # Without a prefix, the parts are those of scipy.sparse.save_npz.
        adjacency = sp.load_npz(path) if "format" in archive else _matrix(archive, "adj", path)
        if adjacency.shape[0] != adjacency.shape[1]:
            raise GraphwardError(f"{path}: the adjacency matrix must be square, not {adjacency.shape}.")
        has_sparse_features = any(f"attr_{part}" in archive for part in _PARTS)
        features = _matrix(archive, "attr", path) if has_sparse_features else archive.get("attr_matrix")
        entries = adjacency.tocoo()
        entries.eliminate_zeros()
        edges = np.stack([entries.row, entries.col]).astype(np.int64)
        return RawGraph(adjacency.shape[0], edges, features, archive.get("labels")), entries.data


def _matrix(archive: Any, prefix: str, path: Path) -> sp.csr_array:
    names = [f"{prefix}_{part}" for part in _PARTS]
    if missing := [name for name in names if name not in archive]:
        raise GraphwardError(f"{path} lacks {', '.join(missing)}. It holds {', '.join(archive) or 'nothing'}.")
    *parts, shape = (archive[name] for name in names)
    matrix = sp.csr_array(tuple(parts), shape=tuple(shape))
    matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices
    return matrix
