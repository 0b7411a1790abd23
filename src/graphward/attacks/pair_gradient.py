"""A loss's gradient for all node pairs, kept as factors and searched without an n x n array.

With G = dÂ + dÂᵀ and d̃ the degrees with loops, the gradient for pair (i, j) is
G_ij / sqrt(d̃_i d̃_j) + t_i + t_j, where t_i = -Σ_k G_ik Â_ik / (2 d̃_i) is the effect of node i's degree.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import torch
from torch import Tensor

from graphward.graph.sparse import SparseMatrix, row_products

_BLOCK = 64


class PairGradient:
    """dÂ = left @ right.T, plus `sparse @ dense.T` for each of `terms`, whose sparse factors are non-negative.

    `terms_along_edges` is their part of Σ_k G_ik Â_ik. Their dense factors are scaled in place.
    """

    def __init__(
        self,
        normalised: SparseMatrix,
        left: Tensor,
        right: Tensor,
        terms: Sequence[tuple[SparseMatrix, Tensor]] = (),
        terms_along_edges: Tensor | float = 0,
    ) -> None:
        pattern = normalised.pattern
        inverse_degree = normalised.values[pattern.row == pattern.col]
        scale = inverse_degree.sqrt()
        through_degree = (left * (normalised @ right) + right * (normalised @ left)).sum(1)
        through_degree = (through_degree + terms_along_edges) * -inverse_degree / 2

        # The gradient is D + Dᵀ, with D = left @ right.T + Σ sparse @ dense.T in these scaled factors.
        left = torch.cat([left * scale[:, None], through_degree[:, None]], dim=1)
        right = torch.cat([right * scale[:, None], torch.ones_like(scale)[:, None]], dim=1)
        self.left, self.right = torch.cat([left, right], dim=1), torch.cat([right, left], dim=1)
        self.terms = [(sparse.scaled(scale), dense.mul_(scale[:, None])) for sparse, dense in terms]
        # Bounds on each row of D: the gradient for (i, j) lies between the sums of those of i and j.
        extremes = (left * right.amin(0), left * right.amax(0))
        self.lowest, self.highest = torch.minimum(*extremes).sum(1), torch.maximum(*extremes).sum(1)
        for sparse, dense in self.terms:
            lowest, highest = (sparse @ torch.stack([dense.amin(0), dense.amax(0)], dim=1)).T
            self.lowest, self.highest = self.lowest + lowest, self.highest + highest

    def on_pairs(self, pairs: Tensor) -> Tensor:
        first, second = pairs
        values = row_products(self.left, self.right, pairs)
        for sparse, dense in self.terms:
            values += _sampled(sparse, dense, first, second) + _sampled(sparse, dense, second, first)
        return values

    def scan(self, barred: SparseMatrix, floor: Callable[[], float]) -> Iterator[tuple[Tensor, Tensor]]:
        """Blocks of nodes with their n x block gradients; each pair stands once, and is -inf if it is in `barred`.

        Nodes come in falling order of an upper bound, and the scan ends when no pair left can exceed `floor()`.
        """
        bounds, order = self.highest.sort(descending=True, stable=True)
        by_column = [dense.T.contiguous() for _, dense in self.terms]
        for start in range(0, len(order), _BLOCK):
            if 2 * float(bounds[start]) <= floor():
                return
            nodes = order[start : start + _BLOCK]
            block = self.right @ self.left[nodes].T
            if self.terms:
                own = [sparse.rows(nodes) @ dense for (sparse, _), dense in zip(self.terms, by_column, strict=True)]
                block += reduce(torch.add, own).T
            for sparse, dense in self.terms:
                torch.addmm(block, sparse.csr, dense[nodes].T.contiguous(), out=block)
            block.index_fill_(0, order[:start], -torch.inf)
            block[nodes] += block.new_full((len(nodes),) * 2, -torch.inf).triu_()
            taken = barred.rows(nodes).pattern
            block[taken.col, taken.row] = -torch.inf
            yield nodes, block


def _sampled(sparse: SparseMatrix, dense: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
    """The entries of sparse @ dense.T at the given positions."""
    entries = sparse.rows(rows)
    position = cols.index_select(0, entries.pattern.row) * dense.shape[1] + entries.pattern.col
    return entries.with_values(entries.values * dense.take(position)).row_sums()
