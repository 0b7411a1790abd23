"""The undirected, weighted view of a graph that spectral methods need, and its leading eigenpairs."""

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from graphward.graph.edges import pair_keys, pairs_from_keys, unordered_edges
from graphward.graph.sparse import SparseMatrix


def weighted_pairs(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> tuple[Tensor, Tensor]:
    """The pairs, each with the mean weight of the directions in which it is listed. Loops are dropped."""
    proper = edge_index[0] != edge_index[1]
    keys, pair = pair_keys(edge_index, num_nodes)[proper].unique(return_inverse=True)
    weight = torch.ones(len(pair), device=pair.device) if edge_weight is None else edge_weight[proper]
    return pairs_from_keys(keys, num_nodes), scatter(weight, pair, 0, len(keys), "mean")


def mirrored(pairs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """An `edge_index` and `edge_weight` with each pair in both directions."""
    return unordered_edges(pairs), weight.repeat(2)


def undirected_edges(data: Data) -> tuple[Tensor, Tensor]:
    weight = data.get("edge_weight")
    return mirrored(*weighted_pairs(data.edge_index, None if weight is None else weight.float(), data.num_nodes))


def to_scipy(matrix: SparseMatrix) -> csr_array:
    pointers, columns = (part.cpu().numpy() for part in matrix.pattern.compressed)
    return csr_array((matrix.values.detach().cpu().numpy(), columns, pointers), shape=matrix.shape, copy=True)


def leading_eigenpairs(matrix: SparseMatrix, rank: int) -> tuple[Tensor, Tensor]:
    """The eigenvalues of largest size, in that order, and their vectors as columns: a symmetric matrix's SVD."""
    nodes = matrix.shape[0]
    if not matrix.values.any():
        return matrix.values.new_zeros(rank), matrix.values.new_zeros(nodes, rank)
    if nodes <= 4 * rank:  # the matrix is then hardly larger than its factors
        # In single precision LAPACK gives NaN for some graphs of many small components.
        values, vectors = (part.to(matrix.values) for part in torch.linalg.eigh(matrix.to_dense().double()))
    else:
        start = np.random.default_rng(0).standard_normal(nodes, dtype=np.float32)
        # More threads gain nothing here, and would go on spinning beside PyTorch's.
        with threadpool_limits(1, "blas"):
            found = eigsh(to_scipy(matrix), k=rank, which="LM", v0=start, tol=1e-5)
        values, vectors = (torch.from_numpy(part).to(matrix.values) for part in found)
    order = values.abs().argsort(descending=True)[:rank]
    return values[order], vectors[:, order].contiguous()
