"""Handing cells to a Hydra launcher: alone or in packs, each worker on its share of the cores."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus, env_override, run_job
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


@dataclass(frozen=True)
class Contained:
    """The task, with a failure turned into None: it is on disk, and not every exception can be pickled."""

    task: TaskFunction
    stop_file: Path | None = None  # made by the first failure, after which no cell starts

    def __call__(self, config: DictConfig) -> float | None:
        if self.stop_file and self.stop_file.exists():
            return None
        try:
            return self.task(config)
        except Exception as error:
            if type(error).__module__.startswith("submitit."):
                raise  # the job's time is up, which ends its pack too
            if self.stop_file:
                self.stop_file.touch()
            return None


@dataclass(frozen=True)
class _Packs:
    """The task of a job that runs several cells, each as a Hydra job with its own folder and log."""

    task: TaskFunction
    context: HydraContext
    master: DictConfig
    packs: Sequence[Sequence[list[str]]]

    def __call__(self, _: DictConfig) -> None:
        pack = HydraConfig.get().job
        for arguments in self.packs[pack.num]:
            config = self.context.config_loader.load_sweep_config(self.master, arguments)
            config.hydra.job.id, config.hydra.job.num = pack.id, pack.num
            ended = run_job(self.task, config, "hydra.sweep.dir", "hydra.sweep.subdir", self.context)
            if ended.status == JobStatus.FAILED:
                return


def launch(jobs: list[list[str]], per_job: int, task: TaskFunction, context: HydraContext, master: DictConfig) -> None:
    if _launcher(master) == "LocalLauncher":
        per_job = max(per_job, math.ceil(len(jobs) / _cores()))  # it starts all of its jobs at once
    if per_job > 1:
        packs = [jobs[start : start + per_job] for start in range(0, len(jobs), per_job)]
        task = _Packs(task, context, master, packs)
        jobs = [[*pack[0], f"hydra.sweep.subdir=.packs/{number}"] for number, pack in enumerate(packs)]
    launcher = Plugins.instance().instantiate_launcher(context, task, master)
    with env_override(thread_limit(master, len(jobs))):
        launcher.launch(jobs, initial_job_idx=0)


def thread_limit(master: DictConfig, jobs: int) -> dict[str, str]:
    """For the environment of submitit's workers. Joblib divides the cores itself, and a user's own limit stands."""
    if "OMP_NUM_THREADS" in os.environ or _launcher(master) not in ("LocalLauncher", "SlurmLauncher"):
        return {}
    share = max(1, _cores() // jobs) if _launcher(master) == "LocalLauncher" else 1
    return {"OMP_NUM_THREADS": str(master.hydra.launcher.cpus_per_task or share)}


def _launcher(master: DictConfig) -> str:
    return master.hydra.launcher["_target_"].rpartition(".")[2]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
