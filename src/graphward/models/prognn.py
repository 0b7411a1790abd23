"""Pro-GNN (Jin et al., KDD 2020): a GCN on a dense graph T that is learned with it.

T minimises ‖T - A‖_F + α ‖T‖₁ + β ‖T‖_* + γ CE + λ tr(Xᵀ L X). `graphward.training.prognn` does the learning.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.graph.adjacency import adjacency
from graphward.graph.factored import FactoredAdjacency
from graphward.models.gcn import GCN
from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag, check_number
from graphward.support.memory import require_memory

# The n x n matrices that training holds at its peak, the decomposition's workspace included.
_MATRICES = 18


class ProGNN(nn.Module):
    """Learns a sparse, low-rank and smooth graph T together with a GCN that runs on it.

    It keeps the correction T - A, and adds it to whichever graph it is given, so later flips land on T as they are.
    Memory grows as n², and time as n³. Paper: Jin et al., KDD 2020.

    Args:
        hidden: The width of the GCN's hidden layer.
        dropout: The share of the hidden units that training drops.
        alpha: The weight of the L1 norm of T, which makes it sparse.
        beta: The weight of the nuclear norm of T, which lowers its rank. With 0 nothing is decomposed.
        gamma: The weight of the GCN's loss.
        smoothness: The paper's λ: the weight of the differences between the features of linked nodes.
        graph_lr: The learning rate of T.
        gcn_steps: The GCN's updates after each update of T.
        symmetric: Whether T is kept symmetric.
        solver: `tracking` refines the last epoch's singular vectors once few are left. `exact` always decomposes T.

    Example:
        >>> from graphward.models import ProGNN
        >>> from graphward.training import Recipe
        >>> graphward.Classifier(ProGNN, recipe=Recipe(epochs=5)).fit(data).predict(data).shape
        torch.Size([200, 3])
    """

    hops = None
    knows_nodes = True  # the correction is by node number, so new nodes come after those that it learned on

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int = 16,
        dropout: float = 0.5,
        alpha: float = 5e-4,
        beta: float = 1.5,
        gamma: float = 1.0,
        smoothness: float = 1e-3,
        graph_lr: float = 0.01,
        gcn_steps: int = 2,
        symmetric: bool = False,
        solver: str = "tracking",
    ) -> None:
        super().__init__()
        self.alpha = check_number("model.alpha", alpha)
        self.beta = check_number("model.beta", beta)
        self.gamma = check_number("model.gamma", gamma)
        self.smoothness = check_number("model.smoothness", smoothness)
        self.graph_lr = check_number("model.graph_lr", graph_lr, ends="()")
        self.gcn_steps = check_count("model.gcn_steps", gcn_steps, 1)
        self.symmetric = check_flag("model.symmetric", symmetric)
        self.solver = check_choice("model.solver", solver, ("tracking", "exact"))
        self.gcn = GCN(in_channels, out_channels, hidden, 2, dropout)
        # The authors' initialisation, much wider than Glorot's: their small learning rate was tuned with it.
        for weight in self.gcn.parameters():
            nn.init.uniform_(weight, -(weight.shape[-1] ** -0.5), weight.shape[-1] ** -0.5)
        self.correction: Tensor
        self.register_buffer("correction", torch.zeros(()))
        self.register_load_state_dict_pre_hook(_make_room_for_correction)

    def check(self, data: Data) -> None:
        instead = "defense=talos model=gcn also cleans the graph, in linear memory."
        require_memory(4 * _MATRICES * data.num_nodes**2, f"model=prognn on {data.num_nodes:,} nodes", instead)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        new = len(x) - len(self.correction) if self.correction.dim() else 0
        if new < 0:
            raise GraphwardError(
                f"model=prognn learned a graph of {len(self.correction):,} nodes and cannot run on one of {len(x):,}."
            )
        correction = nn.functional.pad(self.correction, (0, new, 0, new)) if new else self.correction
        graph = adjacency(edge_index, edge_weight, len(x)).to_dense() + correction
        # From torch 2.14 `clamp` has no gradient at its bounds, which is where unchanged pairs lie.
        graph = torch.where((graph < 0) | (graph > 1), graph.detach().clamp(0, 1), graph)
        return self.gcn(x, FactoredAdjacency((graph,)))


def _make_room_for_correction(model: ProGNN, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if (saved := state.get(f"{prefix}correction")) is not None:
        model.correction = model.correction.new_empty(saved.shape)
