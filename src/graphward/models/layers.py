"""Building blocks that accept sparse features as well as dense ones."""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import inverse_power
from graphward.graph.features import Matrix, compact, scale_rows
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
    """Dropout that cuts four decisions from each random draw: on a CPU, drawing is most of its cost."""

    def __init__(self, share: float, key: str = "model.dropout") -> None:
        super().__init__()
        self.share = check_number(key, share, 0, 1)

    def forward(self, x: Matrix) -> Matrix:
        if not self.training or self.share == 0:
            return x
        if isinstance(x, SparseMatrix):
            return x.with_values(self._drop(x.values))
        return self._drop(x)

    def _drop(self, x: Tensor) -> Tensor:
        return x * self.draws(x).to(x.dtype).ge_(self.share * 2**16 - 2**15).div_(1 - self.share)

    def draws(self, x: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A random 16-bit number for each entry."""
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64, device=x.device)
        return words.random_(-(2**63), None, generator=generator).view(torch.int16)[: x.numel()].view(x.shape)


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
