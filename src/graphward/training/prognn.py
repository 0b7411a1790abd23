"""Pro-GNN's training: each epoch takes one proximal gradient step on the graph, and then trains the GCN on it."""

import torch
from torch import Tensor

from graphward.graph.adjacency import adjacency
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
        self.velocity = torch.zeros_like(self.graph)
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
        self.inputs, self._stem = (self.inputs[0], FactoredAdjacency((graph,))), None

    def update_graph(self) -> None:
        model, graph = self.model, self.graph
        self.velocity.mul_(_MOMENTUM).add_(self.graph_gradient())
        graph.sub_(self.velocity, alpha=model.graph_lr)
        if model.beta:
            self.shrink(graph)
        graph.sub_(model.graph_lr * model.alpha).clamp_(0, 1)  # the L1 step: what it would move up is clipped anyway
        torch.sub(graph, self.observed, out=model.correction)

    def graph_gradient(self) -> Tensor:
        """Of the smooth terms: ‖T - A‖_F + γ CE + λ tr(Xᵀ L X)."""
        model, graph = self.model, self.graph.detach().requires_grad_()
        model.eval()
        self.use_graph(graph)
        (gradient,) = torch.autograd.grad(model.gamma * self.supervised_loss(self.logits()), graph)
        if distance := float(model.correction.norm(dim=1).norm()):
            gradient.add_(model.correction, alpha=1 / distance)
        if self.feature_products is not None:
            gradient.add_(smoothness_gradient(self.graph, self.feature_products), alpha=model.smoothness)
        return (gradient + gradient.T).div_(2) if model.symmetric else gradient


def smoothness_gradient(graph: Tensor, products: Tensor) -> Tensor:
    """Of tr(Xᵀ L X), with L the normalised Laplacian of (T + Tᵀ) / 2 and `products` = X Xᵀ, in O(n²)."""
    scale = ((graph.sum(0) + graph.sum(1)) / 2 + _DEGREE_OFFSET).rsqrt()
    work = graph * products
    by_degree = _DEGREE_OFFSET * products.diagonal() * scale**4 + scale**3 * (work @ scale + scale @ work) / 2
    return torch.mul(products, scale, out=work).mul_(-scale[:, None]).add_(by_degree / 2).add_(by_degree[:, None] / 2)
