"""An attack as the opponent in adversarial training."""

import copy
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.attacks.base import Attacker
from graphward.attacks.gradient.model_attack import ModelAttack
from graphward.attacks.gradient.rbcd import GRBCD, BlockAttack
from graphward.attacks.losses import LOSSES, goal_loss
from graphward.attacks.targeted.base import TargetedAttack
from graphward.classifiers.classifier import Classifier
from graphward.graph.labels import UNKNOWN
from graphward.support.errors import GraphwardError, NoGradientError, check_choice, check_count, check_flag, check_type
from graphward.threats import Budget, Goal, Threat


@dataclass(frozen=True)
class Adversary:
    """Makes an attack the opponent in adversarial training. Give it to `Recipe(adversary=...)`.

    In the config it is `model.training.adversary`. Paper: Gosch et al., NeurIPS 2023.

    Args:
        attack: Any global attack; by default a short `GRBCD`. It runs against the current weights, with a new seed each
            time. Its `block_size`, if it has one, is raised to at least four times the budget.
        constraint: What the attack may change. By default it flips half as many pairs as the attacked nodes have edges.
            Here `rate_of="test_edges"` means the edges of those nodes.
        self_training: Whether a model trained without the adversary first labels the unlabelled nodes, which then count
            as training nodes.
        loss: The loss that training lowers: `cross_entropy`, `tanh_margin`, or another of the attacks' losses.
        warmup: The number of first epochs that train on the clean graph.
        attack_every: The number of epochs between two attacks on the training nodes.
        validate_every: The number of epochs between two attacks on the validation nodes.

    Example:
        >>> from graphward.attacks import GRBCD, Adversary
        >>> from graphward.models import GCN
        >>> from graphward.training import Recipe
        >>> adversary = Adversary(GRBCD(epochs=2, block_size=1000), graphward.Budget(rate=0.1), warmup=2)
        >>> graphward.Classifier(GCN, recipe=Recipe(epochs=5, adversary=adversary)).fit(data).is_fitted
        True
    """

    attack: Attacker = field(default_factory=lambda: GRBCD(epochs=4, block_size=30_000))
    constraint: Budget = field(default_factory=lambda: Budget(rate=0.5, rate_of="test_edges"))
    self_training: bool = True
    loss: str = "cross_entropy"
    warmup: int = 10
    attack_every: int = 4
    validate_every: int = 20

    def __post_init__(self) -> None:
        key = "model.training.adversary"
        if not isinstance(self.attack, Attacker) or isinstance(self.attack, TargetedAttack):
            raise GraphwardError(f"{key}.attack must be a global attack, such as PRBCD(), not {self.attack!r}.")
        check_type(f"{key}.constraint", self.constraint, Budget, "a Budget, such as Budget(rate=0.2)")
        check_flag(f"{key}.self_training", self.self_training)
        check_choice(f"{key}.loss", self.loss, LOSSES)
        check_count(f"{key}.warmup", self.warmup)
        check_count(f"{key}.attack_every", self.attack_every, 1)
        check_count(f"{key}.validate_every", self.validate_every, 1)

    def attacked(self, model: nn.Module, data: Data, mask: Tensor, metric: str) -> Data:
        """The graph after an attack on the masked nodes."""
        # As training nodes, their labels are known to any attack. As test nodes, they are its aim.
        aimed = copy.copy(data)
        aimed.y, aimed.train_mask, aimed.test_mask = torch.where(mask, data.y, UNKNOWN), mask, mask
        attack = replace(self.attack, seed=int(torch.randint(2**31, ())))
        if isinstance(attack, ModelAttack) and not attack.adapts:  # as PGD, which is handed its model instead
            attack = replace(attack, model=model)
        if isinstance(attack, BlockAttack) and attack.block_size != "auto":
            attack = replace(attack, block_size=max(int(attack.block_size), 4 * self.constraint.total(aimed)))
        knowledge = "adaptive" if attack.adapts else "transfer"
        threat = Threat(stage="evasion", goal=Goal(metric=metric), knowledge=knowledge, constraint=self.constraint)
        try:
            (trial,) = attack.run(Classifier.trained(model), aimed, attack.complete(threat))
        except NoGradientError as error:
            cause = str(error).partition(" Use ")[0]
            raise GraphwardError(f"Cannot train against {type(attack).__name__}. {cause} Use model=gprgnn.") from error
        except GraphwardError as error:  # it names the keys of the attack that evaluates
            raise GraphwardError(f"Under model.training.adversary: {error}") from error
        return trial.perturbation.apply(data)

    def supervised(self, logits: Tensor, labels: Tensor, balanced: bool) -> Tensor:
        return goal_loss(self.loss, Goal(metric="balanced_accuracy" if balanced else "accuracy"), logits, labels)
