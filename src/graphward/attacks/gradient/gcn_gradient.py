"""A GCN's gradient for pairs that are not in the graph. It has low rank, so those pairs need no forward pass."""

from dataclasses import replace
from typing import cast

import torch
from torch import Tensor

from graphward.attacks.gradient.model_attack import Objective
from graphward.attacks.pair_gradient import PairGradient
from graphward.classifiers.relaxed import Relaxed
from graphward.graph.features import compact, node_features
from graphward.graph.sparse import SparseMatrix
from graphward.models.gcn import GCN, GCNLayer


def on_plain_gcn(objective: Objective) -> Objective | None:
    """The same objective with Graphward's GCN as its model, if that is all there is to the model."""
    model = objective.model
    if isinstance(model, Relaxed) and model.is_bare:
        objective = replace(objective, model=model.models[0], x=node_features(model.graph))
    return objective if type(objective.model) is GCN else None


def gcn_gradient(objective: Objective, normalised: SparseMatrix) -> tuple[float, PairGradient]:
    """The loss and its gradient. Each layer's Â @ messages adds (the gradient of that product) @ messages.T to dÂ."""
    model = cast(GCN, objective.model)
    messages: list[Tensor] = []
    products: list[Tensor] = []
    for layer in cast(list[GCNLayer], [model.first, *model.later]):
        messages.append(layer.linear(products[-1].relu() if products else compact(objective.x)))
        products.append((normalised @ messages[-1] + layer.bias).requires_grad_())
    gradients = torch.autograd.grad(loss := objective.loss(products[-1]), products)
    return loss.item(), PairGradient(normalised, torch.cat(gradients, dim=1), torch.cat(messages, dim=1).detach())
