"""The whole suite of attacks in one call."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch_geometric.data import Data

from graphward.attacks.suite import Suite
from graphward.classifiers import Classifier
from graphward.evaluation.loop import evaluate
from graphward.evaluation.result import Evaluation
from graphward.graph.labels import UNKNOWN, held_out, in_standard_form
from graphward.threats import Budget, Goal, Threat


def audit(
    classifier: Classifier,
    data: Data,
    rate: float = 0.05,
    *,
    bits: int | None = None,
    radius: float | None = None,
    columns: Sequence[int | str] | None = None,
    controlled: str | Sequence[int] | None = None,
    injected: int | None = None,
    edges_each: int = Budget.edges_each,
    local_budget: float | None = None,
    targets: int | Sequence[int] | None = None,
    source_class: int | str | None = None,
    target_class: int | str | None = None,
    metric: str = "auto",
    seed: int = 0,
) -> Evaluation:
    """The worst case of evasion on `data.test_mask`. For any other threat, call `evaluate` with `Suite()`.

    Where no test node has a label, the classifier's answers on the clean graph stand for the labels.
    The result's `distilled_score` is the line to beat: the score of a model that reads no edge.

    Args:
        rate: The flips allowed, as a share of the undirected edges.
        bits, radius, columns, controlled: Audit against changed features in place of flips; see `Budget`.
        injected, edges_each: Audit against new nodes in place of flips.
        local_budget: The share of its degree that the flips at one node may reach.
        targets: Attack these nodes, or this many test nodes, each alone and with as many flips as its degree.
        source_class, target_class: Make nodes of the one class look like the other; either may be left open.
        metric: The score to lower; by default the classifier's own, which is accuracy unless classes are imbalanced.
    """
    data = in_standard_form(data)
    labels = data.get("y")
    has_labels = labels is not None and bool((labels[held_out(data)] != UNKNOWN).any())
    if isinstance(classifier, Classifier) and not has_labels:
        classifier = classifier if classifier.is_fitted else classifier.fitted_copy(data)
        predicted = classifier.predict(data).argmax(1)
        data.y = predicted if labels is None else torch.where(held_out(data), predicted, labels)
    goal = Goal(targets=targets, source_class=source_class, target_class=target_class, metric=metric)
    budget = Budget(
        bits=bits,
        radius=radius,
        columns=columns,
        controlled=controlled,
        injected=injected,
        edges_each=edges_each,
        local=local_budget,
    )
    budget = replace(budget, rate=rate) if budget.is_open and targets is None else budget
    found = evaluate(classifier, data, Suite(seed=seed), Threat(stage="evasion", goal=goal, constraint=budget))
    return replace(found, has_true_labels=has_labels)
