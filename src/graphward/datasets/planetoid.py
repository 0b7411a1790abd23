"""Pubmed from Planetoid's pickles (Yang et al. 2016), in the node order of Pro-GNN's attacked graphs."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy._core.multiarray import _reconstruct

from graphward.datasets.canonical import RawGraph
from graphward.datasets.download import fetch
from graphward.support.files import reading
from graphward.support.folders import PathLike

_ALLOWED = {
    ("numpy.core.multiarray", "_reconstruct"): _reconstruct,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("scipy.sparse.csr", "csr_matrix"): sp.csr_matrix,
    ("collections", "defaultdict"): defaultdict,
    ("__builtin__", "list"): list,
}


class _ArrayUnpickler(pickle.Unpickler):
    """Builds arrays and containers and nothing else, so that a file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return _ALLOWED[module, name]


def unpickle(path: Path) -> Any:
    with reading(path, "a Planetoid file"), path.open("rb") as file:
        return _ArrayUnpickler(file, encoding="latin1").load()


def read_pubmed(root: PathLike | None) -> RawGraph:
    allx, tx, ally, ty, neighbours = (
        unpickle(fetch(f"planetoid/ind.pubmed.{part}", root)) for part in ("allx", "tx", "ally", "ty", "graph")
    )
    # The rows of tx and ty belong to the nodes that test.index lists, in that order.
    test_nodes = np.loadtxt(fetch("planetoid/ind.pubmed.test.index", root), dtype=np.int64)
    row_of_node = np.concatenate([np.arange(len(ally)), test_nodes]).argsort()
    features = sp.vstack([allx, tx], format="csr")[row_of_node]
    labels = np.vstack([ally, ty]).argmax(1)[row_of_node]
    edges = np.array([(source, target) for source, targets in neighbours.items() for target in targets]).T
    return RawGraph(len(labels), edges, features, labels)
