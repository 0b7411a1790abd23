"""A CSR matrix whose product has a fast gradient, in the dense operand and in its own values."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from graphward.graph.edges import ascending_order, pairs_from_keys

warnings.filterwarnings("ignore", message="Sparse CSR tensor support is in beta")

# An operand with more entries than this leaves the processor's cache. If it is wide, blocks of its columns stay there.
_CACHED_ENTRIES, _BLOCK = 2**22, 128
# From this many columns on, a CPU's kernel for embeddings is up to three times as fast as its sparse product.
_BAG_WIDTH = 12


@dataclass(frozen=True, eq=False)
class Pattern:
    """The positions of a matrix's entries, sorted by row. Matrices that differ only in values share one."""

    row: Tensor
    col: Tensor
    shape: tuple[int, int]

    @staticmethod
    def sorting(row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Pattern", Tensor]:
        """The pattern of entries given in any order, and the permutation that puts their values in its order."""
        order = ascending_order(row * shape[1] + col, shape[0] * shape[1])
        return Pattern(row.index_select(0, order), col.index_select(0, order), shape), order

    @cached_property
    def compressed(self) -> tuple[Tensor, Tensor]:
        """Row pointers and columns in 32 bits, which the sparse kernels would otherwise convert on each call."""
        bounds = torch.arange(self.shape[0] + 1, device=self.row.device)
        return torch.searchsorted(self.row.contiguous(), bounds, out_int32=True), self.col.int().contiguous()

    @cached_property
    def transposed(self) -> tuple["Pattern", Tensor]:
        order = ascending_order(self.col, self.shape[1])  # the entries are in row order already
        return Pattern(self.col.index_select(0, order), self.row.index_select(0, order), self.shape[::-1]), order

    def csr(self, values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(*self.compressed, values.contiguous(), self.shape, check_invariants=False)

    def sampled_product(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of left @ right.T at this pattern's positions. Carries no gradient."""
        if len(self.row) == 0 or len(self.row) > self.shape[0] * self.shape[1]:  # the kernel takes neither
            return (left[self.row] * right[self.col]).sum(1).detach()
        zeros = self.csr(left.new_zeros(len(self.row)))
        return torch.sparse.sampled_addmm(zeros, left.detach().contiguous(), right.detach().contiguous().T).values()


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    pattern: Pattern
    values: Tensor

    @staticmethod
    def from_entries(row: Tensor, col: Tensor, values: Tensor, shape: tuple[int, int]) -> "SparseMatrix":
        pattern, order = Pattern.sorting(row, col, shape)
        return SparseMatrix(pattern, values.index_select(0, order))

    @staticmethod
    def from_tensor(matrix: Tensor) -> "SparseMatrix":
        """From a dense tensor, or a sparse one in any layout."""
        shape = (matrix.shape[0], matrix.shape[1])
        if matrix.layout == torch.strided:
            # NumPy finds them ten times faster.
            filled = torch.from_numpy(np.flatnonzero(matrix.bool().cpu().numpy())).to(matrix.device)
            row, col = pairs_from_keys(filled, shape[1])
            return SparseMatrix(Pattern(row, col, shape), matrix.flatten().index_select(0, filled))
        entries = matrix.to_sparse_coo().coalesce()
        return SparseMatrix(Pattern(entries.indices()[0], entries.indices()[1], shape), entries.values())

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @cached_property
    def csr(self) -> Tensor:
        """As a PyTorch CSR tensor, without a gradient."""
        return self.pattern.csr(self.values.detach())

    @cached_property
    def T(self) -> "SparseMatrix":
        pattern, order = self.pattern.transposed
        with torch.enable_grad():  # kept for later calls, whichever mode the first came in
            return SparseMatrix(pattern, self.values.index_select(0, order))

    def with_values(self, values: Tensor) -> "SparseMatrix":
        return SparseMatrix(self.pattern, values)

    def row_sums(self) -> Tensor:
        return self.values.new_zeros(self.shape[0]).index_add(0, self.pattern.row, self.values)

    def scaled(self, rows: Tensor | None = None, cols: Tensor | None = None) -> "SparseMatrix":
        """diag(rows) @ self @ diag(cols)."""
        values = self.values
        if rows is not None:
            values = values * rows.index_select(0, self.pattern.row)
        if cols is not None:
            values = values * cols.index_select(0, self.pattern.col)
        return self.with_values(values)

    def rows(self, index: Tensor) -> "SparseMatrix":
        """The given rows, in the given order."""
        pointers = self.pattern.compressed[0]
        starts = pointers[index].long()
        counts = pointers[index + 1] - starts
        row = torch.repeat_interleave(counts)
        entries = (starts - counts.cumsum(0) + counts).index_select(0, row)
        entries += torch.arange(len(row), device=row.device)
        pattern = Pattern(row, self.pattern.col.index_select(0, entries), (len(index), self.shape[1]))
        return SparseMatrix(pattern, self.values.index_select(0, entries))

    def to_dense(self) -> Tensor:
        positions = (self.pattern.row, self.pattern.col)
        return self.values.new_zeros(self.shape).index_put(positions, self.values, accumulate=True)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if torch.is_grad_enabled() and (dense.requires_grad or self.values.requires_grad):
            return _Product.apply(self, self.values, dense)
        return self.times(dense)

    def times(self, dense: Tensor) -> Tensor:
        """The product without a gradient."""
        if dense.is_cpu and dense.dtype == torch.float32 and dense.shape[1] >= _BAG_WIDTH:
            return self._summed_rows(dense)
        # `csr @ dense` fills and copies its output first, which costs as much as the product on a small graph.
        out = dense.new_empty(self.shape[0], dense.shape[1])
        return torch.addmm(out, self.csr, dense.contiguous(), beta=0, out=out)

    def _summed_rows(self, dense: Tensor) -> Tensor:
        if len(dense) != self.shape[1]:
            raise RuntimeError(f"Cannot multiply matrices of shapes {self.shape} and {tuple(dense.shape)}.")
        rereads = len(self.values) > 8 * len(dense)  # else copying the blocks costs more than it saves
        if rereads and dense.shape[1] > 2 * _BLOCK and dense.numel() > _CACHED_ENTRIES:
            return torch.cat([self._summed_rows(block) for block in dense.split(_BLOCK, dim=1)], dim=1)
        (pointers, columns), weights = self.pattern.compressed, self.values.detach().contiguous()
        rows = dense.detach().contiguous()
        return embedding_bag(columns, rows, pointers, mode="sum", per_sample_weights=weights, include_last_offset=True)


class _Product(torch.autograd.Function):
    """PyTorch's own backward transposes the matrix on every call; this one keeps the transpose."""

    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, values: Tensor, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(dense if values.requires_grad else None)
        return matrix.times(dense)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        _, needs_values, needs_dense = ctx.needs_input_grad
        return (
            None,
            ctx.matrix.pattern.sampled_product(grad, *ctx.saved_tensors) if needs_values else None,
            ctx.matrix.T.times(grad) if needs_dense else None,
        )


def row_products(left: Tensor, right: Tensor, pairs: Tensor) -> Tensor:
    """left[u] · right[v] for each column (u, v) of `pairs`, in any order, without gathering the rows."""
    pattern, order = Pattern.sorting(pairs[0], pairs[1], (len(left), len(right)))
    return left.new_empty(len(order)).index_copy_(0, order, pattern.sampled_product(left, right))
