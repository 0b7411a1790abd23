import numpy as np
import pytest
import torch
from graphs import graph_of
from scipy.stats import ks_2samp

from graphward.defenses.base import NoDefense, Purified
from graphward.evaluation.detection import detection, separation
from graphward.threats.perturbation import Perturbation

PATH = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)]


def measured(flips, left, scores):
    clean = graph_of(PATH, 6, train_mask=torch.tensor([True] + [False] * 5))
    perturbation = Perturbation.of(clean, torch.tensor(flips, dtype=torch.long).view(-1, 2).T)
    purified = Purified(graph_of(left, 6), {}, scores and torch.tensor(scores), NoDefense())
    return detection(clean, perturbation, perturbation.apply(clean), purified)


def test_a_case_worked_by_hand():
    # The attacked pairs are 01, 03, 12, 15, 23, 34. Of these 03 and 15 are inserted; 01, 03 and 12 are removed.
    section = measured([(0, 3), (1, 5), (4, 5)], [(1, 5), (2, 3), (3, 4)], [2.0, 1.0, 3.0, 4.0, 5.0, 6.0])
    histogram = section.pop("histogram")
    assert section == pytest.approx(
        {
            "flips_on_train": 1 / 3,
            "precision": 1 / 3,
            "recall": 1 / 2,
            "auroc": 6 / 8,
            "ks": 1 / 2,
            "separation_rate": 1,
        }
    )
    assert (sum(histogram["inserted"]), sum(histogram["honest"])) == (2, 4)


def test_what_a_run_leaves_undefined_is_not_made_up():
    assert measured([], PATH, None) is None
    assert measured([(0, 1)], PATH[1:], [1.0] * 4) == {"flips_on_train": 1, "precision": None, "recall": None}


def test_the_measures_agree_with_their_definitions_under_ties():
    random = np.random.default_rng(0)
    inserted, honest = random.integers(0, 6, 80).astype(float), random.integers(2, 9, 300).astype(float)
    measures = separation(inserted, honest)
    assert measures["ks"] == pytest.approx(ks_2samp(inserted, honest).statistic)
    assert measures["auroc"] == pytest.approx((np.sign(honest[:, None] - inserted).mean() + 1) / 2)
    alone = sum(max(0, (inserted == value).sum() - (honest == value).sum()) for value in range(9))
    assert measures["separation_rate"] == pytest.approx(alone / 80)


@pytest.mark.parametrize("score", [0, 1e30, np.inf])
def test_equal_scores_separate_nothing(score):
    measures = separation(np.full(3, float(score)), np.full(9, float(score)))
    assert (measures["auroc"], measures["ks"], measures["separation_rate"]) == (0.5, 0, 0)
    assert np.isfinite(measures["histogram"]["edges"]).all()
