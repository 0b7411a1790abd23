"""What the gradient attacks on features and by injection share: which model, which labels and which loss."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from torch import nn
from torch_geometric.data import Data

from graphward.attacks.base import Member, Problem, UsesLabels
from graphward.attacks.losses import LOSSES, margins
from graphward.attacks.nodes.base import NodeAttack, Search, Task
from graphward.attacks.nodes.objective import NodeObjective
from graphward.attacks.nodes.relaxed_features import AttackedModel, RelaxedFeatures
from graphward.attacks.nodes.siege import NodeSiege
from graphward.attacks.surrogate import believed_labels, train_surrogate
from graphward.classifiers.classifier import Classifier
from graphward.graph.labels import require_split
from graphward.models.gcn import GCN
from graphward.support.errors import check_choice, check_count, check_number
from graphward.threats import Perturbation, Threat
from graphward.training.factory import Fit

# The number of gradient steps between two queries of the real classifier.
CHECK_EVERY = 10
_SHARE_OF_MARGIN = 0.25


@dataclass(kw_only=True)
class GradientNodeAttack(NodeAttack, UsesLabels):
    """The base of the gradient attacks on features and by injection.

    Under an adaptive threat they attack the classifier itself. Otherwise they attack `model`, or by default surrogate
    GCNs that the attacker trains. They also take the `labels` of `UsesLabels`.

    Args:
        loss: The loss to raise: `probability_margin`, `tanh_margin`, `cw`, `cross_entropy` or `masked_cross_entropy`.
        temperature: The logits are divided by it. A low one spends the budget on the nodes that are nearly
            misclassified. `auto` follows the model's mean margin, so that the scale of the logits does not matter.
        epochs: The number of gradient steps.
        surrogates: How many GCNs the attacker trains. It attacks the mean of their logits.
        hidden: The width of those GCNs.
        model: A trained module to attack in place of the surrogates. It is not changed.
    """

    adapts: ClassVar[bool] = True
    aims_at_classes: ClassVar[bool] = True

    loss: str = "probability_margin"
    temperature: float | str = "auto"
    epochs: int = 100
    surrogates: int = 1
    hidden: int = 64
    model: nn.Module | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("attack.loss", self.loss, LOSSES)
        if self.temperature != "auto":
            check_number("attack.temperature", self.temperature, ends="()")
        check_count("attack.epochs", self.epochs, 1)
        check_count("attack.surrogates", self.surrogates, 1)
        check_count("attack.hidden", self.hidden, 1)

    def admit(self, data: Data, threat: Threat) -> int:
        if self.model is None and not threat.adaptive:
            require_split(data, type(self).__name__)
        return super().admit(data, threat)

    def members(self, threat: Threat) -> list[Member]:
        own = Member(type(self).__name__.lower().replace("pgd", "_pgd"), self, threat.adaptive)
        if not threat.adaptive:
            return [own]
        siege = Member("siege", NodeSiege(seed=self.seed, labels=self.labels), True, is_fallback=True)
        return [Member("transferred", self, False), own, siege]

    @abstractmethod
    def optimise(
        self, attacked: AttackedModel, objective: NodeObjective, task: Task, problem: Problem
    ) -> Perturbation: ...

    def prepared(self, problem: Problem) -> Search:
        classifier = problem.victim or (
            self._surrogates(problem) if self.model is None else Classifier.trained(self.model)
        )
        labels = believed_labels(classifier, problem.graph, self.reads_test_labels)
        attacked = AttackedModel(classifier, problem.graph)
        temperature = _temperature_from_margins(attacked) if self.temperature == "auto" else float(self.temperature)
        return lambda task: self.optimise(
            attacked, NodeObjective.at(task.victims, labels, problem.goal, self.loss, temperature), task, problem
        )

    def _surrogates(self, problem: Problem) -> Classifier:
        seeds = range(self.seed * self.surrogates, (self.seed + 1) * self.surrogates)
        models = [
            train_surrogate(partial(GCN, hidden=self.hidden), problem.view, seed, problem.goal.metric) for seed in seeds
        ]
        own = Classifier.trained(models[0])
        own.fits += [Fit(model.eval()) for model in models[1:]]
        return own


def _temperature_from_margins(attacked: AttackedModel) -> float:
    logits = RelaxedFeatures(attacked, attacked.graph.edge_index[0, :0]).query()[0].clamp(-1e6, 1e6)
    return _SHARE_OF_MARGIN * float(margins(logits, logits.argmax(1)).mean()) or 1.0
