import signal
import subprocess

import pytest
from commands import FIXED_TALOS, TINY, command, command_line, in_subprocess, records, trainings, with_probe

from graphward.support import outside


@pytest.fixture(autouse=True)
def as_a_new_process():
    """It has seen none of the files that other tests wrote and changed."""
    outside._seen.clear()


def tags(folder):
    return sorted(tag for tag, _ in trainings(folder))


def test_each_meaningful_cell_runs_once(tmp_path):
    grid = ("attack=none,dice,random", "attack.rate=0,0.1", "defense=none,jaccard", "defense.threshold=0.01")
    ended = command(tmp_path, *TINY, *grid, "-m", "threat=poisoning,evasion", "model.training.patience=null")
    assert ended.status == 0 and "10 cells" in ended.out and "defense.threshold is left out" in ended.err
    found = records(tmp_path).values()
    clean = [record for record in found if record["attack"]["flips"] == 0]
    assert len(found) == 10
    assert [(record["methods"]["attack"], record["config"]["attack"]["rate"]) for record in clean] == [("none", 0)] * 2
    assert sum(not record["attack"]["cached"] for record in found if record not in clean) == 2


def test_global_and_targeted_attacks_share_a_sweep(tmp_path):
    ended = command(
        tmp_path, "-m", *TINY, "attack=dice,sga", "attack.rate=0.1", "attack.targets=[3,5]", "defense=none", "name=s"
    )
    assert ended.status == 0 and len(records(tmp_path)) == 2
    assert command(tmp_path, "outputs/s", "--max-figures", 0, module="report").status == 0
    assert (
        "| sga | evasion, transfer | degree |" in (tmp_path / "outputs/s/report/tables/target_accuracy.md").read_text()
    )


def test_one_scoring_serves_every_amount(tmp_path):
    command(tmp_path, "-m", *TINY, "defense.alpha=0.3", "defense.edges_removed=0.1,0.2,0.3", "paths.cache=cache")
    assert len(records(tmp_path)) == 3 and len(list(tmp_path.glob("cache/talos/*.npz"))) == 1


def test_a_cell_gives_the_numbers_of_a_single_run(tmp_path):
    command(tmp_path, "-m", *TINY, *FIXED_TALOS, "seed=0,1,2", "name=sweep")
    command(tmp_path, *TINY, *FIXED_TALOS, "seed=2", "name=alone", "paths.cache=empty")
    (third,) = (record for record in records(tmp_path / "outputs/sweep").values() if record["config"]["seed"] == 2)
    (alone,) = records(tmp_path / "outputs/alone").values()
    assert third["metrics"] == alone["metrics"]


def test_repeating_runs_only_what_is_new_or_changed(tmp_path):
    sweep = ("-m", *with_probe(tmp_path), "name=study")
    command(tmp_path, *sweep, "model.tag=1,2")
    elsewhere = ("paths.cache=other", "paths.data=other", "logger=wandb", "hydra/launcher=joblib")
    assert "2 finished earlier, 0 to run" in command(tmp_path, *sweep, "model.tag=2,1", *elsewhere).out
    command(tmp_path, *sweep, "model.tag=1,2,3")
    assert tags(tmp_path) == [1, 2, 3]

    (script,) = tmp_path.glob("mine/*.py")
    script.write_text(script.read_text() + "\nCHANGED = True\n")
    command(tmp_path, *sweep, "model.tag=1,2,3")
    assert tags(tmp_path) == [1, 1, 2, 2, 3, 3] and len(records(tmp_path)) == 3


