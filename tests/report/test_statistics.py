"""Intervals and tests, against a calculation from the records that uses neither the report's code nor SciPy."""

import csv
import math
from collections import defaultdict

import pytest
from commands import FIXED_TALOS, command, records
from hypothesis import given
from hypothesis import strategies as st

from graphward.report.statistics import Spread, holm, rank

T_975 = 2.7764451051977987  # Student's t with 4 degrees of freedom


def mean_and_error(values):
    mean = sum(values) / 5
    return mean, math.sqrt(sum((value - mean) ** 2 for value in values) / 4 / 5)


def two_sided_p(gaps):
    """With 4 degrees of freedom, Student's distribution has a closed form."""
    mean, error = mean_and_error(gaps)
    sine = abs(mean) / math.hypot(mean, 2 * error)
    return 1 - sine * (3 - sine**2) / 2


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_five_splits_and_four_defenses_match_an_independent_calculation(tmp_path):
    graph = ("dataset.nodes=300", "dataset.classes=3", "attack.rate=0.6", "split=random", "split.seed=0,1,2,3,4")
    defenses = ("defense=none,jaccard,svd,talos", *FIXED_TALOS, "defense.rank=5")
    quick = ("model.training.epochs=15", "repeats=2", "baselines=false", "save_classifier=false", "name=s")
    ended = command(tmp_path, "-m", *graph, *defenses, *quick)
    assert ended.status == 0, ended.err
    assert command(tmp_path, "outputs/s", "--max-figures", 0, module="report").status == 0

    scores = defaultdict(lambda: [0] * 5)
    for record in records(tmp_path).values():
        victim = f"{record['methods']['defense']} + gcn".removeprefix("none + ")
        scores[victim][record["config"]["split"]["seed"]] = 50 * sum(record["metrics"]["test_accuracies"])
    leader = max(scores, key=lambda victim: sum(scores[victim]))
    gaps = {victim: [a - b for a, b in zip(scores[leader], scores[victim], strict=True)] for victim in scores}
    plain = {victim: two_sided_p(gaps[victim]) for victim in scores if victim != leader}
    corrected, highest = {}, 0
    for tests_left, victim in zip((3, 2, 1), sorted(plain, key=plain.get), strict=True):
        corrected[victim] = highest = max(highest, min(1, tests_left * plain[victim]))
    bold = {leader} | {victim for victim, p in corrected.items() if p >= 0.05}
    assert 1 < len(bold) < 4  # so that both verdicts are checked

    tables = tmp_path / "outputs/s/report/tables"
    (row,) = read(tables / "accuracy.csv")
    latex = (tables / "accuracy.tex").read_text()
    for victim, values in scores.items():
        mean, error = mean_and_error(values)
        found = [float(row[f"{victim} † {part}"]) for part in ("mean", "ci_low", "ci_high", "splits")]
        assert found == pytest.approx([mean, mean - T_975 * error, mean + T_975 * error, 5])
        assert (row[f"{victim} † note"] == "best") == (victim in bold)
        text = rf"{mean:.2f} $\pm$ {T_975 * error:.2f}"
        assert text in latex and (rf"\textbf{{{text}}}" in latex) == (victim in bold)
    tests = {each["Victim"]: each for each in read(tables / "comparisons.csv")}
    assert {victim: float(each["p"]) for victim, each in tests.items()} == pytest.approx(plain)
    assert {victim: float(each["Corrected p"]) for victim, each in tests.items()} == pytest.approx(corrected)


@given(st.lists(st.floats(0, 1), max_size=6), st.floats(0.001, 0.5))
def test_a_corrected_p_rejects_what_holms_procedure_does(values, level):
    rejected = 0
    while rejected < len(values) and sorted(values)[rejected] * (len(values) - rejected) < level:
        rejected += 1
    assert (
        sorted(p for p, corrected in zip(values, holm(values), strict=True) if corrected < level)
        == (sorted(values)[:rejected])
    )


def over_splits(*values):
    return Spread.pooled({str(split): {0: value} for split, value in enumerate(values)})


def test_pairing_finds_a_steady_gap_that_the_splits_hide():
    ahead, behind = over_splits(0.51, 0.72, 0.91), over_splits(0.49, 0.699, 0.891)
    assert rank({"ahead": ahead, "behind": behind, "twin": ahead}).best == {"ahead", "twin"}


def test_a_victim_on_fewer_splits_is_never_best():
    ranking = rank({"a": over_splits(0.5, 0.6, 0.4), "b": over_splits(0.6, 0.5, 0.5), "lucky": over_splits(0.9, 0.9)})
    assert (ranking.best, ranking.partial) == ({"a", "b"}, {"lucky"})


def test_single_trainings_name_no_best():
    assert rank({"a": over_splits(0.9), "b": over_splits(0.1)}).best == set()
