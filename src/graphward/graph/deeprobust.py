"""Importing DeepRobust 0.2.11 on a current stack, and converting graphs. All of its workarounds are here."""

import contextlib
import importlib
import io
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_matrix, issparse, spmatrix
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask, scatter

from graphward.graph.edges import both_directions, pairs_of, undirected_pairs
from graphward.graph.features import node_features
from graphward.graph.sparse import SparseMatrix
from graphward.graph.undirected import to_scipy
from graphward.support.errors import GraphwardError


class Matrices(NamedTuple):
    """A graph as DeepRobust's `Dataset` holds it."""

    adj: csr_matrix
    features: csr_matrix
    labels: np.ndarray
    idx_train: np.ndarray
    idx_val: np.ndarray
    idx_test: np.ndarray


def to_deeprobust(data: Data) -> Matrices:
    """Turn `data` into the `adj`, `features`, `labels`, `idx_train`, `idx_val` and `idx_test` that DeepRobust takes.

    Example:
        >>> from graphward.graph.deeprobust import from_deeprobust, to_deeprobust
        >>> from_deeprobust(to_deeprobust(data)).edge_index.equal(data.edge_index)
        True
    """
    nodes = data.num_nodes
    row, col = both_directions(pairs_of(data), nodes).cpu().numpy()
    x = SparseMatrix.from_tensor(node_features(data).cpu())
    return Matrices(
        csr_matrix((np.ones(len(row), np.float32), (row, col)), shape=(nodes, nodes)),
        csr_matrix(to_scipy(x)),
        data.y.cpu().numpy().copy(),
        *(np.flatnonzero(data[f"{part}_mask"].cpu().numpy()) for part in ("train", "val", "test")),
    )


def from_deeprobust(graph: Any) -> Data:
    """Make a `Data` of `graph`, which is DeepRobust's `Dataset` or anything with the same six attributes."""
    nodes = graph.adj.shape[0]
    features = graph.features.toarray() if issparse(graph.features) else graph.features
    masks = {
        f"{part}_mask": index_to_mask(torch.as_tensor(getattr(graph, f"idx_{part}")).long(), nodes)
        for part in ("train", "val", "test")
    }
    edge_index = both_directions(undirected_pairs(edges_of(graph.adj), nodes), nodes)
    return Data(torch.as_tensor(features).float(), edge_index, y=torch.as_tensor(graph.labels).long(), **masks)


def edges_of(adjacency: Any) -> torch.Tensor:
    """The non-zero positions of a tensor, array or SciPy matrix: DeepRobust's attacks leave any of the three."""
    if isinstance(adjacency, torch.Tensor):
        return adjacency.detach().to_dense().nonzero().T.cpu()
    return torch.from_numpy(np.stack(adjacency.nonzero())).long()


@contextlib.contextmanager
def contained(seed: int) -> Iterator[None]:
    """Run DeepRobust's code seeded and silent, and in an empty folder: SimPGCN would reuse a stale file in ours."""
    state = np.random.get_state()
    np.random.seed(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            yield
        finally:
            np.random.set_state(state)


@cache
def import_deeprobust() -> Any:
    """`deeprobust.graph`, with `defense`, `global_attack` and `targeted_attack` loaded and repaired."""
    if find_spec("deeprobust") is None:
        raise GraphwardError('This needs DeepRobust. From a clone of Graphward, run: pip install ".[deeprobust]"')
    with _stand_ins_for_compiled_extensions(), warnings.catch_warnings(action="ignore"):
        for package in ("defense", "global_attack", "targeted_attack"):
            importlib.import_module(f"deeprobust.graph.{package}")
    spmatrix.A = property(lambda matrix: matrix.toarray())  # SciPy dropped it, and SGAttack uses it
    graph = importlib.import_module("deeprobust.graph")
    _repair_degree_test(graph.utils)
    return graph


@contextlib.contextmanager
def _stand_ins_for_compiled_extensions() -> Iterator[None]:
    """They exist only during the import, so that PyG goes on knowing that the real ones are absent."""

    def missing(*args: Any, **kwargs: Any) -> None:
        raise GraphwardError("This part of DeepRobust needs the compiled torch_sparse package.")

    def scatter_add(values: Any, index: Any, dim: int = -1, dim_size: int | None = None) -> torch.Tensor:
        return scatter(values, index, dim, dim_size, "sum")

    contents: dict[str, dict[str, Any]] = {
        "torch_scatter": {"scatter_add": scatter_add},
        "torch_sparse": {"SparseTensor": type("SparseTensor", (), {})}
        | dict.fromkeys(("set_diag", "matmul", "coalesce"), missing),
    }
    absent = [name for name in contents if find_spec(name) is None]
    for name in absent:
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(contents[name])
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


class _IndexPairs(np.ndarray):
    """PyTorch once read a 2 x k array as two index vectors. It now needs a tuple."""

    @property
    def T(self) -> Any:
        return tuple(np.asarray(self).T)


def _repair_degree_test(utils: Any) -> None:
    """Metattack's `ll_constraint` indexes with an array, and adds a matrix to its own transpose in place."""
    original = utils.likelihood_ratio_filter

    def repaired(
        pairs: Any, now: Any, clean: Any, d_min: Any, threshold: float = 0.004, undirected: bool = True
    ) -> Any:
        mask, ratio = original(pairs.view(_IndexPairs), now, clean, d_min, threshold, undirected=False)
        return (mask + mask.T if undirected else mask), ratio

    utils.likelihood_ratio_filter = repaired
