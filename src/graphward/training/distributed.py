"""Training on several devices or nodes, with Lightning's DDP.

Only the training is distributed. This process hands the model and the graph to workers in a file and waits for the
weights, so an attack runs once, a record is written once, and a script needs no `__main__` guard.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import torch
from pytorch_lightning import Trainer

from graphward.graph.reuse import fixed_inputs
from graphward.support.errors import GraphwardError
from graphward.support.progress import progress
from graphward.training.best_epoch import BestEpoch, Epoch
from graphward.training.sampled import SampledClassifier
from graphward.training.trainer import lightning_trainer

_WORKER = "import sys; from graphward.training.distributed import work; work(sys.argv[1])"


def fit_distributed(module: SampledClassifier, settings: Mapping[str, Any]) -> BestEpoch:
    """Leaves the weights of the best epoch in the module's model."""
    with lightning_trainer(settings, module.data) as trainer:
        launcher, environment = _launcher(trainer), _environment(trainer)
        settings = {"accelerator": trainer.strategy.root_device.type, "strategy": "ddp", **settings}
        # Other nodes do not see this one's temporary folder.
        shared = Path.cwd() if trainer.num_nodes > 1 else None
    with tempfile.TemporaryDirectory(prefix="graphward-ddp-", dir=shared) as name:
        folder = Path(name)
        torch.save((module, settings), folder / "job.pt", cloudpickle)  # it takes classes defined in a script, too
        with subprocess.Popen([*launcher, sys.executable, "-c", _WORKER, name], env=environment) as workers:
            try:
                workers.wait()
            finally:
                workers.terminate()  # which the launcher passes on; killing it would leave the workers behind
        if workers.returncode:
            raise GraphwardError(f"A training process failed with status {workers.returncode}. Its error is above.")
        outcome = torch.load(folder / "outcome.pt", map_location="cpu", weights_only=True)
    if "error" in outcome:
        raise GraphwardError(outcome["error"])
    module.model.eval().load_state_dict(outcome["weights"])
    module.best.history, module.best.index = [Epoch(*epoch) for epoch in outcome["history"]], outcome["best"]
    return module.best


def _launcher(trainer: Trainer) -> list[str]:
    nodes, devices = trainer.num_nodes, trainer.num_devices
    if nodes == 1:
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        return [*torchrun, f"--nproc-per-node={devices}", "--no-python"]
    if int(os.environ.get("SLURM_JOB_NUM_NODES", 0)) < nodes:
        raise GraphwardError(f"trainer.num_nodes={nodes} needs a Slurm job of as many. Use sbatch --nodes={nodes}.")
    tasks = (f"--nodes={nodes}", f"--ntasks={nodes * devices}", f"--ntasks-per-node={devices}")
    # Lightning does not read the ranks of a job that is named bash or interactive.
    return ["srun", *tasks, "--overlap", "--kill-on-bad-exit", "env", "SLURM_JOB_NAME=graphward"]


def _environment(trainer: Trainer) -> dict[str, str]:
    threads = max(1, torch.get_num_threads() // trainer.num_devices)
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": str(threads)}


def work(folder: str) -> None:
    """What each worker runs. Those of one machine share the graph's memory, since they map one file."""
    module, settings = torch.load(Path(folder, "job.pt"), map_location="cpu", weights_only=False, mmap=True)
    with lightning_trainer(settings, is_worker=True) as trainer, fixed_inputs():
        epochs = progress(range(module.steps), "Training", unit="epoch", disable=not trainer.is_global_zero)
        try:
            torch.manual_seed(module.seed + 1 + trainer.global_rank)
            trainer.fit(module, epochs)
            history = [tuple(epoch) for epoch in module.best.history]
            outcome = {"weights": module.model.state_dict(), "history": history, "best": module.best.index}
        except GraphwardError as error:
            outcome = {"error": str(error)}
        if trainer.is_global_zero:
            torch.save(outcome, Path(folder, "outcome.pt"))
