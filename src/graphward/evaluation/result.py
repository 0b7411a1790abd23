"""What an evaluation found."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

import torch

from graphward.classifiers import Classifier
from graphward.evaluation.certificates import certified_accuracy
from graphward.evaluation.line_to_beat import distilled_logits
from graphward.evaluation.referee import Outcome, Referee, joined
from graphward.evaluation.risk import risk_table
from graphward.graph.metrics import METRICS, scores
from graphward.support.errors import GraphwardError, check_choice
from graphward.threats import Perturbation, Threat

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class MemberResult:
    """How one attack did by itself, or why it could not run."""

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
    """The worst case that the attacks found, as measured on the real classifier. It bounds robustness from above.

    Attributes:
        outcomes: One for a global attack, and else one for each attacked graph.
        members: Each attack's own result.
        warnings: Reasons to doubt that the worst case is as bad as it gets.
        has_true_labels: False where the classifier's own answers stood for the test labels.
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
        """Whether an attack that was made against this classifier did run."""
        return any(member.adaptive and member.error is None for member in self.members)

    @property
    def classifier(self) -> Classifier:
        """As it was fitted: under global poisoning on the attacked graph, and else before the attack."""
        oracle = self.outcomes[0].oracle
        return self.referee.before_attack if oracle is None else oracle.classifier

    @property
    def accuracies(self) -> list[float]:
        """Of each repeat, on the test nodes or the targets."""
        return self.scores("accuracy")

    @property
    def accuracy(self) -> float:
        return fmean(self.accuracies)

    @property
    def metric(self) -> str:
        """The one that the attacks aimed at, and by which the worst case was picked."""
        return self.threat.goal.metric

    @property
    def score(self) -> float:
        """By `metric`."""
        return fmean(self.scores(self.metric))

    def scores(self, metric: str) -> list[float]:
        """Of each repeat, by any metric."""
        return scores(check_choice("metric", metric, METRICS), *joined(self.outcomes))

    @property
    def clean_accuracy(self) -> float:
        """Of the same classifier on the same nodes, without the attack."""
        return fmean(scores("accuracy", *self._without_attack))

    @property
    def clean_score(self) -> float:
        return fmean(scores(self.metric, *self._without_attack))

    @cached_property
    def _without_attack(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.referee.clean.logits(torch.cat([each.nodes for each in self.outcomes])), joined(self.outcomes)[1]

    @cached_property
    def certified_accuracy(self) -> float | None:
        """No attack within this budget can go below it. None without a certificate, which covers evasion by flips."""
        return certified_accuracy(self.referee, self.outcomes) if self.kind == "flips" else None

    @cached_property
    def distilled_logits(self) -> torch.Tensor | None:
        """Of `Distilled` on the same nodes. It is trained on first use, which needs features and training labels.

        None under a feature attack, to which it is as open as any model, and where each target has its own new nodes
        in training.
        """
        several_graphs = self.kind == "injection" and self.threat.stage == "poisoning" and len(self.outcomes) > 1
        if self.kind == "features" or several_graphs or not self.has_true_labels:
            return None
        return distilled_logits(self.referee, self.outcomes)

    @property
    def distilled_score(self) -> float | None:
        """The line to beat, by `metric`: the score of a model that reads no edge."""
        logits = self.distilled_logits
        return None if logits is None else fmean(scores(self.metric, logits, joined(self.outcomes)[1]))

    @property
    def success(self) -> float:
        """The share of the nodes that the goal concerns whose prediction is one that the attacker wants."""
        (logits, labels), goal = joined(self.outcomes), self.threat.goal
        return float(goal.reached(logits, labels)[:, goal.concerns(labels)].double().mean())

    @property
    def perturbation(self) -> Perturbation:
        """The changes that show the worst case."""
        if len(self.outcomes) > 1:
            raise GraphwardError("Each target has its own flips. They are in `perturbations`.")
        return self.outcomes[0].trial.perturbation

    @property
    def perturbations(self) -> dict[int, Perturbation]:
        """For each target."""
        return {node: each.trial.perturbation for each in self.outcomes for node in each.trial.targets or ()}

    @cached_property
    def risk(self) -> "pd.DataFrame":
        """For each node, the fewest flips found that change its class. It is searched for on first use."""
        return risk_table(self.referee.before_attack, self.referee.data, self.threat, self.referee.cache)
