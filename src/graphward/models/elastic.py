"""ElasticGNN (Liu et al., ICML 2021): smooths a perceptron's logits H, but lets them jump across a few edges.

A primal-dual iteration minimises ½ ‖F - H‖² + (λ2 / 2) tr(Fᵀ (I - Â) F) + λ1 Σ_e ‖(B F)_e‖, where BᵀB = I - Â.
"""

import torch
from torch import Tensor, nn

from graphward.graph.adjacency import gcn_adjacency, inverse_power
from graphward.graph.reuse import reused
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.graph.undirected import mirrored, weighted_pairs
from graphward.models.mlp import MLP
from graphward.support.errors import check_choice, check_count, check_number


@reused
def _operators(
    edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int
) -> tuple[SparseMatrix, SparseMatrix, Tensor]:
    """Â, B without its factor √w on each row, and w as a column."""
    pairs, weight = weighted_pairs(edge_index, edge_weight, num_nodes)
    edges, weights = mirrored(pairs, weight)
    scale = inverse_power(weights.new_ones(num_nodes).index_add(0, edges[1], weights), 0.5)
    rows = torch.arange(len(weight), device=weight.device).repeat_interleave(2)
    values = (scale[pairs.T] * scale.new_tensor([1, -1])).flatten()
    incidence = SparseMatrix(Pattern(rows, pairs.T.flatten(), (len(weight), num_nodes)), values)
    return gcn_adjacency(edges, weights, num_nodes), incidence, weight[:, None]


class ElasticGNN(nn.Module):
    """Smooths a perceptron's logits over the graph, but lets them differ sharply across a few edges.

    Paper: Liu et al., ICML 2021.

    Args:
        hidden: The width of the perceptron's hidden layer.
        dropout: The share of the input features and of the hidden units that training drops.
        steps: The number of smoothing steps.
        lambda1: The weight of the ℓ1 penalty on the differences across edges, which tolerates a few large ones.
        lambda2: The weight of the squared penalty on those differences, which smooths as APPNP does.
        norm: With `l21`, the ℓ1 penalty takes all classes of an edge together. With `l1` it takes each alone.

    Example:
        >>> from graphward.models import ElasticGNN
        >>> model = ElasticGNN(in_channels=data.num_features, out_channels=3, lambda1=6.0)
        >>> model(data.x, data.edge_index).shape
        torch.Size([200, 3])
    """

    hops = None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 64,
        dropout: float = 0.5,
        steps: int = 10,
        lambda1: float = 3.0,
        lambda2: float = 3.0,
        norm: str = "l21",
    ) -> None:
        super().__init__()
        self.steps = check_count("model.steps", steps, 1)
        self.lambda1 = check_number("model.lambda1", lambda1)
        self.lambda2 = check_number("model.lambda2", lambda2)
        self.norm = check_choice("model.norm", norm, ("l21", "l1"))
        self.mlp = MLP(in_channels, out_channels, hidden, 2, dropout, input_dropout=dropout)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        matrix, incidence, weight = _operators(edge_index, edge_weight, len(x))
        gamma = 1 / (1 + self.lambda2)
        logits = own = self.mlp(x, edge_index)
        # `dual` is the paper's variable times √w, which keeps the gradient finite at an edge of weight 0.
        dual, pull = own.new_zeros(len(weight), own.shape[1]), torch.zeros_like(own)
        rate, radius = weight / (2 * gamma), (self.lambda1**2 * weight).clamp(min=1e-20).sqrt()
        for _ in range(self.steps):
            smooth = (matrix @ logits).lerp(own, gamma)
            dual = self._project(dual.addcmul(rate, incidence @ (smooth - pull)), radius)
            pull = gamma * (incidence.T @ dual)
            logits = smooth - pull
        return logits

    def _project(self, dual: Tensor, radius: Tensor) -> Tensor:
        if self.norm == "l1":
            return dual.clamp(-radius, radius)
        return dual * (radius / torch.linalg.vector_norm(dual, dim=1, keepdim=True).maximum(radius))
