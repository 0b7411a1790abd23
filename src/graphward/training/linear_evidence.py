"""The weights of a linear model, read from its answers."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.support.errors import GraphwardError
from graphward.training.inference import predict


def class_evidence(model: nn.Module, x: Tensor) -> Tensor:
    """Q = X W of a linear model: what each node's own features say about each class, without propagation or bias."""

    def alone(features: Tensor) -> Tensor:
        return predict(model, Data(x=features, edge_index=torch.empty(2, 0, dtype=torch.long, device=x.device)))

    probe = torch.randn(8, x.shape[1], generator=torch.Generator().manual_seed(0)).to(x.device)
    plus, minus, bias = (alone(probe * sign) for sign in (1, -1, 0))
    if not torch.allclose(plus - bias, bias - minus, atol=1e-4 * float(plus.abs().max())):
        raise GraphwardError(
            f"This needs the weights of a linear model such as sgc, and {type(model).__name__} is not one."
        )
    return alone(x) - bias[0]
