import os
from importlib.util import find_spec

import pytest
from commands import FIXED_TALOS, TINY, command, numbers, records, trainings, with_probe
from omegaconf import OmegaConf

from graphward.cli import launching

GRID = ("model.tag=1,2,3", "model.raises=[2]", "defense=talos", *FIXED_TALOS)


def needs(package, extra):
    return pytest.mark.skipif(find_spec(package) is None, reason=f"needs the {extra} extra")


slurm = pytest.mark.skipif(
    not os.environ.get("GRAPHWARD_LOCAL_SLURM"), reason="needs Slurm: run scripts/local_slurm.sh pytest"
)


def finished(folder):
    return {path.parent.name: record["metrics"] for path, record in records(folder).items() if "metrics" in record}


@pytest.mark.parametrize(
    ("launcher", "threads"),
    [
        pytest.param(["joblib", "hydra.launcher.n_jobs=2"], None, marks=needs("joblib", "joblib"), id="joblib"),
        pytest.param(["submitit_local"], 1, marks=needs("submitit", "slurm"), id="submitit_local"),
        pytest.param(
            ["slurm", "hydra.launcher.cpus_per_task=1", "hydra.sweeper.cells_per_job=2"], 1, marks=slurm, id="slurm"
        ),
    ],
)
def test_every_launcher_gives_the_same_records(tmp_path, monkeypatch, launcher, threads):
    sweep = ("-m", *with_probe(tmp_path), *GRID)
    command(tmp_path, *sweep, "name=basic", "paths.cache=own")
    (tmp_path / "trained.txt").unlink()
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(launching, "_cores", lambda: 2)
    ended = command(tmp_path, *sweep, "name='a b;$(c) %j'", f"hydra/launcher={launcher[0]}", *launcher[1:])
    (folder,) = tmp_path.glob("outputs/a_b*")

    assert ended.status == 1 and "Failed: RuntimeError: no luck with 2\n  model.tag=2" in ended.err
    assert len(finished(folder)) == 2 and finished(folder) == finished(tmp_path / "outputs/basic")
    (failed,) = (path for path, record in records(folder).items() if record["status"] == "failed")
    assert "Traceback" in (failed.parent / "job.log").read_text()
    assert all(used <= (threads or max(1, os.cpu_count() // 2)) for _, used in trainings(tmp_path))
    if threads:
        assert len(list(folder.glob(".packs/*"))) == 2


def test_packed_cells_keep_their_own_folders(tmp_path):
    sweep = ("-m", *TINY, "defense=none", "seed=0,1,2")
    command(tmp_path, *sweep, "name=packed", "hydra.sweeper.cells_per_job=2")
    command(tmp_path, *sweep, "name=alone")
    assert len(numbers(tmp_path / "outputs/packed")) == 3
    assert numbers(tmp_path / "outputs/packed") == numbers(tmp_path / "outputs/alone")


@needs("submitit", "slurm")
def test_the_gpu_preset_asks_slurm_for_a_gpu(tmp_path):
    shown = command(tmp_path, "hydra/launcher=slurm_gpu", "--cfg", "hydra", "--package", "hydra.launcher").out
    launcher = OmegaConf.create(shown)
    assert launcher.gres == "gpu:1" and launcher._target_.endswith("SlurmLauncher")


def test_slurms_environment_and_a_stray_checkpoint_change_nothing(tmp_path, monkeypatch):
    command(tmp_path, *TINY, "defense=none", "name=plain")
    for name, value in {"NTASKS": 4, "JOB_NAME": "job", "JOB_ID": 1, "PROCID": 0, "RESTART_COUNT": 1}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("another job's")
    assert command(tmp_path, *TINY, "defense=none", "name=requeued").status == 0
    assert numbers(tmp_path)["plain"] == numbers(tmp_path)["requeued"]


@needs("optuna", "optuna")
def test_a_search_maximises_validation_accuracy_and_survives_a_failed_trial(tmp_path):
    search = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=8", "model.tag=1,2,3,4", "model.raises=[2]")
    ended = command(
        tmp_path, "-m", *with_probe(tmp_path), *search, "model.training.lr=tag(log,interval(0.0001,0.1))", "name=s"
    )
    accuracies = [metrics["val_accuracy"] for metrics in finished(tmp_path).values()]
    assert len(records(tmp_path)) == 8 and len(set(accuracies)) > 1
    assert OmegaConf.load(tmp_path / "outputs/s/optimization_results.yaml").best_value == max(accuracies)
    assert ended.status == 1 and f"Error: {8 - len(accuracies)} trial(s) failed." in ended.err
