"""Pro-GNN's training: each epoch takes one proximal gradient step on the graph, and then trains the GCN on it."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from graphward.graph.adjacency import adjacency, inverse_power
from graphward.graph.factored import FactoredAdjacency
from graphward.graph.features import compact
from graphward.models.prognn import ProGNN
from graphward.training.module import NodeClassifier
from graphward.training.shrinkage import SingularValueShrinkage

_MOMENTUM = 0.9
_DEGREE_OFFSET = 1e-3  # keeps the Laplacian finite at a node that has lost all its edges


class GraphLearner(NodeClassifier):
    model: ProGNN

    def on_train_start(self) -> None:
        model, nodes = self.model, self.data.num_nodes
        model.correction = torch.zeros(nodes, nodes, device=self.device)
        super().on_train_start()
        x, edge_index, *weight = self.inputs
        self.observed = adjacency(edge_index, weight[0] if weight else None, nodes).to_dense().clamp_(0, 1)
        if model.symmetric:
            self.observed = (self.observed + self.observed.T) / 2
        self.graph = self.observed.clone()
        self.velocity, self.work = torch.zeros_like(self.graph), torch.empty_like(self.graph)
        self.feature_products = compact(x) @ x.to_dense().T if model.smoothness else None
        self.shrink = SingularValueShrinkage(model.graph_lr * model.beta, tracking=model.solver == "tracking")

    @property
    def network(self) -> torch.nn.Module:
        return self.model.gcn

    def training_step(self, epoch: int, _: int) -> None:
        self.update_graph()
        self.use_graph(self.graph)
        losses = [self.update(epoch) for _ in range(self.model.gcn_steps)]
        self.end_epoch(losses[-1])

    def use_graph(self, graph: Tensor) -> None:
        self.inputs, self._stem = (self.inputs[0], _Dense((graph,))), None

    def update_graph(self) -> None:
        model, graph = self.model, self.graph
        self.update_velocity()
        graph.sub_(self.velocity, alpha=model.graph_lr)
        if model.beta:
            self.shrink(graph)
        graph.sub_(model.graph_lr * model.alpha).clamp_(0, 1)  # the L1 step: what it would move up is clipped anyway
        torch.sub(graph, self.observed, out=model.correction)

    def update_velocity(self) -> None:
        """Add the gradient of the smooth terms: ‖T - A‖_F + γ CE + λ tr(Xᵀ L X).

        Most of it has a low rank. Those parts go in with one product, and no n x n array is made.
        """
        model, velocity = self.model, self.velocity
        left, right = self.loss_gradient()
        if self.feature_products is not None:
            scale, by_degree = smoothness_terms(self.graph, self.feature_products, self.work)
            ones = torch.ones_like(scale)
            left = torch.column_stack([left, model.smoothness / 2 * by_degree, ones])
            right = torch.column_stack([right, ones, model.smoothness / 2 * by_degree])
        if model.symmetric:
            left, right = torch.cat([left, right], dim=1) / 2, torch.cat([right, left], dim=1)
        velocity.addmm_(left, right.T, beta=_MOMENTUM)
        if self.feature_products is not None:
            velocity.addcmul_(self.feature_products, torch.outer(-model.smoothness * scale, scale, out=self.work))
        direction = model.correction
        if model.symmetric:
            direction = torch.add(direction, direction.T, out=self.work).div_(2)
        velocity.addcmul_(direction, inverse_power(model.correction.norm(dim=1).norm(), 1))

    def loss_gradient(self) -> tuple[Tensor, Tensor]:
        """L and R such that the gradient of γ CE in T is L Rᵀ: each product T H adds its own gradient times Hᵀ."""
        graph = _Watched((self.graph,))
        logits = self.model.eval().gcn(self.inputs[0], graph)
        operands, products = zip(*graph.products, strict=True)
        gradients = torch.autograd.grad(self.model.gamma * self.supervised_loss(logits), products)
        return torch.cat(gradients, dim=1), torch.cat(operands, dim=1).detach()


class _Dense(FactoredAdjacency):
    def __matmul__(self, dense: Tensor) -> Tensor:
        """Transposed, since a few rows multiply up to four times as fast as a few columns."""
        return (dense.T.contiguous() @ self.factors[0].T).T


@dataclass(frozen=True, eq=False)
class _Watched(_Dense):
    """Keeps each operand with its product."""

    products: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    def __matmul__(self, dense: Tensor) -> Tensor:
        self.products.append((dense, super().__matmul__(dense).requires_grad_()))
        return self.products[-1][1]

    @cached_property
    def scale(self) -> Tensor:
        return (self @ torch.ones_like(self.factors[0][:, :1]) + 1).rsqrt()


def smoothness_terms(graph: Tensor, products: Tensor, work: Tensor) -> tuple[Tensor, Tensor]:
    """s and b such that (b_i + b_j) / 2 - s_i s_j `products`_ij is the gradient of tr(Xᵀ L X).

    L is the normalised Laplacian of (T + Tᵀ) / 2, and `products` is X Xᵀ. It overwrites `work`.
    """
    scale = ((graph.sum(0) + graph.sum(1)) / 2 + _DEGREE_OFFSET).rsqrt()
    torch.mul(graph, products, out=work)
    return scale, _DEGREE_OFFSET * products.diagonal() * scale**4 + scale**3 * (work @ scale + scale @ work) / 2
