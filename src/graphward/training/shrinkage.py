"""The proximal step of the nuclear norm: lower every singular value by a threshold, and drop those that reach 0."""

import torch
from torch import Tensor

from graphward.graph.features import leading_directions

# The subspace is this much wider than the surviving rank, so that directions can grow into it.
_MARGIN, _LEAST_MARGIN = 0.2, 32
# Tracking a subspace wider than this share of the matrix saves nothing.
_WIDEST = 0.6
# Nodes that lose all their edges give a few huge singular values. Those beyond this many thresholds are set aside, so
# that single precision still resolves the rest.
_OUTLIERS, _CAP = 8, 300


class SingularValueShrinkage:
    """Shrinks a matrix that changes little between calls.

    With `tracking`, once few singular values survive, a call refines the last call's singular vectors by one
    round of subspace iteration, in O(n² · rank), in place of a full decomposition.
    """

    def __init__(self, threshold: float, tracking: bool) -> None:
        self.threshold = threshold
        self.tracking = tracking
        self.basis: Tensor | None = None
        self.precision = torch.float32

    def __call__(self, matrix: Tensor) -> Tensor:
        """Overwrites `matrix`."""
        left = None if self.basis is None else torch.linalg.qr(matrix @ self.basis).Q
        projected = matrix if left is None else left.T @ matrix
        excess, directions = _excess(projected, _CAP * self.threshold)
        squares, vectors = self._gram_eigenpairs(projected.addmm_(excess, directions, alpha=-1))
        rank = int((squares > self.threshold**2).sum())
        width = rank + max(_LEAST_MARGIN, int(_MARGIN * rank))
        track = self.tracking and width <= _WIDEST * len(matrix)
        values, vectors = squares.flip(0)[:rank].sqrt(), vectors.flip(1)[:, : width if track else rank]
        left_over = 1 - self.threshold / values
        if left is None and not track:  # with most vectors left, one symmetric matrix is the cheaper way
            shrunk = _symmetrised(_lower_gram(vectors * left_over.sqrt())) @ matrix
            return torch.addmm(shrunk, excess, directions, out=matrix)
        right = vectors.T @ projected  # row i is σ_i v_iᵀ
        self.basis = _widened(right.T, width) if track else None
        shrunk = torch.cat([vectors[:, :rank] * left_over, excess], dim=1)
        return torch.mm(shrunk if left is None else left @ shrunk, torch.cat([right[:rank], directions]), out=matrix)

    def _gram_eigenpairs(self, matrix: Tensor) -> tuple[Tensor, Tensor]:
        """A third of the cost of an SVD; but squares of large singular values drown the small ones in rounding."""
        rows = matrix.to(self.precision)
        squares, vectors = torch.linalg.eigh(_lower_gram(rows))
        if self.precision == torch.float32 and squares[-1] * torch.finfo().eps > self.threshold**2 / 2:
            self.precision = torch.float64
            return self._gram_eigenpairs(matrix)
        return squares.to(matrix.dtype), vectors.to(matrix.dtype)


def _excess(matrix: Tensor, cap: float) -> tuple[Tensor, Tensor]:
    """Two factors of what the few largest singular values have beyond `cap`. Shrinking leaves that part as it is."""
    basis = leading_directions(matrix, _OUTLIERS)
    left, values, right = torch.linalg.svd(matrix @ basis, full_matrices=False)
    return left * (values - cap).clamp(min=0), right @ basis.T


def _lower_gram(rows: Tensor) -> Tensor:
    """rows @ rows.T at and below the diagonal, for little more than half of the work."""
    gram, step = rows.new_zeros(len(rows), len(rows)), max(256, -(-len(rows) // 8))
    for start in range(0, len(rows), step):
        end = start + step
        torch.mm(rows[start:end], rows[:end].T, out=gram[start:end, :end])
    return gram


def _symmetrised(lower: Tensor) -> Tensor:
    return lower.tril(-1).T + lower.tril_()


def _widened(basis: Tensor, width: int) -> Tensor:
    basis = torch.cat([basis, torch.randn(len(basis), width - basis.shape[1], device=basis.device)], dim=1)
    return torch.nn.functional.normalize(basis, dim=0)
