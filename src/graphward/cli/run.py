"""The `graphward` command."""

import sys
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from graphward.cli.app import current_job, in_sweep, run_app
from graphward.cli.imports import fast_imports
from graphward.cli.summary import summary
from graphward.runs.record import FILE_NAME, Record, headline_score, leading_metric, score, validation_score
from graphward.support.errors import GraphwardError


def task(config: DictConfig) -> float:
    """Returns the validation score, which is all that a sweeper may optimise."""
    job, sweeping = current_job(config), in_sweep()
    _check_sweeper(HydraConfig.get().sweeper, sweeping)
    with fast_imports():
        from graphward.runs.attempt import attempt

    run_folder = Path(HydraConfig.get().sweep.dir) if sweeping else job.folder
    done = attempt(job, group=str(job.config["name"] or run_folder.name), resume=sweeping)
    if sweeping:
        print(f"{job.folder.name}: {_in_brief(done.record)}", flush=True)
    if done.error:
        raise done.error
    if not sweeping:
        print(summary(done.record), f"{'Record':<10}{done.folder / FILE_NAME}", sep="\n")
    return validation_score(done.record)


def _check_sweeper(sweeper: DictConfig, sweeping: bool) -> None:
    if not sweeping and sweeper.get("cells"):
        raise GraphwardError("This preset lists the cells of a sweep. Add -m to run them.")
    if str(sweeper.get("direction")).endswith("minimize"):
        sys.exit(
            "Error: This search would minimise the validation score. Use hydra/sweeper=search, which maximises it."
        )


def _in_brief(record: Record) -> str:
    if record["status"] != "ok":
        return "failed"
    nodes, metric = headline_score(record)
    validation = _named("validation", leading_metric(record), validation_score(record))
    return f"{validation}, {_named(nodes, metric, score(record))}"


def _named(nodes: str, metric: str, value: float) -> str:
    return f"{nodes} {value:.1%}" if metric == "accuracy" else f"{nodes} {metric} {value:.1%}"


def main() -> None:
    run_app("config", task)
