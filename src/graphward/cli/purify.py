"""The `graphward-purify` command."""

from omegaconf import DictConfig

from graphward.cli.app import current_job, run_app
from graphward.cli.imports import fast_imports
from graphward.cli.summary import summary


def task(config: DictConfig) -> None:
    job = current_job(config)
    with fast_imports():
        from graphward.runs.purify import purify_to_files

    record, paths = purify_to_files(job)
    print(summary(record), f"{'Written':<10}{', '.join(map(str, paths))}", sep="\n")


def main() -> None:
    run_app("purify", task)
