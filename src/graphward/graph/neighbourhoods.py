"""Statistics over each node's neighbours that a sparse product cannot give: medians and distances."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from graphward.graph.edges import sorted_in_place
from graphward.graph.reuse import reused
from graphward.graph.sparse import Pattern, SparseMatrix

# A block holds about this many entries, so that the work on it stays in the processor's cache.
_BLOCK_ENTRIES = 2**12
_LOW_BITS = 2**32 - 1


class RowBlock(NamedTuple):
    """Rows of about one length, side by side. A short row is padded with copies of its first entry."""

    rows: Tensor
    entries: Tensor  # positions in the matrix's values
    real: Tensor  # false in the padding


_NARROW: WeakKeyDictionary[Pattern, dict[str, Tensor]] = WeakKeyDictionary()


def narrow_rows(pattern: Pattern) -> Tensor:
    """The row of each entry in 32 bits, since a gather's time goes into reading its indices."""
    return _narrow(pattern, "row", pattern.row)


def narrow_transposing(pattern: Pattern) -> Tensor:
    """Likewise the permutation that puts the values in the order of the transpose."""
    return _narrow(pattern, "transposing", pattern.transposed[1])


def _narrow(pattern: Pattern, name: str, indices: Tensor) -> Tensor:
    known = _NARROW.setdefault(pattern, {})
    if name not in known:
        known[name] = indices.int()
    return known[name]


@reused
def rows_of(matrix: SparseMatrix, nodes: Tensor | None) -> SparseMatrix:
    """The neighbourhoods of these nodes, or of all."""
    return matrix if nodes is None else matrix.rows(nodes)


def row_totals(pattern: Pattern, values: Tensor) -> Tensor:
    """The sum of each row's values, faster than by scattering them."""
    return torch.segment_reduce(values, "sum", offsets=pattern.compressed[0], unsafe=True)


@torch.no_grad()
def neighbour_maxima(pattern: Pattern, h: Tensor) -> Tensor:
    """For each row and channel, the greatest of the neighbours' values."""
    if h.is_cpu:  # four times as fast, and not on offer elsewhere
        return torch.sparse.mm(pattern.csr(h.new_ones(len(pattern.col))), h.detach().contiguous(), "amax")
    pointers, columns = pattern.compressed
    return torch.nn.functional.embedding_bag(columns, h, pointers, mode="max", include_last_offset=True)


