"""What attacks on a trained model share: which model, which nodes, which labels and which loss."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.attacks.base import Attack, Problem, UsesLabels
from graphward.attacks.gradient.relaxation import RelaxedGraph
from graphward.attacks.losses import LOSSES, goal_loss
from graphward.attacks.surrogate import believed_labels, train_surrogate
from graphward.classifiers.classifier import Classifier
from graphward.classifiers.relaxed import Relaxed
from graphward.graph.edges import pairs_of, toggled, unordered_edges
from graphward.graph.features import node_features
from graphward.graph.labels import NODE_SETS, node_set, require_split
from graphward.models.gcn import GCN
from graphward.support.cache import Entry
from graphward.support.errors import GraphwardError, NoGradientError, check_choice, check_count, check_number
from graphward.threats import Goal, Threat


@dataclass(frozen=True)
class Objective:
    """A model on one graph, the loss to raise, and the limits on the flips at each node."""

    model: nn.Module
    x: Tensor
    pairs: Tensor
    nodes: Tensor
    labels: Tensor
    loss_name: str
    temperature: float
    goal: Goal = field(default_factory=Goal)
    limits: Tensor | None = None

    def loss(self, logits: Tensor) -> Tensor:
        loss = goal_loss(self.loss_name, self.goal, logits.index_select(0, self.nodes) / self.temperature, self.labels)
        if not loss.isfinite():
            raise GraphwardError("The attack's loss is not finite. Check the model and the scale of the features.")
        return loss

    @torch.no_grad()
    def after(self, flips: Tensor) -> float:
        edge_index = unordered_edges(toggled(self.pairs, flips, self.x.shape[0]))
        return float(self.loss(self.model(self.x, edge_index, torch.ones_like(edge_index[0], dtype=torch.float))))

    def gradient(self, graph: RelaxedGraph, p: Tensor) -> tuple[float, Tensor]:
        """The loss on the relaxed graph, and its gradient in p."""
        p = p.detach().requires_grad_()
        loss = self.loss(self.model(self.x, graph.edge_index, graph.edge_weight(p)))
        (gradient,) = torch.autograd.grad(loss, p, allow_unused=True) if loss.requires_grad else (None,)
        if gradient is None:
            raise NoGradientError("The model has no gradient in its edge weights. Use attack=siege, which needs none.")
        if not gradient.isfinite().all():
            raise NoGradientError("The model's gradient in its edge weights is not finite. Use attack=siege.")
        return loss.item(), gradient


@dataclass(kw_only=True)
class ModelAttack(Attack, UsesLabels):
    """The base of the attacks that follow the gradient of a trained model's loss.

    Args:
        nodes: The nodes whose loss is raised: `test`, `train`, `unlabelled` (all but the training nodes) or `all`.
        labels: `predicted` takes the true labels of the training nodes, and the model's predictions elsewhere.
            `ground_truth` reads the test labels.
        loss: `probability_margin`, `tanh_margin`, `cw`, `cross_entropy` or `masked_cross_entropy`.
        temperature: The logits are divided by it. Above 1, flips go past the point where they just fool this model,
            which helps them transfer to another. `auto` is 2 on a surrogate, and 1 on the victim or a given `model`.
        epochs: The number of gradient steps.
        model: A trained module to attack, which is left unchanged. By default the attacker trains a GCN.
    """

    threat: ClassVar[str] = "evasion"
    aims_at_classes: ClassVar[bool] = True

    nodes: str = "test"
    loss: str = "probability_margin"
    temperature: float | str = "auto"
    epochs: int = 200
    model: nn.Module | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("attack.nodes", self.nodes, NODE_SETS)
        check_choice("attack.loss", self.loss, LOSSES)
        if self.temperature != "auto":
            check_number("attack.temperature", self.temperature, ends="()")
        check_count("attack.epochs", self.epochs, 1)

    def admit(self, data: Data, threat: Threat) -> int:
        if (self.model is None and not threat.adaptive) or self.nodes != "test":
            require_split(data, type(self).__name__)
        return super().admit(data, threat)

    @abstractmethod
    def optimise(self, objective: Objective, data: Data, budget: int) -> Tensor:
        """At most `budget` flips that raise the objective's loss."""

    def search(self, data: Data, budget: int) -> Tensor:
        return self.solve(Problem(data, data), budget, None, Entry())

    def solve(self, problem: Problem, budget: int, stored: Tensor | None, store: Entry) -> Tensor:
        objective = self.objective(problem)
        found = [self.optimise(objective, problem.view, budget) for _ in _each_gradient(objective.model)]
        return found[0] if len(found) == 1 else max(found, key=objective.after)

    def objective(self, problem: Problem) -> Objective:
        data = problem.view
        known = problem.victim or (None if self.model is None else Classifier.trained(self.model))
        classifier = known or Classifier.trained(train_surrogate(GCN, data, self.seed, problem.goal.metric))
        model = self.differentiable(classifier, problem) if known else classifier.models[0]
        labels = believed_labels(classifier, problem.graph if known else data, self.reads_test_labels)
        mask = node_set(data, self.nodes, "attack.nodes")
        nodes = (mask & problem.goal.concerns(labels)).nonzero().flatten()
        if len(nodes) == 0:
            raise GraphwardError(f"attack.nodes={self.nodes} holds no node that the attack's goal concerns.")
        temperature = float(self.temperature) if self.temperature != "auto" else 1.0 if known else 2.0
        limits = problem.limits
        if classifier.patch is not None:  # it cuts any edge to an anchor, so no flip should end at one
            limits = torch.full_like(labels, data.num_nodes) if limits is None else limits
            limits = limits.index_fill(0, classifier.patch.anchors.to(limits.device), 0)
        return Objective(
            model,
            node_features(data),
            pairs_of(data),
            nodes,
            labels[nodes],
            self.loss,
            temperature,
            problem.goal,
            limits,
        )

    def differentiable(self, classifier: Classifier, problem: Problem) -> nn.Module:
        return Relaxed(classifier, problem.graph)


def _each_gradient(copied: nn.Module) -> Iterator[None]:
    """A model may list several `gradients` of the same forward pass. Set its `gradient` to each in turn."""
    layers: list[Any] = [
        layer for layer in copied.modules() if isinstance(getattr(type(layer), "gradients", None), tuple)
    ]
    for kind in layers[0].gradients if layers else [None]:
        for layer in layers:
            layer.gradient = kind
        yield