def test_an_edited_input_file_reruns_its_cells(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\n" + "".join(f"{n},{(n + 2) % 60}\n" for n in range(60)))
    nodes = "id,label,f\n" + "".join(f"{n},{n % 2},{n % 3}\n" for n in range(60))
    (tmp_path / "nodes.csv").write_text(nodes)
    sweep = ("-m", "dataset=file", "dataset.path=edges.csv", "defense=none", TINY[-1], "name=own")
    assert "1 to run" in command(tmp_path, *sweep).out
    (tmp_path / "nodes.csv").write_text(nodes)
    assert "0 to run" in command(tmp_path, *sweep).out
    (tmp_path / "nodes.csv").write_text(nodes + "60,0,1\n")
    assert "1 to run" in command(tmp_path, *sweep).out
    assert [record["graph"]["nodes"] for record in records(tmp_path).values()] == [61]
    assert len(list(tmp_path.glob("outputs/own/*/superseded/*.json"))) == 1


def test_failures_are_recorded_and_listed_while_the_rest_go_on(tmp_path):
    sweep = ("-m", *with_probe(tmp_path), "model.tag=1,2,3,4", "model.raises=[1,3]", "name=study")
    ended = command(tmp_path, *sweep)
    assert ended.status == 1 and tags(tmp_path) == [2, 4] and "Traceback" not in ended.err
    failed = {path: record for path, record in records(tmp_path).items() if record["status"] == "failed"}
    assert len(failed) == 2
    for path, record in failed.items():
        tag = record["config"]["model"]["tag"]
        assert f"Failed: RuntimeError: no luck with {tag}\n  model.tag={tag}" in ended.err
        assert "Traceback" in record["traceback"] and "Traceback" in (path.parent / "job.log").read_text()
    assert "2 finished earlier, 2 to run" in command(tmp_path, *sweep).out


def test_fail_fast_starts_nothing_after_a_failure(tmp_path):
    sweep = ("-m", *with_probe(tmp_path), "model.tag=1,2,3", "model.raises=[2]", "hydra.sweeper.fail_fast=true")
    ended = command(tmp_path, *sweep)
    assert ended.status == 1 and tags(tmp_path) == [1] and "Unfinished: model.tag=3" in ended.err


def test_a_wrong_setting_stops_the_sweep_before_any_work(tmp_path):
    ended = command(tmp_path, "-m", *TINY, "defense.alpha=0.3,7", "seed=0,1")
    assert ended.status == 1 and ended.err.count("\n") == 1 and "(In defense.alpha=7" in ended.err
    assert not (tmp_path / "outputs").exists()


def test_a_cell_that_its_graph_rules_out_is_told_first_and_never_launched(tmp_path):
    ended = command(tmp_path, "-m", *TINY, "defense.alpha=0.3", "defense.edges_removed=10,99999")
    assert ended.status == 1 and ended.err.startswith("Impossible: defense.edges_removed=99999 is more")
    launched = {record["status"]: (path.parent / "job.log").exists() for path, record in records(tmp_path).items()}
    assert launched == {"ok": True, "failed": False}


def test_killed_half_way_and_repeated_it_ends_with_each_cell_once(tmp_path):
    sweep = ("-m", *with_probe(tmp_path), "model.tag=range(1,7)", "name=study")
    assert in_subprocess(tmp_path, *sweep, PROBE_SIGNAL=f"3:{signal.SIGKILL}").status == -signal.SIGKILL
    assert len(records(tmp_path)) == 2
    assert in_subprocess(tmp_path, *sweep, PROBE_SIGNAL=f"6:{signal.SIGTERM}").status == 128 + signal.SIGTERM
    assert sorted(record["config"]["model"]["tag"] for record in records(tmp_path).values()) == [1, 2, 4, 5]
    assert command(tmp_path, *sweep).status == 0
    assert tags(tmp_path) == [1, 2, 3, 4, 5, 6]
    assert [record["status"] for record in records(tmp_path).values()] == ["ok"] * 6


def test_four_unnamed_jobs_started_together_compute_the_attack_once(tmp_path):
    line = command_line(*TINY, "defense=none", "baselines=false")
    jobs = [subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [job.wait(300) for job in jobs] == [0] * 4
    attacks = [record["attack"] for record in records(tmp_path).values()]
    assert sorted(attack["cached"] for attack in attacks) == [False, True, True, True]
    assert len({attack["digest"] for attack in attacks}) == 1


def test_unnamed_sweeps_of_one_second_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda *_: "frozen")
    for _ in range(2):
        command(tmp_path, "-m", *TINY, "defense=none")
    assert len(list(tmp_path.glob("outputs/frozen_*"))) == len(records(tmp_path)) == 2


def test_a_users_preset_is_narrowed_from_the_command_line(tmp_path):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    (tmp_path / "mine/experiment/pairs.yaml").write_text(
        "# @package _global_\nhydra:\n  mode: MULTIRUN\n  sweeper:\n    cells:\n      - attack.rate=0.1,0.2\n"
        "      - - defense=none model=gcn,mlp\n        - defense=jaccard defense.threshold=0.01 model=gcn\n"
    )
    assert command(tmp_path, "--config-dir", "mine", "experiment=pairs", *TINY, "attack.rate=0.2").status == 0
    assert sorted(path.parent.name.rpartition("_")[0] for path in records(tmp_path)) == [
        f"synthetic_dice-0.2_{victim}" for victim in ("jaccard_gcn", "none_gcn", "none_mlp")
    ]


def test_the_talos_preset_lists_its_cells(tmp_path):
    listing = ("hydra.sweeper.dry_run=true", "hydra.sweeper.check_graphs=false")
    ended = command(tmp_path, "-m", "experiment=talos_alpha", "attack.rate=0,0.25", "defense.alpha=0.3", *listing)
    assert ended.status == 0 and ended.out.startswith("10 cells") and not records(tmp_path)
    assert ended.out.count("attack=none") == 5