@reused
def row_blocks(pattern: Pattern) -> list[RowBlock]:
    """Every row that has entries. Padding all to the longest would cost a hub's degree for each node."""
    pointers = pattern.compressed[0].long()
    lengths = pointers.diff()
    size_class = lengths.double().log2().ceil()
    blocks = []
    for size in size_class[lengths > 0].unique():
        members = (size_class == size).nonzero().flatten()
        slots = torch.arange(int(lengths[members].max()), device=members.device)
        for rows in members.split(max(1, _BLOCK_ENTRIES // len(slots))):
            real = slots < lengths[rows, None]
            blocks.append(RowBlock(rows, pointers[rows, None] + slots * real, real))
    return blocks


@reused
def _integer_weights(pattern: Pattern, weights: Tensor) -> list[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """Rows, columns, weights and half of each row's total. Sums of integers are exact, so ties fall one way."""
    prepared = []
    for rows, entries, real in row_blocks(pattern):
        shares = weights[entries].double() * real
        units = (shares * 2**30 / shares.sum(1, keepdim=True).clamp(min=1e-300)).long()
        prepared.append((rows, pattern.col[entries].flatten(), units, (units.sum(1, keepdim=True) + 1) // 2))
    return prepared


def weighted_median(matrix: SparseMatrix, h: Tensor) -> Tensor:
    """For each row and channel, the least neighbour's value at which the weight so far reaches half of the row's.

    The values chosen carry a gradient; the weights do not. Rows must not be empty.
    """
    nodes, channels = h.shape
    order = _ascending_nodes(h.detach().float().T.contiguous())
    # With the rank in the high bits and the weight in the low ones, a plain sort of integers orders both.
    ranks = torch.empty_like(order).scatter_(1, order, (torch.arange(nodes, device=h.device) << 32).expand_as(order))
    chosen = torch.zeros_like(order)
    weights = matrix.values.detach() if matrix.values.requires_grad else matrix.values
    for rows, columns, units, half in _integer_weights(matrix.pattern, weights):
        keys = sorted_in_place(ranks.gather(1, columns.expand(channels, -1)).view(channels, *units.shape).add_(units))
        place = torch.searchsorted((keys & _LOW_BITS).cumsum_(2), half.expand(channels, -1, -1).contiguous())
        chosen.index_copy_(1, rows, keys.gather(2, place).squeeze(2))
    return h.gather(0, order.gather(1, chosen >> 32).T)


def _ascending_nodes(values: Tensor) -> Tensor:
    """`values.argsort(1)`, through integers that order as the floats do."""
    bits = values.view(torch.int32)
    keys = (bits ^ ((bits >> 31) & (2**31 - 1))).long() << 32
    return sorted_in_place(keys.add_(torch.arange(values.shape[1], device=values.device))) & _LOW_BITS


def entry_distances(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """‖left_i - right_j‖ for each entry (i, j), without a vector for each entry."""
    return _Distances.apply(pattern, left, right)


class _Distances(torch.autograd.Function):
    """In double precision, since the expansion of a square cancels. The gradient at distance 0 is 0."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern, dtype, left, right = pattern, left.dtype, left.double(), right.double()
        sizes = left.square().sum(1).index_select(0, pattern.row) + right.square().sum(1).index_select(0, pattern.col)
        squares = sizes - 2 * pattern.sampled_product(left, right)
        distances = torch.where(squares > 1e-13 * sizes, squares, 0).sqrt()
        ctx.save_for_backward(left, right, distances)
        return distances.to(dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        left, right, distances = ctx.saved_tensors
        pull = SparseMatrix(ctx.pattern, torch.where(distances > 0, grad / distances, 0))
        to_left = pull.row_sums()[:, None] * left - pull.times(right)
        to_right = pull.T.row_sums()[:, None] * right - pull.T.times(left)
        return None, to_left.to(grad.dtype), to_right.to(grad.dtype)


def distance_sums(matrix: SparseMatrix, h: Tensor) -> Tensor:
    """Σ_l a_il ‖h_j - h_l‖ for each entry (i, j): how far j lies from the other neighbours of i."""
    return _DistanceSums.apply(matrix.pattern, matrix.values, h)


class _DistanceSums(torch.autograd.Function):
    """The k x k distances of a row exist for one block at a time, and are computed again for the gradient."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, weights: Tensor, h: Tensor) -> Tensor:
        ctx.pattern, ctx.blocks = pattern, row_blocks(pattern)
        ctx.save_for_backward(weights, h)
        sums = torch.zeros_like(weights)
        for _, entries, real in ctx.blocks:
            distances = _block_distances(pattern.col[entries], h)[1]
            sums.index_add_(0, entries.flatten(), _row_products(distances, weights[entries] * real, real))
        return sums

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        weights, h = ctx.saved_tensors
        to_weights, to_h = torch.zeros_like(weights), torch.zeros_like(h)
        for _, entries, real in ctx.blocks:
            columns, outer, inner = ctx.pattern.col[entries], grad[entries] * real, weights[entries] * real
            points, distances = _block_distances(columns, h)
            if ctx.needs_input_grad[1]:
                to_weights.index_add_(0, entries.flatten(), _row_products(distances, outer, real))
            pull = torch.stack([outer, inner], 2) @ torch.stack([inner, outer], 1)
            pull.div_(distances).nan_to_num_(0, 0, 0)
            moves = torch.baddbmm(pull.sum(2, keepdim=True) * points, pull, points, alpha=-1)
            to_h.index_add_(0, columns.flatten(), moves.flatten(0, 1))
        return None, to_weights, to_h


def _block_distances(columns: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    points = h.index_select(0, columns.flatten()).view(*columns.shape, -1)
    points = points - points[:, :1]  # small numbers cancel less
    sizes = points.square().sum(2) * (1 - 1e-6)  # so that rounding leaves equal points at distance 0
    squares = (sizes[:, :, None] + sizes[:, None, :]).baddbmm_(points, points.mT, alpha=-2)
    return points, squares.clamp_(min=0).sqrt_()


def _row_products(distances: Tensor, vectors: Tensor, real: Tensor) -> Tensor:
    return ((vectors[:, None, :] @ distances).squeeze(1) * real).flatten()


def softened(matrix: SparseMatrix, costs: Tensor) -> SparseMatrix:
    """Each weight times exp(-cost), with every row scaled back to the total that it had."""
    pattern, weights = matrix.pattern, matrix.values
    present = torch.where(weights > 0, costs, torch.inf).detach()
    least = torch.segment_reduce(present, "min", offsets=pattern.compressed[0], unsafe=True)
    # An entry of weight 0 may cost less than all others; the cap keeps its gradient finite.
    tilted = matrix.with_values(weights * (least.index_select(0, pattern.row) - costs).clamp(max=20).exp())
    return tilted.scaled(matrix.row_sums() / tilted.row_sums().clamp(min=1e-18))


def heaviest(matrix: SparseMatrix, count: int) -> SparseMatrix:
    """The `count` largest entries of each row; among equals, those of the lower columns."""
    pattern = matrix.pattern
    pointers = pattern.compressed[0]
    if int(pointers.diff().max()) <= count:
        return matrix
    by_weight = matrix.values.argsort(descending=True, stable=True)
    by_row = by_weight[pattern.row[by_weight].argsort(stable=True)]
    place = torch.arange(len(by_row), device=by_row.device) - pointers[pattern.row]
    kept = by_row[place < count].sort().values
    return SparseMatrix(Pattern(pattern.row[kept], pattern.col[kept], pattern.shape), matrix.values[kept])
