"""M = (I - αA)^-1, the count of all walks with α the weight of a step. It is applied, never formed."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh
from torch import Tensor

from graphward.graph.sparse import SparseMatrix

_TOLERANCE = 1e-4


def spectral_radius(matrix: SparseMatrix) -> float:
    """The largest eigenvalue of a symmetric, non-negative matrix, by Lanczos iteration."""
    if len(matrix.values) == 0:
        return 0.0
    pointers, columns = (part.cpu().numpy() for part in matrix.pattern.compressed)
    operator = csr_array((matrix.values.double().cpu().numpy(), columns, pointers), shape=matrix.shape)
    start = np.random.default_rng(0).uniform(0.5, 1, matrix.shape[0])
    return float(eigsh(operator, k=1, which="LA", v0=start, tol=1e-7, return_eigenvectors=False)[0])


class Walks:
    """Applies M for several values of α·ρ(A) at once, by Chebyshev series that share their terms.

    On [-1, 1], 1 / (1 - a x) = (1 + 2 Σ r^k T_k(x)) / sqrt(1 - a²), with r = a / (1 + sqrt(1 - a²)).
    This needs about half the products of the series in powers of A at a = 0.3, and a tenth at 0.99.
    """

    def __init__(self, adjacency: SparseMatrix, alphas: Sequence[float]) -> None:
        self.adjacency = adjacency
        self.radius = spectral_radius(adjacency) or 1.0
        self.series = [_chebyshev_coefficients(alpha) for alpha in alphas]

    def __call__(self, block: Tensor) -> list[Tensor]:
        """M @ block for each α. Overwrites `block`."""
        sums = [block * series[0] for series in self.series]
        term, before = block, torch.zeros_like(block)
        for k in range(1, max(map(len, self.series))):
            scale = min(k, 2) / self.radius
            term, before = torch.addmm(before, self.adjacency.csr, term, beta=-1, alpha=scale, out=before), term
            for total, series in zip(sums, self.series, strict=True):
                if k < len(series):
                    total.add_(term, alpha=series[k])
        return sums


def _chebyshev_coefficients(alpha: float) -> list[float]:
    root = math.sqrt(1 - alpha**2)
    ratio = alpha / (1 + root)
    coefficients = [1 / root]
    # The error is held to a share of α², the size of a score between nodes that share no feature with a neighbour.
    while 2 * ratio ** len(coefficients) / (root * (1 - ratio)) > _TOLERANCE * min(1, (4 * alpha) ** 2):
        coefficients.append(2 * ratio ** len(coefficients) / root)
    return coefficients
