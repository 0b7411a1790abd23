"""Handing cells to a Hydra launcher: alone or in packs, each worker on its share of the cores."""

import math
import os
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus, env_override, run_job
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from graphward.support.cache import SWEEP_FOLDER
from graphward.support.files import disk_full
from graphward.support.memory import Limit


@dataclass(frozen=True)
class FailureAsNone:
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
            if message := disk_full(error):  # there may be no room for its record
                print(message, file=sys.stderr)
            elif self.stop_file:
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
        with chdir(HydraConfig.get().runtime.cwd):
            for arguments in self.packs[pack.num]:
                config = self.context.config_loader.load_sweep_config(self.master, arguments)
                config.hydra.job.id, config.hydra.job.num = pack.id, pack.num
                ended = run_job(self.task, config, "hydra.sweep.dir", "hydra.sweep.subdir", self.context)
                if ended.status == JobStatus.FAILED:
                    return


def launch(
    jobs: list[list[str]],
    per_job: int,
    task: TaskFunction,
    context: HydraContext,
    master: DictConfig,
    max_batch_size: int | None = None,
) -> bool:
    """Returns whether the launcher saw every job end."""
    if _launcher(master) == "LocalLauncher":
        per_job = max(per_job, math.ceil(len(jobs) / _cores()))  # it starts all of its jobs at once
    if per_job > 1:
        packs = [jobs[start : start + per_job] for start in range(0, len(jobs), per_job)]
        task = _Packs(task, context, master, packs)
        jobs = [[*pack[0], f"hydra.sweep.subdir=.packs/{number}"] for number, pack in enumerate(packs)]
    launcher, saw_all = Plugins.instance().instantiate_launcher(context, task, master), True
    size = min(filter(None, (len(jobs), max_batch_size, _largest_array(master))))
    for start in range(0, len(jobs), size):
        if size < len(jobs):
            print(f"Jobs {start + 1:,} to {min(start + size, len(jobs)):,} of {len(jobs):,}", flush=True)
        try:
            with env_override(thread_limit(master, len(jobs))):
                launcher.launch(jobs[start : start + size], initial_job_idx=start)
        except Exception as error:
            if isinstance(error, BrokenPipeError) or disk_full(error):
                raise
            # A worker was killed, or the scheduler refused the jobs. Those already in its queue go on.
            print(f"The launcher stopped: {type(error).__name__}: {str(error).strip()}", file=sys.stderr)
            saw_all = False
    return saw_all


def _largest_array(master: DictConfig) -> int | None:
    """The most jobs that this cluster takes in one array."""
    if _launcher(master) != "SlurmLauncher" or not shutil.which("scontrol"):
        return None
    settings = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True).stdout
    limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", settings)
    return max(1, min(map(int, limits))) if limits else None


def job_memory(master: DictConfig) -> Limit | None:
    """What each job will be given, where it runs on another machine than this process."""
    if _launcher(master) == "SlurmLauncher" and (gibibytes := master.hydra.launcher.mem_gb):
        return gibibytes * 2**30, f"hydra.launcher.mem_gb={gibibytes} gives a job"
    return None


@contextmanager
def shared_work(master: DictConfig) -> Iterator[None]:
    """Lend the jobs a folder for work that involves the user's code, which no later command may reuse."""
    folder = Path(master.hydra.sweep.dir, f".shared-{uuid.uuid4().hex}").absolute()
    try:
        with env_override({SWEEP_FOLDER: str(folder)}):
            yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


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
