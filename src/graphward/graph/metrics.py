"""Scores of predictions, and which of them suits the labels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.labels import UNKNOWN, has_split, hide_test_labels
from graphward.support.errors import check_choice

# Accuracy misleads where one class has more than this share, or where one of a few classes is this much rarer.
_DOMINANT_SHARE, _FEW_CLASSES, _RARITY = 2 / 3, 5, 10


def _accuracy(logits: Tensor, labels: Tensor) -> float:
    return int((logits.argmax(1) == labels).sum()) / len(labels)


def _balanced_accuracy(logits: Tensor, labels: Tensor) -> float:
    return float(((logits.argmax(1) == labels) * balancing_weights(labels)).mean().clamp(max=1))


def _macro_f1(logits: Tensor, labels: Tensor) -> float:
    from torchmetrics.functional.classification import multiclass_f1_score  # slow to import

    return float(multiclass_f1_score(logits.argmax(1), labels, max(logits.shape[1], int(labels.max()) + 1, 2)))


def _auroc(logits: Tensor, labels: Tensor) -> float:
    from torchmetrics.functional.classification import binary_auroc

    return _one_against_rest(binary_auroc, logits, labels)


def _average_precision(logits: Tensor, labels: Tensor) -> float:
    from torchmetrics.functional.classification import binary_average_precision

    return _one_against_rest(binary_average_precision, logits, labels)


def _one_against_rest(binary: Callable[..., Tensor], logits: Tensor, labels: Tensor) -> float:
    """Of the rarer of two classes, else the mean over the classes that occur. One class alone has no ranking."""
    classes, counts = labels.unique(return_counts=True)
    if len(classes) < 2:
        return 0.5
    if len(classes) == 2:
        classes = classes[int(counts[1] <= counts[0])][None]
    # Ranks of the log odds, since probabilities of confident nodes all round to 1.
    logits = torch.nn.functional.pad(logits.double(), (0, max(0, int(labels.max()) + 1 - logits.shape[1])), value=-1e9)
    logits, scores = logits.nan_to_num(posinf=1e9, neginf=-1e9), []
    for label in classes:
        ranks = (logits[:, label] - logits.index_fill(1, label, -torch.inf).logsumexp(1)).unique(return_inverse=True)[1]
        scores.append(float(binary(ranks.double() / len(ranks), (labels == label).long(), validate_args=False)))
    return sum(scores) / len(scores)


METRICS: dict[str, Callable[[Tensor, Tensor], float]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "macro_f1": _macro_f1,
    "auroc": _auroc,
    "average_precision": _average_precision,
}
RANKING_METRICS = ("auroc", "average_precision")


def check_metric(metric: str) -> str:
    return check_choice("metric", metric, ("auto", *METRICS))


def chosen_metric(metric: str, data: Data) -> str:
    """What `auto` means on this graph, by its training and validation labels, or by all if it has no split."""
    if check_metric(metric) != "auto":
        return metric
    labels = (hide_test_labels(data) if has_split(data) else data).get("y")
    counts = [] if labels is None else labels[labels > UNKNOWN].unique(return_counts=True)[1].tolist()
    if len(counts) < 2:
        return "accuracy"
    has_rare_class = len(counts) <= _FEW_CLASSES and _RARITY * min(counts) < max(counts)
    if max(counts) <= _DOMINANT_SHARE * sum(counts) and not has_rare_class:
        return "accuracy"
    return "auroc" if len(counts) == 2 else "balanced_accuracy"


def scores(metric: str, logits: Tensor, labels: Tensor) -> list[float]:
    """Of each repeat; `logits` is repeats x nodes x classes."""
    return [METRICS[metric](each, labels.cpu()) for each in logits.cpu()]


def balancing_weights(labels: Tensor) -> Tensor:
    """For each node, a weight under which all classes count alike. The mean is 1."""
    _, place, counts = labels.unique(return_inverse=True, return_counts=True)
    return (len(labels) / (len(counts) * counts.double()))[place]


def node_weights(metric: str, labels: Tensor) -> Tensor:
    """What each node counts for. Only accuracy counts nodes; the other metrics count classes."""
    return (torch.ones_like(labels) if metric == "accuracy" else balancing_weights(labels)).float()


def majority_rate(labels: Tensor) -> float:
    """The accuracy of always answering with the commonest class."""
    return int(labels.unique(return_counts=True)[1].max()) / len(labels)
