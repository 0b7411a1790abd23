"""On a real Slurm. Each test starts one of its own, with the limits that it needs."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from commands import TINY, command, command_line, records, trainings, with_probe

pytestmark = pytest.mark.skipif(
    not os.environ.get("GRAPHWARD_LOCAL_SLURM"), reason="needs Slurm: run scripts/local_slurm.sh pytest"
)

LOCAL_SLURM = Path(__file__).parents[2] / "scripts/local_slurm.sh"
SLURM = ("hydra/launcher=slurm", "hydra.launcher.cpus_per_task=1", "name=s")

# Slurm preempts the job while it trains. Its first try must outlive the SIGTERM, as submitit means it to.
_PREEMPT = """
import pathlib, subprocess, sys, time
sweep = subprocess.Popen(sys.argv[1:])
while not pathlib.Path("training").exists() and sweep.poll() is None:
    time.sleep(0.1)
job = pathlib.Path("training").read_text()
subprocess.run(["sbatch", "--partition=urgent", "--output=/dev/null", "--wait", "--wrap=true"], check=True)
while sweep.poll() is None:
    subprocess.run(["scontrol", "update", f"jobid={job}", "StartTime=now"], capture_output=True)  # else in 2 minutes
    time.sleep(1)
sys.exit(sweep.returncode)
"""
_SLOW_AT_FIRST = """
import os, pathlib, sys, time
from graphward.models import GCN

class Slow(GCN):
    def train(self, mode=True):
        if mode and "SLURM_RESTART_COUNT" not in os.environ:
            pathlib.Path("training").write_text(os.environ["SLURM_JOB_ID"])
            print("one more epoch", file=sys.stderr)
            time.sleep(0.1)
        return super().train(mode)
"""
_TELLS_ITS_NODE = """
import os, pathlib
from graphward.models import GCN

class Where(GCN):
    def train(self, mode=True):
        if mode:
            pathlib.Path("trained_on_" + os.environ["SLURMD_NODENAME"]).touch()
        return super().train(mode)
"""


def on_own_slurm(folder, line, **limits):
    environment = os.environ | {f"LOCAL_SLURM_{name.upper()}": str(value) for name, value in limits.items()}
    return subprocess.run(
        [LOCAL_SLURM, *line], cwd=folder, env=environment, capture_output=True, text=True, timeout=240
    )


def test_a_preempted_job_is_requeued_and_finishes(tmp_path):
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/slow.py").write_text(_SLOW_AT_FIRST)
    (tmp_path / "mine/model/slow.yaml").write_text("_target_: slow.Slow\n")
    sweep = command_line("-m", "--config-dir=mine", *TINY[:-1], "model=slow", "defense=none", "baselines=false", *SLURM)
    ended = on_own_slurm(tmp_path, [sys.executable, "-c", _PREEMPT, *sweep], cpus=1)
    assert ended.returncode == 0 and [record["status"] for record in records(tmp_path).values()] == ["ok"], ended.stderr
    logs = "".join(path.read_text() for path in tmp_path.glob("outputs/s/.submitit/*/*.err"))
    assert "DUE TO PREEMPTION" in logs and logs.partition("Bypassing signal SIGTERM")[2].count("one more epoch") > 4


def test_more_jobs_than_an_array_holds_go_in_several(tmp_path):
    sweep = command_line("-m", *with_probe(tmp_path), "model.tag=1,2", *SLURM)
    ended = on_own_slurm(tmp_path, sweep, max_array=1)
    assert ended.returncode == 0 and "Jobs 2 to 2 of 2" in ended.stdout, ended.stderr
    assert sorted(tag for tag, _ in trainings(tmp_path)) == [1, 2]


def test_a_cell_beyond_the_jobs_memory_is_never_submitted(tmp_path):
    large = ("dataset.nodes=5000", "dataset.features=10", "attack=none", "defense=none", "model=prognn")
    ended = command(tmp_path, "-m", *large, *SLURM, "hydra.launcher.mem_gb=1")
    assert ended.status == 1 and "hydra.launcher.mem_gb=1 gives a job 1.1" in ended.err
    assert not (tmp_path / "outputs/s/.submitit").exists()


def test_one_model_trains_on_two_nodes(tmp_path):
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/where.py").write_text(_TELLS_ITS_NODE)
    (tmp_path / "mine/model/where.yaml").write_text("_target_: where.Where\n")
    settings = ("model=where", "attack=none", "defense=none", "baselines=false", "+trainer.num_nodes=2")
    run = shlex.join(map(str, command_line("--config-dir=mine", *TINY[:-1], *settings)))
    ended = on_own_slurm(tmp_path, ["sbatch", "--nodes=2", "--wait", "--output=log", f"--wrap={run}"], nodes=2)
    assert ended.returncode == 0, ended.stderr + (tmp_path / "log").read_text()
    assert [record["metrics"]["test_accuracy"] > 0.6 for record in records(tmp_path).values()] == [True]
    assert len(list(tmp_path.glob("trained_on_*"))) == 2 and not list(tmp_path.glob("graphward-ddp-*"))
