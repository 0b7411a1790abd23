"""The objective of an attack on features or by injection: the nodes to misclassify, and the loss on them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphward.attacks.losses import goal_loss, margins
from graphward.support.errors import GraphwardError
from graphward.threats import Goal


@dataclass(frozen=True)
class NodeObjective:
    """The methods take the logits of all nodes."""

    nodes: Tensor
    labels: Tensor  # of those, as the attacker believes them
    goal: Goal
    loss_name: str = "probability_margin"
    temperature: float = 1.0

    @staticmethod
    def at(victims: Tensor, labels: Tensor, goal: Goal, loss_name: str, temperature: float) -> "NodeObjective":
        """At those of the victims that the goal concerns. A single target is attacked in any case."""
        nodes = victims[goal.concerns(labels[victims])] if len(victims) > 1 else victims
        if len(nodes) == 0:
            raise GraphwardError("No test node is one that the attack's goal concerns.")
        return NodeObjective(nodes, labels[nodes], goal, loss_name, temperature)

    def victim_logits(self, logits: Tensor) -> Tensor:
        return logits.index_select(0, self.nodes).float().clamp(-1e6, 1e6)

    def loss(self, logits: Tensor) -> Tensor:
        return goal_loss(self.loss_name, self.goal, self.victim_logits(logits) / self.temperature, self.labels)

    def margins(self, logits: Tensor) -> Tensor:
        """Below 0 where the attacker has won."""
        return margins(*self.goal.contest(self.victim_logits(logits), self.labels))

    def rivals(self, logits: Tensor) -> Tensor:
        """For each node, the class that it is easiest to turn into."""
        if self.goal.target_class is not None:
            return torch.full_like(self.labels, int(self.goal.target_class))
        return self.victim_logits(logits).scatter(1, self.labels[:, None], -torch.inf).argmax(1)

    def damage(self, logits: Tensor) -> float:
        """The weighted count of misclassified nodes, with the loss to break ties. For a ranking, the loss alone."""
        if self.goal.is_ranking(self.labels):
            return float(self.loss(logits))
        misclassified = (self.margins(logits) < 0) * self.goal.weights(self.labels)
        return float(misclassified.sum()) + float(self.loss(logits).double().atan()) / 4
