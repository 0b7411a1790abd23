"""What an evaluation found."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

import torch

from graphward.classifiers import Classifier
from graphward.evaluation.certificates import certified_accuracy
from graphward.evaluation.distilled_baseline import distilled_logits
from graphward.evaluation.referee import Outcome, Referee, joined
from graphward.evaluation.risk import risk_table
from graphward.graph.metrics import METRICS, scores
from graphward.support.errors import GraphwardError, check_choice
from graphward.threats import Perturbation, Threat

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class MemberResult:
    """How one of the attacks did by itself, or why it could not run.

    Args:
        name: The attack's name.
        adaptive: Whether it knew the classifier.
        accuracy: The accuracy under this attack.
        flips: The number of flips that it made.
        error: Why it could not run, or None if it ran.
        score: The score under this attack, by the evaluation's metric.
    """

    name: str
    adaptive: bool
    accuracy: float | None = None
    flips: int | None = None
    error: str | None = None
    score: float | None = None  # by the evaluation's metric

    @property
    def status(self) -> str:
        return "ok" if self.error is None else "failed"


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` and `audit` return: the worst case that the attacks found, measured on the real classifier.

    A stronger attack may exist, so the true robustness is at most this high. All scores lie between 0 and 1.

    Args:
        referee: The object that scored the attacked graphs.
        outcomes: The classifier's logits on each attacked graph. A global attack has one such graph.
        members: Each attack's own result.
        warnings: Reasons to suspect that a stronger attack exists.
        has_true_labels: False if the classifier's own predictions served as the test labels.

    Example:
        >>> from graphward.attacks import NoAttack
        >>> found = graphward.evaluate(classifier, data, NoAttack())
        >>> found.metric, found.accuracy == found.clean_accuracy
        ('accuracy', True)
    """

    referee: Referee
    outcomes: list[Outcome]
    members: list[MemberResult]
    warnings: list[str]
    has_true_labels: bool = True

    def __repr__(self) -> str:
        return f"Evaluation({self.metric}={self.score:.4f}, members={self.members}, warnings={self.warnings})"

    @property
    def threat(self) -> Threat:
        """The threat, with all that was left to the attack filled in."""
        return self.referee.threat

    @property
    def is_targeted(self) -> bool:
        return self.outcomes[0].trial.targets is not None

    @property
    def kind(self) -> str:
        """What the attacker could change: `flips`, `features` or `injection`. For a replay, what the file changes."""
        changes = self.outcomes[0].trial.perturbation.changes
        if changes is None or not self.threat.constraint.is_open:
            return self.threat.constraint.kind
        return "features" if len(changes.edited) else "injection"

    @property
    def adaptive(self) -> bool:
        """Whether at least one attack ran that knew the classifier."""
        return any(member.adaptive and member.error is None for member in self.members)

    @property
    def classifier(self) -> Classifier:
        """The fitted classifier. After a global poisoning attack it is the one fitted on the attacked graph."""
        oracle = self.outcomes[0].oracle
        return self.referee.before_attack if oracle is None else oracle.classifier

    @property
    def accuracies(self) -> list[float]:
        """The accuracy under attack of each repeat, on the test nodes or the targets."""
        return self.scores("accuracy")

    @property
    def accuracy(self) -> float:
        """The accuracy under attack, as a mean over the repeats."""
        return fmean(self.accuracies)

    @property
    def metric(self) -> str:
        """The name of the metric that the attacks aimed at, and by which the worst case was picked."""
        return self.threat.goal.metric

    @property
    def score(self) -> float:
        """The value of `metric` under attack, as a mean over the repeats."""
        return fmean(self.scores(self.metric))

    def scores(self, metric: str) -> list[float]:
        """The value under attack of any `metric`, such as `macro_f1`, for each repeat."""
        return scores(check_choice("metric", metric, METRICS), *joined(self.outcomes))

    @property
    def clean_accuracy(self) -> float:
        """The accuracy on the same nodes without the attack."""
        return fmean(scores("accuracy", *self._without_attack))

    @property
    def clean_score(self) -> float:
        """The value of `metric` on the same nodes without the attack."""
        return fmean(scores(self.metric, *self._without_attack))

    @cached_property
    def _without_attack(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.referee.clean.logits(torch.cat([each.nodes for each in self.outcomes])), joined(self.outcomes)[1]

    @cached_property
    def certified_accuracy(self) -> float | None:
        """The accuracy below which no evasion by this many flips can go. None if the model has no certificate."""
        return certified_accuracy(self.referee, self.outcomes) if self.kind == "flips" else None

    @cached_property
    def distilled_logits(self) -> torch.Tensor | None:
        """Of `Distilled` on the same nodes. It is trained on first use, which needs features and training labels.

        None under a feature attack, which harms it like any model, and under poisoning by each target's own new nodes.
        """
        several_graphs = self.kind == "injection" and self.threat.stage == "poisoning" and len(self.outcomes) > 1
        if self.kind == "features" or several_graphs or not self.has_true_labels:
            return None
        return distilled_logits(self.referee, self.outcomes)

    @property
    def distilled_score(self) -> float | None:
        """The value of `metric` for `Distilled`, which reads no edge. A defense should do better than this.

        That model is trained on first use. It is None if there is no fair comparison, as under a feature attack.
        """
        logits = self.distilled_logits
        return None if logits is None else fmean(scores(self.metric, logits, joined(self.outcomes)[1]))

    @property
    def success(self) -> float:
        """The share of the attacked nodes whose prediction is one that the attacker wants."""
        (logits, labels), goal = joined(self.outcomes), self.threat.goal
        return float(goal.reached(logits, labels)[:, goal.concerns(labels)].double().mean())

    @property
    def perturbation(self) -> Perturbation:
        """The changes to the graph that give the worst case. For several targets, use `perturbations`."""
        if len(self.outcomes) > 1:
            raise GraphwardError("Each target has its own flips. They are in `perturbations`.")
        return self.outcomes[0].trial.perturbation

    @property
    def perturbations(self) -> dict[int, Perturbation]:
        """The changes that give each target's worst case, by node number."""
        return {node: each.trial.perturbation for each in self.outcomes for node in each.trial.targets or ()}

    @cached_property
    def risk(self) -> "pd.DataFrame":
        """A table with the fewest flips found that change each node's class. The search runs on first use."""
        return risk_table(self.referee.before_attack, self.referee.data, self.threat, self.referee.cache)
