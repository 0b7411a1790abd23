"""A threat model: when the attacker acts, what they want, what they know, and what they may change."""

from dataclasses import dataclass, field

from graphward.support.errors import GraphwardError, check_choice, check_flag, check_type
from graphward.threats.budget import Budget
from graphward.threats.goal import Goal


@dataclass(frozen=True, kw_only=True)
class Threat:
    """A threat model: when the attacker acts, what they want, what they know, and what they may change.

    Args:
        stage: `evasion` changes the graph after training, and `poisoning` changes it before training. `auto` is the
            stage at which the attack is usually run.
        goal: Which nodes the attacker wants misclassified. By default, as many test nodes as possible.
        knowledge: A `transfer` attack is made on the attacker's own surrogate model. An `adaptive` attack is made
            against the classifier itself, with its defense.
        constraint: What the attacker may change.
        inductive: Whether to train without the test nodes, so that a defense cannot win by remembering their clean
            edges.

    Example:
        >>> from graphward.attacks import Random
        >>> threat = graphward.Threat(stage="evasion", constraint=graphward.Budget(flips=10))
        >>> len(graphward.evaluate(classifier, data, Random(), threat).perturbation)
        10
    """

    stage: str = "auto"
    goal: Goal = field(default_factory=Goal)
    knowledge: str = "transfer"
    constraint: Budget = field(default_factory=Budget)
    inductive: bool = False

    def __post_init__(self) -> None:
        check_choice("threat", self.stage, ("auto", "poisoning", "evasion"))
        check_type("goal", self.goal, Goal, "a Goal, such as Goal(targets=[3, 7])")
        check_type("constraint", self.constraint, Budget, "a Budget, such as Budget(rate=0.05)")
        check_choice("The attacker's knowledge", self.knowledge, ("transfer", "adaptive"))
        if check_flag("inductive", self.inductive) and self.stage == "poisoning":
            raise GraphwardError("inductive=true brings the test nodes in after training, so it needs threat=evasion.")

    @property
    def adaptive(self) -> bool:
        return self.knowledge == "adaptive"
