import os
import signal
from contextlib import nullcontext
from importlib.util import find_spec

import pytest
from commands import FIXED_TALOS, TINY, command, numbers, records, trainings, with_probe
from omegaconf import OmegaConf

from graphward.cli import app, launching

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


def test_training_outlives_a_sigterm_that_the_launcher_means_to_ignore(tmp_path, monkeypatch):
    received = []
    monkeypatch.setenv("PROBE_SIGNAL", f"0:{signal.SIGTERM}")
    monkeypatch.setattr(app, "tidy_exit", nullcontext)  # a worker has submitit's handler, and not the command's
    previous = signal.signal(signal.SIGTERM, lambda *_: received.append(1))
    try:
        assert command(tmp_path, *with_probe(tmp_path)).status == 0
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert received and len(finished(tmp_path)) == 1
