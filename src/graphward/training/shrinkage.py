"""The proximal step of the nuclear norm: lower every singular value by a threshold, and drop those that reach 0."""

import torch
from torch import Tensor

# The subspace is this much wider than the surviving rank, so that directions can grow into it.
_MARGIN, _LEAST_MARGIN = 0.2, 32
# Tracking a subspace wider than this share of the matrix saves nothing.
_WIDEST = 0.6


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
        squares, vectors = self._gram_eigenpairs(projected)
        rank = int((squares > self.threshold**2).sum())
        width = rank + max(_LEAST_MARGIN, int(_MARGIN * rank))
        track = self.tracking and width <= _WIDEST * len(matrix)
        values, vectors = squares.flip(0)[:rank].sqrt(), vectors.flip(1)[:, : width if track else rank]
        right = vectors.T @ projected  # row i is σ_i v_iᵀ
        self.basis = _widened(right.T, width) if track else None
        shrunk = vectors[:, :rank] * (1 - self.threshold / values)
        return torch.mm(shrunk if left is None else left @ shrunk, right[:rank], out=matrix)

    def _gram_eigenpairs(self, matrix: Tensor) -> tuple[Tensor, Tensor]:
        """A third of the cost of an SVD; but squares of large singular values drown the small ones in rounding."""
        rows = matrix.to(self.precision)
        squares, vectors = torch.linalg.eigh(rows @ rows.T)
        if self.precision == torch.float32 and squares[-1] * torch.finfo().eps > self.threshold**2 / 2:
            self.precision = torch.float64
            return self._gram_eigenpairs(matrix)
        return squares.to(matrix.dtype), vectors.to(matrix.dtype)


def _widened(basis: Tensor, width: int) -> Tensor:
    basis = torch.cat([basis, torch.randn(len(basis), width - basis.shape[1], device=basis.device)], dim=1)
    return torch.nn.functional.normalize(basis, dim=0)
