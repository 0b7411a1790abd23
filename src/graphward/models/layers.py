"""Building blocks that accept sparse features as well as dense ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import inverse_power
from graphward.graph.features import Matrix, compact, scale_rows
from graphward.graph.neighbourhoods import narrow_transposing
from graphward.graph.reuse import reused
from graphward.graph.sparse import SparseMatrix
from graphward.support.errors import check_count, check_number


class Linear(nn.Module):
    """x @ weight with Glorot's initialisation. The weight is in x out, the layout a sparse product wants."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_channels, out_channels)))

    def forward(self, x: Matrix) -> Tensor:
        return x @ self.weight


class AffineLayer(nn.Module):
    """The weight and bias of a layer. A subclass's `forward` says what happens between the two."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels))


class Dropout(nn.Module):
    """Dropout that cuts several decisions from each random draw: on a CPU, drawing is most of its cost."""

    def __init__(self, share: float, key: str = "model.dropout") -> None:
        super().__init__()
        self.share = check_number(key, share, 0, 1)

    @property
    def is_active(self) -> bool:
        return self.training and self.share > 0

    def forward(self, x: Matrix) -> Matrix:
        if not self.is_active:
            return x
        if isinstance(x, SparseMatrix):
            return next(self._thinned(x, [self._kept_by_draws(x.values)]))
        return x * self.draws(x).to(x.dtype).ge_(self._least_kept).div_(1 - self.share)

    def copies(self, x: Matrix, count: int) -> Iterator[Matrix]:
        """`count` draws of `forward`. Those of a sparse matrix share the work of transposing."""
        if not (self.is_active and isinstance(x, SparseMatrix)):
            yield from (self(x) for _ in range(count))
            return
        for start in range(0, count, 8):
            yield from self._thinned(x, [self.kept(x.values) for _ in range(min(8, count - start))])

    def _thinned(self, x: SparseMatrix, kept: list[Tensor]) -> Iterator[SparseMatrix]:
        draws = _Draws(_divided(x, 1 - self.share), reduce(lambda high, low: low.add(high, alpha=2), reversed(kept)))
        return (_Thinned(x.pattern, masked(draws.whole.values, own), draws, draw) for draw, own in enumerate(kept))

    @property
    def _least_kept(self) -> float:
        return self.share * 2**16 - 2**15

    def kept(self, values: Tensor) -> Tensor:
        """A byte for each value: 1 if it is kept, and else 0. At the usual share, one bit decides."""
        if self.share != 0.5:
            return self._kept_by_draws(values)
        bits = _random_words(-(-values.numel() // 64), values.device) >> torch.arange(8, device=values.device)[:, None]
        return bits.bitwise_and_(0x0101010101010101).view(torch.uint8).flatten()[: values.numel()].view(values.shape)

    def _kept_by_draws(self, values: Tensor) -> Tensor:
        return self.draws(values).ge_(min(math.ceil(self._least_kept), 2**15 - 1)).to(torch.uint8)

    def draws(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A random 16-bit number for each entry."""
        return _random_words(-(-x.numel() // 4), x.device, generator).view(torch.int16)[: x.numel()].view(x.shape)


def _random_words(count: int, device: torch.device, generator: torch.Generator | None = None) -> Tensor:
    return torch.empty(count, dtype=torch.int64, device=device).random_(-(2**63), None, generator=generator)


def masked(values: Tensor, kept: Tensor) -> Tensor:
    return kept.to(values.dtype).mul_(values)


@reused
def _divided(matrix: SparseMatrix, divisor: float) -> SparseMatrix:
    return matrix.with_values(matrix.values / divisor)


@dataclass(frozen=True, eq=False)
class _Draws:
    """Up to eight draws of dropout on `whole`, as a byte for each entry whose bits say which draws keep it."""

    whole: SparseMatrix
    bits: Tensor

    @cached_property
    def transposed_bits(self) -> Tensor:
        """Bytes stay in the processor's cache while they are reordered, where the values would not."""
        return self.bits.index_select(0, narrow_transposing(self.whole.pattern))

    def transposed(self, draw: int) -> SparseMatrix:
        kept = (self.transposed_bits & (1 << draw)).clamp_(max=1)
        return self.whole.T.with_values(masked(self.whole.T.values, kept))


@dataclass(frozen=True, eq=False)
class _Thinned(SparseMatrix):
    """A matrix after dropout, whose product keeps only the bits for its gradient."""

    draws: _Draws
    draw: int

    def __matmul__(self, dense: Tensor) -> Tensor:
        return super().__matmul__(dense) if self.values.requires_grad else _ThinnedProduct.apply(self, dense)


class _ThinnedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: _Thinned, dense: Tensor) -> Tensor:
        ctx.draws, ctx.draw = matrix.draws, matrix.draw
        return matrix.times(dense)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.draws.transposed(ctx.draw).times(grad)


def layer_widths(in_channels: int, hidden: int, out_channels: int, layers: int) -> list[tuple[int, int]]:
    inner = [check_count("model.hidden", hidden, 1)] * (check_count("model.layers", layers, 1) - 1)
    return list(zip([in_channels, *inner], [*inner, out_channels], strict=True))


@reused
def unit_sum_rows(x: Tensor) -> Matrix:
    """The features with each row divided by the sum of its absolute values."""
    features = compact(x)
    if isinstance(features, SparseMatrix):
        sums = features.with_values(features.values.abs()).row_sums()
    else:
        sums = features.abs().sum(1)
    return scale_rows(features, inverse_power(sums, 1))
