"""Whole runs, through the command."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import FIXED_TALOS, TINY, command, records

import graphward
from graphward.datasets.splits import random_split
from graphward.defenses import Patch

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


def test_an_attack_is_reused_across_model_seeds_and_never_across_splits_or_graphs(run):
    first, again = run(*TINY, *FIXED_TALOS), run(*TINY, *FIXED_TALOS)
    assert first["metrics"] == again["metrics"]
    changes = ("seed=1", "split.seed=1", "dataset.largest_component=true", "attack.seed=1")
    others = [run(*TINY, *FIXED_TALOS, "dataset.degree=5", change) for change in changes[:2] + changes[3:]]
    assert [record["attack"]["cached"] for record in (first, again, *others)] == [False, True, True, False, False]
    sparse = [run(*TINY, "dataset.degree=2", *extra) for extra in ((), changes[2:3])]
    assert sparse[1]["graph"]["nodes"] < sparse[0]["graph"]["nodes"]
    assert not sparse[1]["attack"]["cached"]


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


def test_the_suite_records_its_members_and_lists_the_nodes_at_risk(run):
    record = run(*SMALL, "attack=suite", "attack.epochs=3", "attack.block_size=2000", "defense=none")
    members = record["attack"]["members"]
    assert [member["status"] for member in members] == ["ok"] * 6
    assert record["metrics"]["test_accuracy"] == min(member["accuracy"] for member in members)
    assert (record["attack"]["adaptive"], record["attack"]["suite_version"]) == (True, 1)
    risk = pd.read_csv(record["folder"] / "risk.csv")
    assert len(risk) == record["risk"]["nodes"] == 300
    assert risk.flips.value_counts().sort_index().tolist() == record["risk"]["counts"]
    assert command(record["folder"], ".", module="report").status == 0
    assert (record["folder"] / "report/figures/node_risk-1.png").exists()


def test_a_defense_without_a_stand_in_is_attacked_without_gradients(run):
    record = run(*TINY, *QUICK_PRBCD, "attack.adaptive=true", "defense=garnet", "attack.rate=0.02")
    statuses = {member["name"]: member["status"] for member in record["attack"]["members"]}
    assert statuses == {"transferred": "ok", "prbcd": "failed", "siege": "ok"}
    assert "GARNET has no differentiable stand-in" in record["attack"]["warnings"][0]


def test_a_transferred_result_is_never_shown_as_adaptive(run):
    record = run(*TINY, "attack=metattack", "attack.steps=3", "attack.adaptive=true", "defense=garnet")
    assert record["attack"]["adaptive"] is False
    assert "adaptive" not in record["printed"].splitlines()[1]


def test_the_audit_is_inductive_and_counts_flips_on_the_test_nodes_edges(tmp_path):
    quick = ("attack.epochs=2", "attack.block_size=1000", "attack.effort=1", "attack.risk=false")
    ended = command(tmp_path, "experiment=audit", *SMALL, *quick, "attack.rate=0,0.5", "defense=jaccard")
    assert ended.status == 0, ended.err
    data = random_split(graphward.load("synthetic", nodes=300), test=0.1)
    budget = int(data.test_mask[data.edge_index[0]].sum()) // 4
    found = records(tmp_path).values()
    assert sorted(record["attack"]["budget"] for record in found) == [0, 0, 0, budget, budget]
    assert all(record["config"]["inductive"] and record["graph"]["test_nodes"] == 30 for record in found)
    assert command(tmp_path, "outputs/audit", module="report").status == 0
    worst = pd.read_csv(tmp_path / "outputs/audit/report/tables/worst_case.csv").set_index("Victim")
    (defended,) = (record for record in found if record["attack"]["budget"] and record["methods"]["defense"] != "none")
    assert worst.loc["jaccard + gcn", "50%"] == pytest.approx(100 * defended["metrics"]["test_accuracy"], abs=0.01)
    assert not (tmp_path / "outputs/audit/report/tables/robustness.csv").exists()  # RAUC is for shares of all edges


def test_a_record_of_format_1_is_reported_beside_a_new_one(run):
    folder = run(*TINY)["folder"]
    (folder / "earlier").mkdir()
    shutil.copy(Path(__file__).with_name("result_format_1.json"), folder / "earlier/result.json")
    assert command(folder, ".", module="report").status == 0
    page = (folder / "report/report.md").read_text()
    assert "2 finished" in page and "prbcd" in page and "Left out" not in page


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
        ("tolerance=2", "tolerance"),
        ("attack=dice +attack.source_class=1", "cannot aim at a class"),
        ("attack=siege attack.target_class=9", "attack.target_class must be one of 0, 1, 2"),
        ("attack=siege attack.local_budget=0", "attack.local_budget"),
        ("checkpoint=missing.pt", "missing.pt does not exist"),
        ("checkpoint=missing.pt threat=poisoning", "never retrained"),
        ("attack=dice attack.adaptive=true", "cannot adapt"),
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


@pytest.mark.parametrize(
    ("attack", "figure", "least"),
    [
        ("attack=none", "test", 0.825),
        ("attack=published attack.rate=0.25", "test", 0.8),
        ("attack=prbcd attack.rate=0.15", "test", 0.8),
        ("attack=published_nettack", "target", 0.75),
    ],
)
def test_mend_on_cora_by_one_rule(run, real_data, attack, figure, least):
    real_data("graphs/cora.npz", "prognn")
    metrics = run("dataset=cora", *attack.split(), "defense=mend", "repeats=3", "baselines=false")["metrics"]
    assert metrics[f"{figure}_accuracy"] >= least


def test_siege_fells_more_than_one_node_a_flip_on_cora(run, real_data):
    real_data("graphs/cora.npz", "prognn")
    record = run("dataset=cora", "attack=siege", "defense=none")
    lost = record["metrics"]["clean_accuracy"] - record["metrics"]["test_accuracy"]
    assert lost * record["graph"]["test_nodes"] > 1.2 * record["attack"]["flips"]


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


def test_a_models_settings_are_part_of_every_cache_key(run):
    first, second = (run(*SMALL, *FIXED_TALOS, f"model.hidden={width}")["metrics"] for width in (2, 16))
    assert all(first[f"{name}_accuracy"] != second[f"{name}_accuracy"] for name in ("clean", "attacked", "test"))
