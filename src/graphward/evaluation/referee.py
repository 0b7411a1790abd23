"""Scoring attacked graphs on the real classifier, whatever guided the attack."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Trial
from graphward.attacks.losses import margins
from graphward.classifiers import Classifier, Oracle
from graphward.graph.labels import UNKNOWN, held_out
from graphward.graph.metrics import scores
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError
from graphward.support.stopwatch import Stopwatch
from graphward.threats import Goal, Threat


@dataclass(frozen=True)
class Outcome:
    """The classifier's answers on one attacked graph."""

    trial: Trial
    nodes: Tensor
    labels: Tensor
    logits: Tensor  # repeats x nodes x classes
    oracle: Oracle | None  # on the attacked graph; kept for a global attack alone

    def damage(self, goal: Goal) -> tuple[float, float]:
        """The score lost on the goal's nodes and, to break ties, their negated mean margin."""
        wanted = goal.concerns(self.labels)
        logits, labels = self.logits[:, wanted], self.labels[wanted]
        contested, sides = goal.contest(logits, labels)
        lost_margin = -float(margins(contested.softmax(2), sides).mean())
        if goal.counts_classes:
            return 1 - fmean(scores(goal.metric, logits, labels)), lost_margin
        return float(goal.reached(logits, labels).double().mean()), lost_margin


@dataclass(frozen=True)
class Referee:
    """Under evasion the classifier is fitted once, before the attack. Under poisoning, anew on each attacked graph."""

    classifier: Classifier
    data: Data
    threat: Threat
    cache: Cache
    clock: Stopwatch

    @cached_property
    def before_attack(self) -> Classifier:
        if self.classifier.is_fitted and (self.classifier.is_frozen or not self.threat.inductive):
            return self.classifier
        return self._fitted(self.data, held_out(self.data) if self.threat.inductive else None)

    @cached_property
    def clean(self) -> Oracle:
        """The classifier on the clean graph."""
        classifier = self.before_attack
        same_graph = classifier is not self.classifier and not self.threat.inductive
        return Oracle(classifier, self.data, purified=classifier.in_training if same_graph else None, cache=self.cache)

    @property
    def is_inductive(self) -> bool:
        """Whether the test nodes are new to the classifier: by the threat, or because it was fitted without them."""
        absent = self.classifier.absent if self.classifier.is_fitted and self.threat.stage == "evasion" else None
        by_fit = absent is not None and len(absent) == self.data.num_nodes and bool(absent[self.test_nodes].all())
        return self.threat.inductive or by_fit

    @cached_property
    def test_nodes(self) -> Tensor:
        return (held_out(self.data) & (self.data.y != UNKNOWN)).nonzero().flatten()

    def outcome(self, trial: Trial) -> Outcome:
        perturbation, is_global = trial.perturbation, trial.targets is None
        nodes = self.test_nodes if is_global else self.test_nodes.new_tensor(trial.targets)
        flips = perturbation.prefix(0).flips
        if perturbation and self.threat.stage == "poisoning":
            classifier = self._fitted(attacked := perturbation.apply(self.data))
            oracle = Oracle(classifier, attacked, purified=classifier.in_training)
        elif perturbation and (is_global or perturbation.changes is not None):
            oracle = Oracle(
                self.before_attack, perturbation.apply(self.data), cache=self.cache if is_global else NO_CACHE
            )
        else:
            oracle, flips = self.clean, perturbation.flips  # which may answer from the targets' surroundings alone
        if is_global:
            with self.clock("defense"):
                _ = oracle.purified
        with self.clock("evaluate"):
            logits = oracle.logits(nodes, flips, perturbation.directed).cpu()
        if logits.shape[2] <= (highest := int(self.data.y[nodes].max())) and oracle.classifier.is_frozen:
            raise GraphwardError(
                f"The model gives {logits.shape[2]} logits for each node, and the labels reach class {highest}. "
                "If it returns several outputs, wrap it in a function that returns the logits."
            )
        return Outcome(trial, nodes.cpu(), self.data.y[nodes].cpu(), logits, oracle if is_global else None)

    def _fitted(self, graph: Data, without: Tensor | None = None) -> Classifier:
        fitted = self.classifier.fitted_copy(graph, without=without, cache=self.cache)
        # Cached weights are charged what their training took, so that times stay comparable between records.
        for stage, seconds in fitted.seconds.items():
            self.clock.add(stage, seconds)
        return fitted


def joined(outcomes: list[Outcome]) -> tuple[Tensor, Tensor]:
    """The logits and labels of all their nodes."""
    return torch.cat([each.logits for each in outcomes], dim=1), torch.cat([each.labels for each in outcomes])
