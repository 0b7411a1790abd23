"""The surrogate of Nettack, Metattack and GUARD: Z = Â² X W0 W1, a GCN without activation or bias."""

import copy

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.features import Matrix
from graphward.models.layers import Linear
from graphward.models.stack import LayerStack
from graphward.support.errors import GraphwardError


class _Propagation(Linear):
    def forward(self, h: Matrix, edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:  # type: ignore[override]
        return gcn_adjacency(edge_index, edge_weight, h.shape[0]) @ super().forward(h)


class LinearGCN(LayerStack):
    def __init__(self, in_channels: int, out_channels: int, hidden: int = 16, dropout: float = 0.5) -> None:
        layers = [_Propagation(in_channels, hidden), _Propagation(hidden, out_channels)]
        super().__init__(layers, dropout, activation=nn.Identity())


@torch.no_grad()
def class_evidence(model: nn.Module, x: Tensor) -> Tensor:
    """Q = X W of a linear model: what each node's own features say about each class, without propagation or bias."""
    model = copy.deepcopy(model).eval()
    no_edges = torch.empty(2, 0, dtype=torch.long, device=x.device)
    probe = torch.randn(8, x.shape[1], generator=torch.Generator().manual_seed(0)).to(x.device)
    plus, minus, bias = (model(probe * sign, no_edges) for sign in (1, -1, 0))
    if not torch.allclose(plus - bias, bias - minus, atol=1e-4 * float(plus.abs().max())):
        raise GraphwardError(
            f"This needs the weights of a linear model such as sgc, and {type(model).__name__} is not one."
        )
    return model(x, no_edges) - bias[0]
