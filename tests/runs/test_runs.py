"""Whole runs, through the command."""

from functools import partial

import numpy as np
import pytest
import torch
from commands import FIXED_TALOS, TINY, command, records
from graphs import small_graph, with_scrambled_test_labels
from graphward.runs.architecture import Architecture
from graphward.runs.trained_models import train_once
from graphward.runs.victim import Victim
from methods import factory, names

from graphward.attacks import DICE
from graphward.defenses import Patch, Talos
from graphward.models import GCN
from graphward.runs.record import Stopwatch
from graphward.support.cache import NO_CACHE, Cache
from graphward.training import Recipe, predict

SMALL = ("dataset.nodes=300", "model.training.epochs=40")
QUICK_PRBCD = (
    "attack=prbcd",
    "attack.rate=0.2",
    "attack.epochs=8",
    "attack.resampling_epochs=6",
    "attack.block_size=20000",
)


@pytest.fixture
def run(tmp_path_factory):
    def record_of(*arguments):
        folder = tmp_path_factory.mktemp("run")
        ended = command(folder, *arguments)
        assert ended.status == 0, ended.err
        ((path, record),) = records(folder).items()
        return record | {"printed": ended.out, "folder": path.parent}

    return record_of


def victim_of(data, threat, inductive=False):
    architecture = Architecture(partial(GCN), Recipe(epochs=10), range(1), {})
    return Victim(data, Talos(), architecture, threat, inductive, NO_CACHE, Stopwatch())


def same_weights(first, second):
    return all(map(torch.equal, *(answer.trained.fits[0].model.parameters() for answer in (first, second))))


def test_the_record_and_the_summary(run):
    record = run(*TINY, "repeats=2")
    assert (record["format"], record["status"], record["graph"]["nodes"]) == (1, "ok", 120)
    assert (
        record["attack"]["flips"]
        == record["attack"]["budget"]
        == int(record["graph"]["edges"] * record["config"]["attack"]["rate"])
    )
    assert record["metrics"]["test_accuracy"] == pytest.approx(np.mean(record["metrics"]["test_accuracies"]))
    assert record["seconds"].keys() >= {"load", "attack", "defense", "train", "total"}
    assert all(word in record["printed"] for word in ("clean", "attacked", "defended"))


@pytest.mark.parametrize("threat", ["poisoning", "evasion"])
def test_scrambled_test_labels_change_neither_the_purified_graph_nor_the_weights(threat):
    data = small_graph(400)
    perturbation = DICE()(data, 200)
    first, second = (
        victim_of(each, threat).meet(perturbation.apply(each)) for each in (data, with_scrambled_test_labels(data))
    )
    assert torch.equal(first.purified.data.edge_index, second.purified.data.edge_index)
    assert same_weights(first, second)
    assert first.accuracies["test"] != second.accuracies["test"]


def test_evasion_keeps_the_clean_weights_and_poisoning_trains_anew():
    data = small_graph()
    attacked = DICE()(data, 200).apply(data)
    clean = victim_of(data, "poisoning").meet(data)
    assert same_weights(clean, victim_of(data, "evasion").meet(attacked))
    assert not same_weights(clean, victim_of(data, "poisoning").meet(attacked))


def test_an_inductive_victim_learns_nothing_from_test_nodes():
    data = small_graph()
    other = data.clone()
    other.x[data.test_mask] = 1
    other.edge_index = data.edge_index[:, ~data.test_mask[data.edge_index].any(0)]
    assert same_weights(*(victim_of(each, "evasion", inductive=True).meet(each) for each in (data, other)))


def test_an_attack_is_reused_across_model_seeds_and_never_across_splits_or_graphs(run):
    first, again = run(*TINY, *FIXED_TALOS), run(*TINY, *FIXED_TALOS)
    assert first["metrics"] == again["metrics"]
    changes = ("seed=1", "split.seed=1", "dataset.largest_component=true", "attack.seed=1")
    others = [run(*TINY, *FIXED_TALOS, "dataset.degree=5", change) for change in changes[:2] + changes[3:]]
    assert [record["attack"]["cached"] for record in (first, again, *others)] == [False, True, True, False, False]
    sparse = [run(*TINY, "dataset.degree=2", *extra) for extra in ((), changes[2:3])]
    assert sparse[1]["graph"]["nodes"] < sparse[0]["graph"]["nodes"]
    assert not sparse[1]["attack"]["cached"]


