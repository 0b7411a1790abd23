"""What attacks on a trained model share: which model, which nodes, which labels and which loss."""

import copy
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.attacks.losses import LOSSES
from graphward.attacks.relaxation import RelaxedGraph
from graphward.attacks.surrogate import guessed_labels, train_surrogate
from graphward.graph.edges import pairs_of, toggled, unordered_edges
from graphward.graph.features import node_features
from graphward.graph.labels import UNKNOWN, require_split
from graphward.models.gcn import GCN
from graphward.support.errors import GraphwardError, check_choice, check_count, check_number

_NODE_SETS = ("test", "train", "unlabelled", "all")


@dataclass(frozen=True)
class Objective:
    """A model on one graph, and the loss to raise."""

    model: nn.Module
    x: Tensor
    pairs: Tensor
    nodes: Tensor
    labels: Tensor
    loss_name: str
    temperature: float

    def loss(self, logits: Tensor) -> Tensor:
        loss = LOSSES[self.loss_name](logits.index_select(0, self.nodes) / self.temperature, self.labels)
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
            raise GraphwardError(
                f"{type(self.model).__name__} has no gradient in its edge weights, so it cannot be attacked directly. "
                "Attack a surrogate instead (attack.adaptive=false)."
            )
        if not gradient.isfinite().all():
            raise GraphwardError(f"The gradient of {type(self.model).__name__} in its edge weights is not finite.")
        return loss.item(), gradient


@dataclass(kw_only=True)
class ModelAttack(Attack):
    """Attacks `model`, a trained module that is left unchanged; by default a GCN that the attacker trains.

    `nodes` is test, train, unlabelled (all but train) or all. `labels` is `predicted`, which takes the true labels
    of the training nodes and the model's predictions elsewhere, or `ground_truth`, which reads test labels.
    A `temperature` above 1 softens the logits, so that flips go past the point where they just fool this one model.
    That helps them transfer and wastes budget on the victim itself, so `auto` is 2, or 1 where `model` is given.
    """

    threat: ClassVar[str] = "evasion"

    nodes: str = "test"
    labels: str = "predicted"
    loss: str = "probability_margin"
    temperature: float | str = "auto"
    epochs: int = 200
    model: nn.Module | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("attack.nodes", self.nodes, _NODE_SETS)
        check_choice("attack.labels", self.labels, ("predicted", "ground_truth"))
        check_choice("attack.loss", self.loss, LOSSES)
        if self.temperature != "auto":
            check_number("attack.temperature", self.temperature, ends="()")
        check_count("attack.epochs", self.epochs, 1)

    @property
    def reads_test_labels(self) -> bool:
        return self.labels == "ground_truth"

    def check(self, data: Data, budget: int) -> None:
        super().check(data, budget)
        require_split(data, type(self).__name__)

    def objective(self, data: Data) -> Objective:
        given = self.model
        model = train_surrogate(GCN, data, self.seed) if given is None else copy.deepcopy(given)
        model = model.eval().requires_grad_(False)
        labels = data.y if self.reads_test_labels else guessed_labels(model, data)
        test = data.test_mask if "test_mask" in data else ~(data.train_mask | data.val_mask)
        masks = (test, data.train_mask, ~data.train_mask, torch.ones_like(test))
        nodes = (masks[_NODE_SETS.index(self.nodes)] & (labels != UNKNOWN)).nonzero().flatten()
        if len(nodes) == 0:
            raise GraphwardError(f"attack.nodes={self.nodes} holds no node with a label to attack.")
        temperature = float(self.temperature) if self.temperature != "auto" else 2.0 if given is None else 1.0
        return Objective(model, node_features(data), pairs_of(data), nodes, labels[nodes], self.loss, temperature)
