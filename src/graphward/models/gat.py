"""GAT (Veličković et al., ICLR 2018). Edge weights scale the attention, so a weight of 0 is an absent edge."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, leaky_relu_

from graphward.graph.adjacency import adjacency
from graphward.graph.features import Matrix
from graphward.graph.neighbourhoods import narrow_rows, narrow_transposing, neighbour_maxima, row_totals, rows_of
from graphward.graph.reuse import reused
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.models.layers import Dropout, Linear, layer_widths, masked
from graphward.models.stack import LayerStack
from graphward.support.errors import check_count

_SLOPE = 0.2
# Heads share a sparse product up to this many entries. Beyond it, their arrays would leave the processor's cache.
_MOST_ENTRIES = 2**18


@reused
def _block_per_head(pattern: Pattern, heads: int) -> Pattern:
    """The pattern repeated along the diagonal."""
    (rows, columns), head = pattern.shape, torch.arange(heads, device=pattern.row.device)[:, None]
    row, col = (pattern.row + head * rows).flatten(), (pattern.col + head * columns).flatten()
    return Pattern(row, col, (heads * rows, heads * columns))


@reused
def _entries_of(pattern: Pattern, nodes: Tensor) -> Tensor:
    return SparseMatrix(pattern, torch.arange(len(pattern.row), device=nodes.device)).rows(nodes).values


class _Attention(torch.autograd.Function):
    """The mean of the messages, weighted by weight_ij · exp(leaky_relu(receiver_i + sender_j)), with dropout.

    `highest` is each row's greatest exponent. It cancels, and keeps the powers finite.
    Dropout leaves the entries in `kept`, and multiplies them by `scale`.
    """

    @staticmethod
    def forward(
        ctx: Any,
        pattern: Pattern,
        scale: float,
        highest: Tensor,
        receiver: Tensor,
        sender: Tensor,
        messages: Tensor,
        kept: Tensor | None,
        weights: Tensor | None,
    ) -> Tensor:
        row, col = narrow_rows(pattern), pattern.compressed[1]
        scores = leaky_relu_(receiver.index_select(0, row).add_(sender.index_select(0, col)), _SLOPE)
        powers = highest.index_select(0, row).sub_(scores).mul_(-math.log2(math.e)).exp2_()
        shares = powers if weights is None else powers * weights
        totals = row_totals(pattern, shares).clamp_(min=1e-30)[:, None]
        heard = shares if kept is None else masked(shares, kept)
        ctx.pattern, ctx.scale = pattern, scale
        out = SparseMatrix(pattern, heard).times(messages).mul_(ctx.scale / totals)
        ctx.save_for_backward(scores, powers, shares, kept, heard, totals, messages, out)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        scores, powers, shares, kept, heard, totals, messages, out = ctx.saved_tensors
        pattern, to_sums = ctx.pattern, grad * (ctx.scale / totals)
        to_heard = pattern.sampled_product(to_sums, messages)
        to_shares = to_heard if kept is None else masked(to_heard, kept)
        to_shares.sub_((grad * out / totals).sum(1).index_select(0, narrow_rows(pattern)))
        to_weights = to_shares * powers if ctx.needs_input_grad[-1] else None
        to_scores = torch.ops.aten.leaky_relu_backward(to_shares.mul_(shares), scores, _SLOPE, True)
        to_sender = grad.new_zeros(len(messages)).scatter_add_(0, pattern.col, to_scores)
        to_messages = SparseMatrix(pattern.transposed[0], heard.index_select(0, narrow_transposing(pattern))).times(
            to_sums
        )
        return None, None, None, row_totals(pattern, to_scores), to_sender, to_messages, None, to_weights


class GATLayer(nn.Module):
    takes_nodes = True  # see LayerStack

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.linear = Linear(in_channels, out_channels)
        # For each head, one column scores a node as the receiver and one as the sender.
        attention = nn.init.xavier_uniform_(torch.empty(2 * heads, out_channels // heads))
        self.attention = nn.Parameter(attention.view(heads, 2, -1).transpose(1, 2).contiguous())
        self.dropout = Dropout(dropout)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None, nodes: Tensor | None = None) -> Tensor:
        whole = adjacency(edge_index, edge_weight, h.shape[0], True)
        graph = rows_of(whole, nodes)
        messages = self.linear(h).view(h.shape[0], self.heads, -1).transpose(0, 1).contiguous()
        receiver, sender = (self.attention.mT @ messages.mT).unbind(1)  # heads x nodes
        receiver = receiver if nodes is None else receiver.index_select(1, nodes)
        highest = leaky_relu(receiver.detach() + neighbour_maxima(graph.pattern, sender.T).T, _SLOPE)
        together = self.heads if not messages.is_cpu or self.heads * len(graph.values) <= _MOST_ENTRIES else 1
        blocks = graph.pattern if together == 1 else _block_per_head(graph.pattern, together)
        weights = None if edge_weight is None else graph.values.repeat(together)
        groups = [each.unflatten(0, (-1, together)).flatten(1, 2) for each in (highest, receiver, sender, messages)]
        kept: Any = [None] * self.heads
        if self.dropout.is_active:  # drawn for every row, so that a node's draw does not depend on `nodes`
            kept = self.dropout.kept(whole.values.expand(self.heads, -1))
            kept = kept if nodes is None else kept.index_select(1, _entries_of(whole.pattern, nodes))
            kept = kept.reshape(self.heads // together, -1)
        scale = 1 / (1 - self.dropout.share * self.dropout.is_active)
        outs = [_Attention.apply(blocks, scale, *group, weights) for group in zip(*groups, kept, strict=False)]
        return torch.cat([head for out in outs for head in out.chunk(together)], dim=1) + self.bias


class _ELU(nn.Module):
    """PyTorch's own takes ten times as long on a CPU, for digits near 0 that nothing here needs."""

    def forward(self, h: Tensor) -> Tensor:
        positive = h.relu()
        return (h - positive).exp() - 1 + positive


class GAT(LayerStack):
    """A graph attention network: each node learns how much to heed each of its neighbours.

    Edge weights scale the attention. Paper: Veličković et al., ICLR 2018.

    Args:
        hidden: The width of one head.
        heads: The number of heads in each hidden layer. The last layer has one.
        layers: The number of layers.
        dropout: The share of the features, of the hidden values and of the attention that training drops.

    Example:
        >>> from graphward.models import GAT
        >>> model = GAT(in_channels=data.num_features, out_channels=3, heads=4)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 8,
        heads: int = 8,
        layers: int = 2,
        dropout: float = 0.5,
    ) -> None:
        width = check_count("model.hidden", hidden, 1) * check_count("model.heads", heads, 1)
        *inner, last = layer_widths(in_channels, width, out_channels, layers)
        stack = [*(GATLayer(*widths, heads, dropout) for widths in inner), GATLayer(*last, 1, dropout)]
        super().__init__(stack, dropout, input_dropout=dropout, activation=_ELU())
