from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from torch_geometric.data import Data

from graphward import Classifier, evaluate
from graphward.attacks import PRBCD, Siege
from graphward.datasets.splits import random_split
from graphward.graph.edges import undirected_pairs, unordered_edges
from graphward.graph.metrics import METRICS, chosen_metric
from graphward.models import GCN
from graphward.support.errors import GraphwardError
from graphward.threats import Goal, Threat


@cache
def fraud():
    generator = torch.Generator().manual_seed(0)
    y = (torch.arange(1200) < 72).long()
    x = torch.randn(1200, 6, generator=generator) + 0.35 * y[:, None]
    ends = torch.cat([torch.randint(high, (2, m), generator=generator) for high, m in ((1200, 2400), (72, 50))], 1)
    data = Data(x=x, y=y, edge_index=unordered_edges(undirected_pairs(ends, 1200)))
    return random_split(data, train=0.3, val=0.2)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 4), st.sampled_from([1, 500]))
def test_metrics_agree_with_scikit_learn(seed, classes, scale):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.cat([torch.arange(classes), (torch.rand(60, generator=generator) ** 3 * classes).long()])
    logits = torch.randn(len(labels), classes, generator=generator).double()
    logits = (logits.round() * scale) if classes == 2 else logits
    predicted, one_hot = logits.argmax(1), torch.eye(classes)[labels]
    truth, score = (labels, logits[:, 1] - logits[:, 0]) if classes == 2 else (one_hot, logits.softmax(1))
    assert {name: metric(logits, labels) for name, metric in METRICS.items()} == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, predicted),
            "balanced_accuracy": reference.balanced_accuracy_score(labels, predicted),
            "macro_f1": reference.f1_score(labels, predicted, average="macro"),
            "auroc": reference.roc_auc_score(truth, score),
            "average_precision": reference.average_precision_score(truth, score),
        },
        abs=1e-5,
    )


@pytest.mark.parametrize(
    ("counts", "metric"),
    [
        ([50, 50], "accuracy"),
        ([30, 20, 20, 10, 10, 8, 2], "accuracy"),
        ([80, 20], "auroc"),
        ([3, 97], "auroc"),
        ([90, 5, 5], "balanced_accuracy"),
        ([49, 49, 2], "balanced_accuracy"),
    ],
)
def test_auto_suits_the_known_labels(counts, metric):
    known = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    mask = torch.arange(1100) < 100
    data = Data(y=torch.cat([known, torch.zeros(1000).long()]), train_mask=mask, val_mask=mask & False)
    assert chosen_metric("auto", data) == metric


def test_a_model_of_rare_fraud_catches_some():
    data = fraud()
    caught = {}
    for metric in ("auto", "accuracy"):
        fitted = Classifier(GCN, metric=metric).fit(data)
        caught[metric] = float(fitted.predict(data).argmax(1)[data.test_mask & (data.y == 1)].float().mean())
        history, best = fitted.fits[0].history, fitted.fits[0].best_epoch
        score = METRICS[chosen_metric(metric, data)](fitted.predict(data)[data.val_mask], data.y[data.val_mask])
        score -= 0.1 * history[best].val_loss * (metric == "auto")
        assert score == pytest.approx(max(epoch.val_score for epoch in history))
    assert caught["auto"] > 0.6 > caught["accuracy"]


@pytest.mark.parametrize("attack", [Siege(), PRBCD(labels="ground_truth", epochs=20, resampling_epochs=15)])
def test_attacks_aim_at_the_metric(attack):
    data = fraud()
    fitted, found = Classifier(GCN).fit(data), {}
    for metric in ("auto", "accuracy"):
        found[metric] = evaluate(
            fitted, data, attack, Threat(goal=Goal(metric=metric), knowledge="adaptive"), rate=0.02
        )
    assert found["auto"].metric == "auroc"
    assert found["auto"].score < min(found["auto"].clean_score, found["accuracy"].scores("auroc")[0]) - 0.1


def test_a_ranking_needs_two_classes_of_test_nodes():
    data = fraud().clone()
    data.test_mask &= data.y == 0
    with pytest.raises(GraphwardError, match="two classes"):
        evaluate(Classifier(GCN), data, Siege(), rate=0.01)