@pytest.mark.parametrize("model", names("model", but=["deeprobust/prognn"]))
def test_cached_weights_answer_as_fresh_ones_do(tmp_path, model):
    data, make = small_graph(60), factory("model", model)
    architecture, cache = Architecture(make, Recipe(epochs=2), range(2), {}), Cache(tmp_path)
    clocks = Stopwatch(), Stopwatch()
    fresh, cached = (train_once(architecture, data, cache, clock) for clock in clocks)
    attacked = DICE()(data, 30).apply(data)
    assert len(list(tmp_path.rglob("*.npz"))) == (not model.startswith("deeprobust"))
    assert clocks[1].read()["train"] > 0
    for first, second in zip(fresh, cached, strict=True):
        assert (first.history, first.best_epoch) == (second.history, second.best_epoch)
        assert torch.equal(predict(first.model, attacked), predict(second.model, attacked))


def test_cached_weights_are_not_shared_between_graphs_or_splits(tmp_path):
    data, architecture = small_graph(60), Architecture(partial(GCN), Recipe(epochs=2), range(1), {})
    swapped = data.clone()
    swapped.train_mask, swapped.val_mask = data.val_mask, data.train_mask
    for each in (data, swapped, DICE()(data, 1).apply(data), data):
        train_once(architecture, each, Cache(tmp_path), Stopwatch())
    assert len(list(tmp_path.rglob("*.npz"))) == 3


def test_a_saved_perturbation_replays(run):
    first = run(*TINY, *FIXED_TALOS)
    replayed = run(
        *TINY,
        *FIXED_TALOS,
        "attack=file",
        f"attack.path={first['folder']}/perturbation.npz",
        "threat=" + first["attack"]["threat"],
    )
    assert replayed["metrics"] == first["metrics"]


def test_the_baselines_are_what_the_undefended_runs_give(run):
    defended = run(*SMALL, *FIXED_TALOS)["metrics"]
    assert defended["attacked_accuracy"] == run(*SMALL, "defense=none", "baselines=false")["metrics"]["test_accuracy"]
    assert (
        defended["clean_accuracy"]
        == run(*SMALL, "defense=none", "attack=none", "baselines=false")["metrics"]["test_accuracy"]
    )


def test_a_targeted_run_has_a_row_for_each_target_whatever_their_order(run):
    first, second = (
        run(*SMALL, "attack=sga", f"attack.targets={order}", "defense=guard") for order in ("[3,7,90]", "[90,7,3]")
    )
    assert first["targets"] == second["targets"][::-1]
    assert [row["node"] for row in first["targets"]] == [3, 7, 90]
    metrics = first["metrics"]
    assert metrics["target_accuracy"] == pytest.approx(np.mean([row["defended_accuracy"] for row in first["targets"]]))
    assert metrics["attacked_target_accuracy"] < metrics["clean_target_accuracy"]
    assert len(Patch.load(first["folder"] / "patch.npz").anchors) == first["defense"]["k"] == 24


def test_guard_helps_unless_the_attacker_knows_its_anchors(run):
    settings = (*SMALL, "attack=sga", "attack.targets=60", "defense=guard", "defense.k=60")
    blind, adaptive = run(*settings)["metrics"], run(*settings, "attack.adaptive=true")
    assert blind["target_accuracy"] > blind["attacked_target_accuracy"] + 0.2
    assert adaptive["metrics"]["target_accuracy"] < blind["target_accuracy"] - 0.1
    anchors = set(Patch.load(adaptive["folder"] / "patch.npz").anchors.tolist())
    assert anchors.isdisjoint(each["node"] for each in adaptive["attack"]["attackers"])


def test_targeted_poisoning_and_a_patch_behind_a_purifier(run):
    chain = (*FIXED_TALOS, "+defense@defense.then=guard_degree")
    record = run(*TINY, "attack=fga", "attack.targets=2", "threat=poisoning", *chain)
    assert (record["attack"]["threat"], len(record["targets"])) == ("poisoning", 2)
    assert record["defense"]["edges_removed"] > 0
    assert record["defense"]["k"] == 9


@pytest.mark.parametrize("defense", ["none", "jaccard", "talos", "mend", "svd", "gdc"])
def test_an_adaptive_attack_is_at_least_as_damaging_as_the_transferred_one(run, defense):
    settings = (*SMALL, *QUICK_PRBCD, f"defense={defense}", "baselines=false")
    transferred, adaptive = run(*settings), run(*settings, "attack.adaptive=true")
    assert adaptive["metrics"]["test_accuracy"] <= transferred["metrics"]["test_accuracy"]
    assert (adaptive["attack"]["adaptive"], transferred["attack"]["adaptive"]) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("defense.alpha=1.2", "defense.alpha"),
        ("attack.rate=-1", "attack.rate"),
        ("defense.edges_removed=99999", "more than the graph's"),
        ("defense.edges_removed=1.0", "share below 1"),
        ("defense=tallos", "talos"),
        ("defense=gnnguard", "model=gnnguard"),
        ("repeats=0", "repeats"),
        ("threat=evasoin", "evasion"),
        ("attack=published", "exists for dataset=cora"),
        ("attack=sga attack.rate=0.05", "attack.rate"),
        ("attack=sga +attack.rate=0.05", "takes no attack.rate"),
        ("attack=pgd +attack.flips_per_target=2", "attack.flips_per_target"),
        ("defense=guard", "one target at a time"),
        ("attack=dice attack.adaptive=true", "cannot adapt"),
        ("attack=prbcd attack.adaptive=true defense=garnet", "GARNET has no differentiable stand-in"),
        ("attack=dice inductive=true", "threat=evasion"),
    ],
)
def test_a_mistake_is_one_line_that_names_its_cause(tmp_path, arguments, cause):
    ended = command(tmp_path, *TINY, *arguments.split())
    assert ended.status != 0
    assert cause in ended.err
    assert len(ended.err.splitlines()) == 1


