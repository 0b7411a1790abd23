"""Node features in the form that multiplies fastest."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.reuse import reused
from graphward.graph.sparse import SparseMatrix
from graphward.support.errors import GraphwardError

Matrix = Tensor | SparseMatrix

# Above these shares of non-zero entries a dense product is faster than a sparse one.
_SPARSE_DENSITY, _SPARSE_DENSITY_IF_WIDE = 0.4, 0.08
# Above the second share the sparse form is also the larger, which matters from this many entries on.
_LARGE = 2**25


def node_features(data: Data) -> Tensor:
    """`data.x` in single precision. A graph without features gets a sparse identity."""
    if data.get("x") is not None:
        return data.x.float()
    return one_hot_nodes(data.num_nodes, data.num_nodes, data.edge_index.device)


@reused
def one_hot_nodes(nodes: int, width: int, device: torch.device) -> Tensor:
    """A sparse identity. The nodes beyond `width` are new, and have no feature."""
    diagonal = torch.arange(min(nodes, width), device=device).expand(2, -1)
    ones = torch.ones(diagonal.shape[1], device=device)
    return torch.sparse_coo_tensor(diagonal, ones, (nodes, width), is_coalesced=True, check_invariants=False)


@reused
def require_finite(x: Tensor) -> None:
    if not x.sum().isfinite() and not x.to_dense().isfinite().all():
        raise GraphwardError("The features hold NaN or infinity. Fill those values in first.")


@reused
def compact(x: Tensor, wide: bool = False) -> Matrix:
    """Bag-of-words features as a sparse matrix, dense ones as they are. Either supports `@`.

    `wide` is for products with 64 columns or more, where dense arithmetic wins sooner.
    """
    density = _SPARSE_DENSITY_IF_WIDE if wide or x.numel() > _LARGE else _SPARSE_DENSITY
    if x.layout == torch.strided and (x.requires_grad or x.bool().count_nonzero() > density * x.numel()):
        return x
    return SparseMatrix.from_tensor(x)


def dense_rows(x: Matrix, index: Tensor) -> Tensor:
    return x.rows(index).to_dense() if isinstance(x, SparseMatrix) else x[index]


def row_norms(x: Matrix) -> Tensor:
    return x.with_values(x.values.square()).row_sums().sqrt() if isinstance(x, SparseMatrix) else x.norm(dim=1)


def scale_rows(x: Matrix, scale: Tensor) -> Matrix:
    return x.scaled(scale) if isinstance(x, SparseMatrix) else x * scale[:, None]


def leading_directions(x: Matrix, rank: int) -> Tensor:
    """An orthonormal basis of about the `rank` leading directions of x's rows, by subspace iteration."""
    device = x.values.device if isinstance(x, SparseMatrix) else x.device
    if x.shape[1] <= rank:
        return torch.eye(x.shape[1], device=device)
    basis = torch.randn(x.shape[1], rank, generator=torch.Generator().manual_seed(0)).to(device)
    for _ in range(3):
        basis = torch.linalg.qr(x.T @ (x @ basis)).Q
    return basis


def leading_components(x: Matrix, rank: int) -> Tensor:
    """The rows of x in that basis."""
    return x.to_dense() if x.shape[1] <= rank else x @ leading_directions(x, rank)
