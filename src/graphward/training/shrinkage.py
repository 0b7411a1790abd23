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

    def __call__(self, matrix: Tensor) -> Tensor:
        """Overwrites `matrix`."""
        left = None if self.basis is None else torch.linalg.qr(matrix @ self.basis).Q
        projected = matrix if left is None else left.T @ matrix
        # The eigenvectors of the Gram matrix cost a third of an SVD.
        squares, vectors = torch.linalg.eigh(projected @ projected.T)
        self.rank = rank = int((squares > self.threshold**2).sum())
        width = rank + max(_LEAST_MARGIN, int(_MARGIN * rank))
        track = self.tracking and width <= _WIDEST * len(matrix)
        values, vectors = squares.flip(0)[:rank].sqrt(), vectors.flip(1)[:, : width if track else rank]
        right = vectors.T @ projected  # row i is σ_i v_iᵀ
        self.basis = _widened(right.T, width) if track else None
        shrunk = vectors[:, :rank] * (1 - self.threshold / values)
        return torch.mm(shrunk if left is None else left @ shrunk, right[:rank], out=matrix)


def _widened(basis: Tensor, width: int) -> Tensor:
    basis = torch.cat([basis, torch.randn(len(basis), width - basis.shape[1], device=basis.device)], dim=1)
    return torch.nn.functional.normalize(basis, dim=0)
