"""GAT (Veličković et al., ICLR 2018). Edge weights scale the attention, so a weight of 0 is an absent edge."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from graphward.graph.adjacency import adjacency
from graphward.graph.features import Matrix
from graphward.graph.reuse import reused
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.models.layers import Dropout, Linear, layer_widths
from graphward.models.stack import LayerStack
from graphward.support.errors import check_count


@reused
def _block_per_head(pattern: Pattern, heads: int) -> Pattern:
    """The pattern repeated along the diagonal, so that all heads share one sparse product."""
    nodes = pattern.shape[0]
    offset = torch.arange(heads, device=pattern.row.device)[:, None] * nodes
    return Pattern((pattern.row + offset).flatten(), (pattern.col + offset).flatten(), (heads * nodes,) * 2)


class GATLayer(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.linear = Linear(in_channels, out_channels)
        # For each head, one column scores a node as the receiver and one as the sender.
        attention = nn.init.xavier_uniform_(torch.empty(2 * heads, out_channels // heads))
        self.attention = nn.Parameter(attention.view(heads, 2, -1).transpose(1, 2).contiguous())
        self.dropout = Dropout(dropout)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
        nodes = h.shape[0]
        graph = adjacency(edge_index, edge_weight, nodes, True)
        blocks = _block_per_head(graph.pattern, self.heads)
        messages = self.linear(h).view(nodes, self.heads, -1).transpose(0, 1).contiguous()
        receiver, sender = (messages @ self.attention).view(-1, 2).T.contiguous()
        scores = leaky_relu(receiver.index_select(0, blocks.row) + sender.index_select(0, blocks.col), 0.2)
        highest = torch.segment_reduce(scores.detach(), "max", offsets=blocks.compressed[0], unsafe=True)
        weights = (scores - highest.index_select(0, blocks.row)).exp()
        if edge_weight is not None:
            weights = weights * graph.values.repeat(self.heads)
        attention = SparseMatrix(blocks, weights)
        total = attention @ weights.new_ones(blocks.shape[0], 1)
        out = self.dropout(attention) @ messages.flatten(0, 1) / total.clamp(min=1e-30)
        return out.view(self.heads, nodes, -1).transpose(0, 1).flatten(1) + self.bias


class GAT(LayerStack):
    """`hidden` is the width of one head. The last layer has a single head."""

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
        super().__init__(stack, dropout, input_dropout=dropout, activation=nn.ELU())
