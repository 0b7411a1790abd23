"""Means with their uncertainty, and the paired tests that decide which victims count as best."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05  # of the tests; an interval covers the rest


@dataclass(frozen=True)
class Spread:
    """Over several splits, a value is a split's mean over its trainings. On one split, it is one training's."""

    values: Mapping[Any, float]  # by split, or by seed
    by_split: Mapping[str, float] = field(default_factory=dict)

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(dict(enumerate(values)))

    @staticmethod
    def pooled(splits: Mapping[str, Mapping[int, float]]) -> "Spread":
        """From each split's value at each seed. Splits weigh alike, however many trainings each had."""
        means = {split: fmean(seeds.values()) for split, seeds in splits.items()}
        return Spread(means if len(means) > 1 else next(iter(splits.values())), means)

    @property
    def mean(self) -> float:
        return fmean(self.values.values())

    @property
    def std(self) -> float:
        return pstdev(self.values.values())

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def is_pooled(self) -> bool:
        return len(self.by_split) > 1

    @property
    def error(self) -> float:
        """What follows the ±: half of Student's confidence interval over splits, or else the standard deviation."""
        return half_interval(list(self.values.values())) if self.is_pooled else self.std


def half_interval(values: Sequence[float]) -> float:
    return float(stats.t.ppf(1 - LEVEL / 2, len(values) - 1) * pstdev(values) / (len(values) - 1) ** 0.5)


class Comparison(NamedTuple):
    """A victim against the one with the highest mean."""

    gaps: list[float]  # the leader's value less its own, in each pair
    p: float | None  # None with fewer than two pairs
    corrected: float | None


class Ranking(NamedTuple):
    leader: Any
    comparisons: dict[Any, Comparison]
    partial: set[Any]  # those that lack some of the splits, and so are compared with none

    @property
    def best(self) -> set[Any]:
        """The leader with all that no test tells from it. Empty if nothing could be tested."""
        if all(each.p is None for each in self.comparisons.values()):
            return set()
        alike = {key for key, each in self.comparisons.items() if each.corrected is None or each.corrected >= LEVEL}
        return {self.leader, *alike}


def rank(spreads: Mapping[Any, Spread]) -> Ranking:
    """Two-sided paired t-tests against the leader, over the splits or on one split over the seeds."""
    splits = {split for spread in spreads.values() for split in spread.by_split}
    whole = {key: spread for key, spread in spreads.items() if spread.by_split.keys() == splits}
    leader = max(whole, key=lambda key: whole[key].mean, default=None)
    pairs = {
        key: [
            (whole[leader].values[each], value) for each, value in spread.values.items() if each in whole[leader].values
        ]
        for key, spread in whole.items()
        if key != leader
    }
    tested = {key: _paired_p(*np.transpose(each)) for key, each in pairs.items() if len(each) > 1}
    corrected = dict(zip(tested, holm(list(tested.values())), strict=True))
    comparisons = {
        key: Comparison([first - second for first, second in each], tested.get(key), corrected.get(key))
        for key, each in pairs.items()
    }
    return Ranking(leader, comparisons, spreads.keys() - whole.keys())


def _paired_p(first: np.ndarray, second: np.ndarray) -> float:
    if np.allclose(first, second, rtol=0, atol=1e-12):
        return 1.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # where all gaps are equal, t is infinite
        return float(stats.ttest_rel(first, second).pvalue)


def holm(p: Sequence[float]) -> list[float]:
    """Holm's correction, which bounds the chance of any false finding among the tests. SciPy does not have it."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected.tolist()
