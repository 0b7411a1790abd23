"""M = (I - αA)^-1, the count of all walks with α the weight of a step. It is applied, never formed."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import eigsh
from torch import Tensor

from graphward.graph.sparse import SparseMatrix
from graphward.graph.undirected import to_scipy

_TOLERANCE = 1e-4


def spectral_radius(matrix: SparseMatrix) -> float:
    """The largest eigenvalue of a symmetric, non-negative matrix, by Lanczos iteration."""
    if len(matrix.values) == 0:
        return 0.0
    operator = to_scipy(matrix).astype(np.float64)
    start = np.random.default_rng(0).uniform(0.5, 1, matrix.shape[0])
    return float(eigsh(operator, k=1, which="LA", v0=start, tol=1e-7, return_eigenvectors=False)[0])


class Walks:
    """Applies M for several values of α·ρ(A) at once, by Chebyshev series that share their terms.

    On [-1, 1], 1 / (1 - a x) = (1 + 2 Σ r^k T_k(x)) / sqrt(1 - a²), with r = a / (1 + sqrt(1 - a²)).
    This needs about half the products of the series in powers of A at a = 0.3, and a tenth at 0.99.
    """

    def __init__(self, adjacency: SparseMatrix, alphas: Sequence[float]) -> None:
        self.radius = spectral_radius(adjacency) or 1.0
        self._step = adjacency.with_values(adjacency.values * (2 / self.radius))
        self.series = [_chebyshev_coefficients(alpha) for alpha in alphas]

    def __call__(self, block: Tensor) -> list[Tensor]:
        """M @ block for each α."""
        sums = [block * series[0] for series in self.series]
        term, before = block, None
        for k in range(1, max(map(len, self.series))):
            # T_1 = Â T_0, and then T_k = 2 Â T_(k-1) - T_(k-2), with Â = A / ρ.
            doubled = self._step.times(term)
            term, before = doubled.div_(2) if before is None else doubled.sub_(before), term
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
