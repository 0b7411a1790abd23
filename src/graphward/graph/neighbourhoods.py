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
# So do this many keys of a median. Few channels and many entries make the best use of the ranks that are read.
_MOST_KEYS = 2**17
_LOW_BITS = 2**32 - 1
# A median counts a row's heaviest weight as this many units, which fit in 16 bits and divide by 1 to 10.
_UNITS = 65_520
# Up to this many numbers, subtracting the two ends of each entry is the faster way to its distance.
_MOST_DIFFERENCES = 2**18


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
def row_blocks(pattern: Pattern, most_entries: int = _BLOCK_ENTRIES) -> list[RowBlock]:
    """Every row that has entries. Padding all to the longest would cost a hub's degree for each node."""
    pointers = pattern.compressed[0].long()
    lengths = pointers.diff()
    # On a CPU the padding of a large graph costs more than further blocks do.
    classes_per_doubling = 4 if lengths.is_cpu and len(pattern.col) > 8 * _BLOCK_ENTRIES else 1
    size_class = (lengths.double().log2() * classes_per_doubling).ceil()
    blocks = []
    for size in size_class[lengths > 0].unique():
        members = (size_class == size).nonzero().flatten()
        slots = torch.arange(int(lengths[members].max()), device=members.device)
        for rows in members.split(max(1, most_entries // len(slots))):
            real = slots < lengths[rows, None]
            blocks.append(RowBlock(rows, pointers[rows, None] + slots * real, real))
    return blocks


@reused
def _integer_weights(
    pattern: Pattern, weights: Tensor
) -> tuple[torch.dtype, Tensor, list[tuple[Tensor, Tensor, Tensor]]]:
    """The type of the keys, each row's place among the blocks, and the blocks' columns, weights and half totals.

    Sums of integers are exact, so ties fall one way.
    """
    blocks, prepared = row_blocks(pattern, _MOST_KEYS // 4), []
    fits = max(pattern.shape[1], *(block.real.shape[1] for block in blocks)) <= 2**15
    dtype = torch.int32 if fits else torch.int64
    for _, entries, real in blocks:
        shares = weights[entries].double() * real
        units = (shares * _UNITS / shares.amax(1, keepdim=True).clamp(min=1e-300)).round().to(dtype)
        prepared.append((pattern.col[entries].flatten(), units, (units.sum(1, keepdim=True, dtype=dtype) + 1) // 2))
    return dtype, torch.cat([block.rows for block in blocks]).argsort(), prepared


def weighted_median(matrix: SparseMatrix, h: Tensor) -> Tensor:
    """For each row and channel, the least neighbour's value at which the weight so far reaches half of the row's.

    The values chosen carry a gradient; the weights do not, and count to five digits. Rows must not be empty.
    """
    nodes, by_channel = len(h), h.T.contiguous()
    weights = matrix.values.detach() if matrix.values.requires_grad else matrix.values
    dtype, places, blocks = _integer_weights(matrix.pattern, weights)
    order = _ascending_nodes(by_channel.detach().float())
    # With the rank in the high bits and the weight in the low ones, a plain sort of integers orders both.
    ascending = torch.arange(nodes, dtype=dtype, device=h.device) << 16
    ranks, chosen = torch.empty_like(order, dtype=dtype).scatter_(1, order, ascending.expand_as(order)), []
    for columns, units, half in blocks:
        parts = ranks.split(max(1, _MOST_KEYS // len(columns))) if h.is_cpu else [ranks]
        halves = half.expand(len(parts[0]), -1, -1).contiguous()
        chosen.append(torch.cat([_middle_keys(part, columns, units, halves[: len(part)]) for part in parts]))
    medians = by_channel.gather(1, order.gather(1, (torch.cat(chosen, dim=1).squeeze(2) >> 16).long()))
    return medians.T.contiguous().index_select(0, places)


def _middle_keys(ranks: Tensor, columns: Tensor, units: Tensor, halves: Tensor) -> Tensor:
    keys = sorted_in_place(ranks.gather(1, columns.expand(len(ranks), -1)).view(-1, *units.shape).add_(units))
    return keys.gather(2, torch.searchsorted((keys & 0xFFFF).cumsum_(2), halves))


def _ascending_nodes(values: Tensor) -> Tensor:
    """`values.argsort(1)`, through integers that order as the floats do."""
    bits = values.view(torch.int32)
    keys = (bits ^ ((bits >> 31) & (2**31 - 1))).long() << 32
    return sorted_in_place(keys.add_(torch.arange(values.shape[1], device=values.device))) & _LOW_BITS


def entry_distances(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """‖left_i - right_j‖ for each entry (i, j). On a large graph it makes no vector for each entry."""
    return _Distances.apply(pattern, left, right)


def _expanded_squares(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """‖left_i‖² + ‖right_j‖² - 2 left_i · right_j, which cancels and so needs double precision."""
    of_rows, of_columns = (torch.linalg.vector_norm(each, dim=1).square_() for each in (left, right))
    sizes = of_rows.index_select(0, pattern.row).add_(of_columns.index_select(0, pattern.col))
    # Less a margin for rounding, so that equal points are at distance 0.
    return sizes.mul_(1 - 1e-13).sub_(pattern.sampled_product(left, right), alpha=2)


class _Distances(torch.autograd.Function):
    """The gradient at distance 0 is 0."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        if len(pattern.row) * left.shape[1] <= _MOST_DIFFERENCES:
            distances = left.index_select(0, pattern.row).sub_(right.index_select(0, pattern.col)).norm(dim=1)
        else:
            distances = _expanded_squares(pattern, left.double(), right.double()).to(left.dtype).clamp_(min=0).sqrt_()
        ctx.pattern = pattern
        ctx.save_for_backward(left, right, distances)
        return distances

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        left, right, distances = ctx.saved_tensors
        pull = SparseMatrix(ctx.pattern, (grad / distances).nan_to_num_(0, 0, 0))
        to_left, to_right = (
            (row_totals(matrix.pattern, matrix.values)[:, None] * own).sub_(matrix.times(other))
            for matrix, own, other in ((pull, left, right), (pull.T, right, left))
        )
        return None, to_left, to_right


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
    present, totals = torch.where(weights > 0, costs.detach(), torch.inf), row_totals(pattern, weights)
    least = torch.segment_reduce(present, "min", offsets=pattern.compressed[0], unsafe=True)
    # An entry of weight 0 may cost less than all others; the cap keeps its gradient finite.
    tilted = weights * (least.index_select(0, pattern.row) - costs).clamp(max=20).exp()
    return matrix.with_values(tilted).scaled(totals / row_totals(pattern, tilted).clamp(min=1e-18))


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
