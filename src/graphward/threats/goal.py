"""What an attacker wants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.labels import UNKNOWN, held_out
from graphward.graph.metrics import RANKING_METRICS, check_metric, chosen_metric, node_weights
from graphward.support.errors import GraphwardError, check_choice, check_count


@dataclass(frozen=True, kw_only=True)
class Goal:
    """What the attacker wants. By default it is one attacked graph with as many test nodes misclassified as possible.

    Args:
        targets: Attack single nodes, each on a graph of its own. Give a list of nodes, or a count of random test nodes.
        source_class: Attack only the nodes of this class. Give a class by its number, or as text by its name.
        target_class: The attack succeeds on a node only if the node is predicted as this class.
        metric: The score to lower. `auto` is the classifier's own. With targets it is always accuracy.

    Example:
        >>> import torch
        >>> goal = graphward.Goal(source_class=1, target_class=0)
        >>> goal.concerns(torch.tensor([0, 1, 2]))
        tensor([False,  True, False])
    """

    targets: int | str | Sequence[int] | None = None
    source_class: int | str | None = None
    target_class: int | str | None = None
    metric: str = "auto"

    def __post_init__(self) -> None:
        check_metric(self.metric)
        if self.targets is not None and not isinstance(self.targets, str):
            object.__setattr__(self, "targets", checked_targets(self.targets))
        for name in ("source_class", "target_class"):
            if not isinstance(getattr(self, name), str | None):
                check_count(f"attack.{name}", getattr(self, name))
        if self.source_class is not None and self.source_class == self.target_class:
            raise GraphwardError("attack.source_class and attack.target_class must differ.")

    @property
    def names_classes(self) -> bool:
        return self.source_class is not None or self.target_class is not None

    def numbered(self, data: Data) -> "Goal":
        """The same goal with its classes as numbers."""
        names = data.get("schema", {}).get("classes")
        if names is None and data.get("y") is not None:
            names = [str(number) for number in range(int(data.y.max()) + 1)]
        numbers: dict[str, Any] = {
            key: (names or []).index(check_choice(f"attack.{key}", value, names or []))
            for key in ("source_class", "target_class")
            if isinstance(value := getattr(self, key), str)
        }
        return replace(self, **numbers)

    def measured(self, data: Data, metric: str = "auto") -> "Goal":
        """The same goal with a definite metric; `metric` is the classifier's."""
        if self.targets is not None:
            return replace(self, metric="accuracy")
        return replace(self, metric=chosen_metric(metric if self.metric == "auto" else self.metric, data))

    @property
    def counts_classes(self) -> bool:
        """Whether all classes count equally, however rare. A goal that names classes counts nodes instead."""
        return self.metric not in ("auto", "accuracy") and not self.names_classes

    def weights(self, labels: Tensor) -> Tensor:
        """How much the metric loses if a node with each label is misclassified. The mean is 1."""
        return node_weights(self.metric if self.counts_classes else "accuracy", labels)

    def is_ranking(self, labels: Tensor) -> bool:
        """Whether the metric ranks the nodes of two classes, as AUROC does, and does not count misclassified ones."""
        return self.counts_classes and self.metric in RANKING_METRICS and len(labels.unique()) == 2

    def concerns(self, labels: Tensor) -> Tensor:
        """For each of the `labels`, whether the attacker wants to attack a node that has it."""
        wanted = labels != UNKNOWN if self.source_class is None else labels == int(self.source_class)
        return wanted if self.target_class is None else wanted & (labels != int(self.target_class))

    def target_nodes(self, data: Data, seed: int) -> list[int]:
        """Its `targets` as node numbers. A count is drawn from the test nodes that it concerns."""
        assert not isinstance(self.targets, str | None)
        return chosen_targets(self.targets, data, seed, self.concerns(data.y) if self.names_classes else None)

    def contest(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Restate the goal as plain misclassification: with a target class, the best other class against that one."""
        if self.target_class is None:
            return logits, labels
        if int(self.target_class) >= logits.shape[-1]:
            raise GraphwardError(f"attack.target_class must be below {logits.shape[-1]}, the number of classes.")
        others = logits.index_fill(-1, labels.new_tensor([self.target_class]), -torch.inf).amax(-1)
        return torch.stack([others, logits[..., int(self.target_class)]], dim=-1), torch.zeros_like(labels)

    def reached(self, logits: Tensor, labels: Tensor) -> Tensor:
        """For each node, whether its prediction is one that the attacker wants."""
        predicted = logits.argmax(-1)
        return predicted != labels if self.target_class is None else predicted == int(self.target_class)


def checked_targets(targets: object) -> int | list[int]:
    if isinstance(targets, Tensor | np.ndarray):
        targets = targets.tolist()
    if not isinstance(targets, list | tuple | range):
        return check_count("attack.targets, unless it is a list,", targets, 1)
    nodes = [check_count("Each of attack.targets", node) for node in targets]
    if not nodes or len(set(nodes)) < len(nodes):
        raise GraphwardError("attack.targets must list at least one node, and none twice.")
    return nodes


def chosen_targets(targets: int | Sequence[int], data: Data, seed: int, among: Tensor | None = None) -> list[int]:
    """The listed nodes, or that many test nodes at random. The mask `among` narrows the test nodes."""
    if isinstance(targets, int):
        mask = held_out(data) if among is None else held_out(data) & among
        if targets > len(nodes := np.flatnonzero(mask.cpu().numpy())):
            raise GraphwardError(f"attack.targets={targets} is more than the {len(nodes):,} test nodes.")
        return np.random.default_rng(seed).permutation(nodes)[:targets].tolist()
    for node in targets:
        if node >= data.num_nodes or (data.get("y") is not None and data.y[node] == UNKNOWN):
            raise GraphwardError(f"attack.targets names node {node}, which is not a labelled node of this graph.")
    return list(targets)
