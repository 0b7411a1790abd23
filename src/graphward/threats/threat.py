"""A threat model: when the attacker acts, what they want, what they know, and what they may change."""

from dataclasses import dataclass, field

from graphward.support.errors import GraphwardError, check_choice, check_flag
from graphward.threats.budget import Budget
from graphward.threats.goal import Goal


@dataclass(frozen=True, kw_only=True)
class Threat:
    """The four settings are independent of each other.

    Args:
        stage: `evasion` changes the graph after training, and `poisoning` before it. `auto` is the attack's usual one.
        goal: Which nodes the attacker wants misclassified. By default, as many test nodes as possible.
        knowledge: A `transfer` attack is made on a surrogate. An `adaptive` one is made against the classifier itself.
        constraint: What the attacker may change.
        inductive: Train without the test nodes, so that a defense cannot win by remembering their clean edges.
    """

    stage: str = "auto"
    goal: Goal = field(default_factory=Goal)
    knowledge: str = "transfer"
    constraint: Budget = field(default_factory=Budget)
    inductive: bool = False

    def __post_init__(self) -> None:
        check_choice("threat", self.stage, ("auto", "poisoning", "evasion"))
        check_choice("The attacker's knowledge", self.knowledge, ("transfer", "adaptive"))
        if check_flag("inductive", self.inductive) and self.stage == "poisoning":
            raise GraphwardError("inductive=true brings the test nodes in after training, so it needs threat=evasion.")

    @property
    def adaptive(self) -> bool:
        return self.knowledge == "adaptive"
