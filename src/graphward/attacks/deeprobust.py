"""DeepRobust's own global attacks, as its examples run them. They hold several n x n matrices."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.graph.deeprobust import Matrices, contained, edges_of, import_deeprobust, to_deeprobust
from graphward.graph.labels import UNKNOWN, require_split
from graphward.support.errors import check_choice
from graphward.support.memory import require_memory
from graphward.threats.perturbation import Perturbation

_METHODS = ("Metattack", "MetaApprox", "PGDAttack", "MinMax", "DICE", "Random")


@dataclass(kw_only=True)
class DeepRobustAttack(Attack):
    """Runs one of DeepRobust's own global attacks, for comparison. It needs the `deeprobust` extra.

    The gradient attacks among them hold several n x n matrices, so they suit small graphs only.

    Args:
        method: The name of DeepRobust's class: `Metattack`, `MetaApprox`, `PGDAttack`, `MinMax`, `DICE` or `Random`.
        options: Further arguments for that class.
        attack_options: Further arguments for its method `attack`.

    Example:
        >>> from graphward.attacks import DeepRobustAttack
        >>> len(DeepRobustAttack(method="Random", attack_options={"type": "add"})(data, budget=10))
        10
    """

    method: str
    options: dict[str, Any] = field(default_factory=dict)
    attack_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("attack.method", self.method, _METHODS)
        import_deeprobust()

    @property
    def threat(self) -> str:  # type: ignore[override]
        return "evasion" if self.method == "PGDAttack" else "poisoning"

    @property
    def reads_test_labels(self) -> bool:
        return self.method == "DICE"

    def check(self, data: Data, budget: int) -> None:
        super().check(data, budget)
        require_split(data, f"DeepRobust's {self.method}")
        if self.method not in ("DICE", "Random"):
            require_memory(100 * data.num_nodes**2, f"DeepRobust's {self.method}", "Use attack=prbcd.")

    def search(self, data: Data, budget: int) -> Tensor:
        graph = to_deeprobust(data)
        with contained(self.seed):
            if self.method in ("DICE", "Random"):
                attack = getattr(import_deeprobust().global_attack, self.method)(**self.options)
                labels = (graph.labels,) if self.method == "DICE" else ()
                attack.attack(graph.adj, *labels, n_perturbations=budget, **self.attack_options)
            else:
                attack = self._by_gradient(graph, budget)
        return Perturbation.between(data, edges_of(attack.modified_adj)).flips

    def _by_gradient(self, graph: Matrices, budget: int) -> Any:
        meta = self.method.startswith("Meta")
        surrogate = deeprobust_surrogate(graph, linear=meta)
        x, adj = (torch.from_numpy(matrix.toarray()) for matrix in (graph.features, graph.adj))
        labels = surrogate.predict().argmax(1)
        labels[graph.idx_train] = torch.from_numpy(graph.labels[graph.idx_train])
        method = getattr(import_deeprobust().global_attack, self.method)
        attack = method(model=surrogate, nnodes=len(x), feature_shape=x.shape, device="cpu", **self.options)
        if meta:
            nodes = [graph.idx_train, np.setdiff1d(np.arange(len(x)), graph.idx_train)]
        else:
            nodes = [graph.idx_train if self.method == "MinMax" else np.union1d(graph.idx_train, graph.idx_test)]
        attack.attack(x, adj, labels, *nodes, budget, **self.attack_options)
        return attack


def deeprobust_surrogate(graph: Matrices, linear: bool) -> Any:
    labels = np.where(graph.labels == UNKNOWN, 0, graph.labels)
    model = import_deeprobust().defense.GCN(
        nfeat=graph.features.shape[1],
        nhid=16,
        nclass=int(labels.max()) + 1,
        with_relu=not linear,
        with_bias=not linear,
        device="cpu",
    )
    model.fit(graph.features, graph.adj, labels, graph.idx_train, graph.idx_val)
    return model
