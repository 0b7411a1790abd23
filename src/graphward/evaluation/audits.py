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
    """Attack a classifier with the whole `Suite`, and return the worst case on the test nodes.

    The attacks change the graph after training (evasion), and know the classifier. For any other threat, call
    `evaluate` with `Suite()`. If no test node has a label, the classifier's predictions on the clean graph serve as the
    labels.

    Args:
        classifier: The classifier to audit. If it is not fitted, a copy of it is fitted first.
        data: The clean graph. Its `test_mask` marks the nodes to attack.
        rate: The number of flips allowed, as a share of the undirected edges. It is not used with `targets`, or
            against features or new nodes.
        bits, radius, columns, controlled: Give these to audit against changed features in place of flips. See `Budget`.
        injected, edges_each: Give these to audit against new nodes in place of flips. See `Budget`.
        local_budget: The most flips at any one node, as a share of its degree. None sets no limit.
        targets: A list of nodes, or a count of random test nodes. Each is attacked alone, with as many flips as its
            degree.
        source_class: Attack only the nodes of this class.
        target_class: Try to have the nodes predicted as this class.
        metric: The score to lower. `auto` is the classifier's own.
        seed: The seed of the attacks.

    Example:
        >>> found = graphward.audit(classifier, data, targets=[3, 7])
        >>> found.accuracy <= found.clean_accuracy
        True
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
