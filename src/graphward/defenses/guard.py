"""GUARD (Li et al., CIKM 2023), and its two baselines: anchors are the nodes that an attacker would link to."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward import training
from graphward.defenses.patch import PatchDefense
from graphward.graph.edges import degrees, pairs_of
from graphward.graph.features import node_features
from graphward.graph.labels import require_split
from graphward.models.linear_gcn import LinearGCN
from graphward.support.errors import GraphwardError, check_choice, check_number
from graphward.training.linear_evidence import class_evidence
from graphward.training.recipe import Recipe


@dataclass(kw_only=True)
class Guard(PatchDefense):
    """GUARD: cuts the node being classified off from the nodes that a targeted attack would most likely link it to.

    Those anchors have features that speak strongly for one class, and a low degree. Node v scores
    `(max_c Q[v, c] - Σ_c π_c Q[v, c]) / d_v^α`, where Q = X W holds a linear model's logits without the graph, and π
    the classes' shares of the training nodes. It also takes the arguments of `PatchDefense`. Paper: Li et al., CIKM
    2023.

    Args:
        alpha: The power of the degree. A higher one prefers nodes of lower degree.
        weights: Where W comes from: `surrogate` trains a linear GCN for it, and `victim` takes it from the defended
            model, which must then be linear.

    Example:
        >>> from graphward.defenses import Guard
        >>> Guard(k=20).fit(data).anchors.shape
        torch.Size([20])
    """

    alpha: float = 2.0
    weights: str = "surrogate"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("defense.alpha", self.alpha)
        check_choice("defense.weights", self.weights, ("surrogate", "victim"))

    def node_scores(self, data: Data, victim: nn.Module | None) -> Tensor:
        require_split(data, "GUARD")
        if self.weights == "surrogate":
            victim = training.fit(LinearGCN, data, Recipe(epochs=100), seed=self.seed).model
        elif victim is None:
            raise GraphwardError('Guard(weights="victim") needs the trained model: call fit(data, model).')
        evidence = class_evidence(victim, node_features(data))
        shares = torch.bincount(data.y[data.train_mask], minlength=evidence.shape[1]) / data.train_mask.sum()
        degree = degrees(pairs_of(data), data.num_nodes).clamp(min=1)
        return (evidence.amax(1) - evidence @ shares) / degree.double() ** self.alpha


@dataclass(kw_only=True)
class GuardDegree(PatchDefense):
    """A baseline for `Guard`, whose anchors are the nodes of lowest degree.

    It takes the arguments of `PatchDefense`. Paper: Li et al., CIKM 2023.

    Example:
        >>> from graphward.defenses import GuardDegree
        >>> GuardDegree().fit(data).anchors.shape  # 8% of the nodes
        torch.Size([16])
    """

    def node_scores(self, data: Data, victim: nn.Module | None) -> Tensor:
        return -degrees(pairs_of(data), data.num_nodes)


@dataclass(kw_only=True)
class GuardRandom(PatchDefense):
    """A baseline for `Guard`, whose anchors are drawn at random.

    It takes the arguments of `PatchDefense`. Paper: Li et al., CIKM 2023.

    Example:
        >>> from graphward.defenses import GuardRandom
        >>> GuardRandom(k=20, seed=1).fit(data).anchors.shape
        torch.Size([20])
    """

    def node_scores(self, data: Data, victim: nn.Module | None) -> Tensor:
        return torch.zeros(data.num_nodes, device=data.edge_index.device)
