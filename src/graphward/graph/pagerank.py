"""The largest entries in each row of the personalised PageRank matrix α (I - (1 - α) Â)^-1."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array
from torch import Tensor

from graphward.graph.adjacency import inverse_power
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.graph.undirected import to_scipy
from graphward.graph.walks import Walks
from graphward.support.progress import progress

Rows = tuple[Tensor, Tensor]  # values and columns, one row a node, the node itself first and then by size

_BLOCK = 64
_PUSH_BLOCK = 512


def exact_top_rows(looped: SparseMatrix, alphas: Sequence[float], count: int) -> list[Rows]:
    """For each α. `looped` is A + I, symmetric. Time is O(n · m), memory O(n · count)."""
    nodes, scale = looped.shape[0], inverse_power(looped.row_sums(), 0.5)
    walks = Walks(looped.scaled(scale, scale), [1 - alpha for alpha in alphas])
    # Allocated once: small results kept between the large temporary blocks would fragment the heap by gigabytes.
    values = scale.new_empty(len(alphas), nodes, min(count, nodes))
    places = torch.empty_like(values, dtype=torch.long)
    for sources in _blocks(nodes, _BLOCK, scale.device):
        start = scale.new_zeros(nodes, len(sources)).scatter_(0, sources[None], 1)
        for index, (alpha, columns) in enumerate(zip(alphas, walks(start), strict=True)):
            values[index, sources], places[index, sources] = _top((alpha * columns).T.contiguous(), sources, count)
    return list(zip(values, places, strict=True))


def pushed_top_rows(looped: SparseMatrix, alpha: float, count: int, tolerance: float) -> Rows:
    """By forward push (Andersen et al., FOCS 2006), whose work for one node does not grow with the graph."""
    nodes, matrix = looped.shape[0], to_scipy(looped)
    degree = matrix.sum(1)
    step, identity = csr_array(diags_array((1 - alpha) / degree) @ matrix), eye_array(nodes, format="csr")
    found = []
    for sources in _blocks(nodes, _PUSH_BLOCK, torch.device("cpu")):
        # The source is pushed whatever its degree, so that no row stays empty.
        estimate = alpha * identity[sources.numpy()]
        residual = estimate @ step
        while (large := residual.data >= alpha * tolerance * degree[residual.indices]).any():
            pushed = csr_array((residual.data * large, residual.indices, residual.indptr), residual.shape, copy=True)
            pushed.eliminate_zeros()
            estimate, residual = estimate + pushed, residual - pushed + pushed @ step
        # A hub's neighbours may all stay under the tolerance; what has reached them is still theirs.
        found.append(_top_sparse(csr_array(estimate + residual), degree, sources, count))
    values, columns = _joined(found)
    return values.to(looped.values), columns.to(looped.values.device)


def differentiable_top_rows(normalised: SparseMatrix, alpha: float, count: int) -> Rows:
    """By the dense inverse of a symmetric Â, without the factor α. The values carry a gradient in those of Â."""
    return _TopOfInverse.apply(normalised.pattern, (1 - alpha) * normalised.values, count)


class _TopOfInverse(torch.autograd.Function):
    """With M = (I - B)^-1 the gradient is M G M. G is sparse and only B's entries are wanted, so it is not cubic."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, count: int) -> Rows:
        system = SparseMatrix(pattern, -values).to_dense()
        system.diagonal().add_(1)
        ctx.pattern, ctx.inverse = pattern, torch.cholesky_inverse(torch.linalg.cholesky(system)).T.contiguous()
        top, ctx.columns = ctx.inverse.topk(min(count, len(system)))
        return top, ctx.columns.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[None, Tensor, None]:
        rows = torch.arange(len(grad), device=grad.device).repeat_interleave(grad.shape[1])
        transposed = SparseMatrix.from_entries(ctx.columns.flatten(), rows, grad.flatten(), ctx.pattern.shape)
        return None, ctx.pattern.sampled_product(transposed.times(ctx.inverse).T, ctx.inverse), None


def _top_sparse(estimate: csr_array, degree: np.ndarray, sources: Tensor, count: int) -> Rows:
    lengths = np.diff(estimate.indptr)
    real = np.arange(max(count, lengths.max())) < lengths[:, None]
    values, columns = np.zeros(real.shape, np.float32), np.zeros(real.shape, np.int64)
    values[real] = estimate.data * np.sqrt(np.repeat(degree[sources.numpy()], lengths) / degree[estimate.indices])
    columns[real] = estimate.indices
    own = torch.from_numpy((columns == sources.numpy()[:, None]).argmax(1))
    top, places = _top(torch.from_numpy(values), own, count)
    return top, torch.from_numpy(columns).gather(1, places)


def _top(rows: Tensor, own: Tensor, count: int) -> Rows:
    places = rows.scatter(1, own[:, None], torch.inf).topk(min(count, rows.shape[1])).indices
    return rows.gather(1, places), places


def _blocks(nodes: int, size: int, device: torch.device) -> Iterator[Tensor]:
    return iter(progress(torch.arange(nodes, device=device).split(size), "PageRank"))


def _joined(rows: Sequence[Rows]) -> Rows:
    values, columns = zip(*rows, strict=True)
    return torch.cat(values), torch.cat(columns)
