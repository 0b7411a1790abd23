from collections import defaultdict
from statistics import fmean

import pytest
from commands import TINY, command, records, with_probe
from omegaconf import OmegaConf

pytest.importorskip("optuna", reason="needs the optuna extra")

SEARCH = ("-m", "hydra/sweeper=optuna", "name=s", "save_classifier=false")
RATES = "model.training.lr=tag(log,interval(0.0001,0.1))"


def best(folder):
    return OmegaConf.load(folder / "outputs/s/optimization_results.yaml")


def test_a_trial_is_worth_the_mean_of_its_leading_metric_over_splits_and_seeds(tmp_path):
    search = (*SEARCH, *TINY, "defense=none", "baselines=false", "hydra.sweeper.n_trials=2", RATES)
    search += ("split.seed=0,1", "seed=0,1", "metric=auroc")
    ended = command(tmp_path, *search)
    assert ended.status == 0 and "validation auroc" in ended.out, ended.err
    trials = defaultdict(list)
    for record in records(tmp_path).values():
        trials[record["config"]["model"]["training"]["lr"]].append(record["metrics"]["val_auroc"])
    assert [len(scores) for scores in trials.values()] == [4, 4]
    winner = max(trials, key=lambda rate: fmean(trials[rate]))
    assert best(tmp_path).best_params == {"model.training.lr": winner}
    assert best(tmp_path).best_value == pytest.approx(fmean(trials[winner])) != max(trials[winner])

    before = records(tmp_path)
    assert command(tmp_path, *search).status == 0 and records(tmp_path) == before


def test_a_failed_trial_stops_no_other(tmp_path):
    search = (*SEARCH, "hydra.sweeper.n_trials=8", "model.tag=1,2,3,4", "model.raises=[2]", RATES)
    ended = command(tmp_path, *with_probe(tmp_path), *search)
    scores = [record["metrics"]["val_accuracy"] for record in records(tmp_path).values() if "metrics" in record]
    assert len(records(tmp_path)) == 8 > len(scores) and best(tmp_path).best_value == max(scores)
    assert ended.status == 1 and f"Error: {8 - len(scores)} trial(s) failed." in ended.err


def test_a_plug_ins_settings_are_tuned_though_its_yaml_lacks_them(tmp_path):
    own = with_probe(tmp_path)
    (settings := tmp_path / "mine/model/probe.yaml").write_text(settings.read_text().splitlines()[0])
    ended = command(tmp_path, *own, *SEARCH, "hydra.sweeper.n_trials=2", "model.tag=range(1,99)", RATES)
    assert ended.status == 0, ended.err
    models = [record["config"]["model"] for record in records(tmp_path).values()]
    assert len({model["tag"] for model in models}) == len({model["training"]["lr"] for model in models}) == 2


def test_each_model_on_offer_is_given_only_its_own_settings(tmp_path):
    choices = ("model=gcn,midgcn", "model.alpha=interval(0.1,0.9)", "hydra.sweeper.n_trials=5")
    ended = command(tmp_path, *SEARCH, *TINY, "defense=none", "baselines=false", *choices)
    assert ended.status == 0, ended.err
    found = {
        (record["methods"]["model"], "alpha" in record["config"]["model"]) for record in records(tmp_path).values()
    }
    assert found == {("gcn", False), ("midgcn", True)}


@pytest.mark.parametrize(
    ("range_", "told"),
    [
        ("attack.rate=interval(0,1)", "easiest"),
        ("experiment=talos_alpha", "cells of a grid"),
        ("model.hiden=8,16", "Did you mean model.hidden?"),
    ],
)
def test_what_cannot_be_searched_is_refused(tmp_path, range_, told):
    ended = command(tmp_path, *SEARCH, *TINY, range_)
    assert ended.status == 1 and told in ended.err and not records(tmp_path)