def test_a_truncated_data_file_is_named(tmp_path, real_data):
    (tmp_path / "data/graphs").mkdir(parents=True)
    (tmp_path / "data/graphs/cora.npz").write_bytes(
        (real_data("graphs/cora.npz") / "graphs/cora.npz").read_bytes()[:9999]
    )
    ended = command(tmp_path, "dataset=cora", "paths.data=data")
    assert ended.status != 0
    assert "cora.npz" in ended.err
    assert len(ended.err.splitlines()) == 1


_OWN_DEFENSE = """
from dataclasses import dataclass
from graphward.defenses import EdgeFilter

@dataclass(kw_only=True)
class Nearby(EdgeFilter):
    power: float = 1.0

    def pair_scores(self, data, pairs):
        return -(pairs[1] - pairs[0]).float() ** self.power
"""


def test_a_lone_script_adds_a_defense(run, tmp_path):
    (tmp_path / "defense").mkdir()
    (tmp_path / "lone_defense.py").write_text(_OWN_DEFENSE)
    (tmp_path / "defense/nearby.yaml").write_text("_target_: lone_defense.Nearby\nedges_removed: 5\n")
    record = run("--config-dir", tmp_path, *TINY, "defense=nearby", *QUICK_PRBCD, "attack.adaptive=true")
    assert record["defense"]["edges_removed"] == 5


def test_an_entry_point_adds_a_defense_with_its_settings(run, tmp_path, monkeypatch):
    from hydra.core.config_store import ConfigStore

    (tmp_path / "packaged_defense.py").write_text(_OWN_DEFENSE)
    (tmp_path / "packaged-1.dist-info").mkdir()
    (tmp_path / "packaged-1.dist-info/METADATA").write_text("Name: packaged\nVersion: 1\n")
    (tmp_path / "packaged-1.dist-info/entry_points.txt").write_text(
        "[graphward.defenses]\npackaged = packaged_defense:Nearby\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(ConfigStore.instance(), "repo", dict(ConfigStore.instance().repo))
    record = run(*TINY, "defense=packaged", "defense.power=2", "defense.edges_removed=7")
    assert (record["methods"]["defense"], record["defense"]["edges_removed"]) == ("packaged", 7)


@pytest.mark.parametrize(
    ("dataset", "rate", "undefended", "with_talos"),
    [("cora", 0, (0.82, 0.85), 0.82), ("cora", 0.25, (0.45, 0.54), 0.72), ("citeseer", 0.25, (0.5, 0.62), 0.66)],
)
def test_talos_on_the_published_graphs(run, real_data, dataset, rate, undefended, with_talos):
    real_data(f"graphs/{dataset}.npz", "prognn")
    metrics = run(f"dataset={dataset}", "attack=published", f"attack.rate={rate}", "defense=talos", "repeats=10")[
        "metrics"
    ]
    assert undefended[0] <= metrics["attacked_accuracy"] <= undefended[1]
    assert metrics["test_accuracy"] >= with_talos


def test_guard_on_its_authors_attack(run, real_data):
    real_data("graphs/cora.npz", "prognn", "guard")
    metrics = run("dataset=cora", "attack=published_guard", "defense=guard", "defense.k=200")["metrics"]
    assert metrics["attacked_target_accuracy"] == pytest.approx(0.222, abs=0.05)
    assert metrics["target_accuracy"] == pytest.approx(0.803, abs=0.05)


def test_the_published_nettack_is_labelled_as_joint(run, real_data):
    real_data("graphs/cora.npz", "prognn")
    record = run("dataset=cora", "attack=published_nettack", "defense=none")
    assert (record["attack"]["protocol"], record["attack"]["targets"]) == ("joint", 83)
    assert record["metrics"]["target_accuracy"] < record["metrics"]["clean_target_accuracy"] - 0.15
