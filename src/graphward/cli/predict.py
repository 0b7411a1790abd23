"""The `graphward-predict` command."""

from omegaconf import DictConfig

from graphward.cli.app import current_job, run_app
from graphward.cli.imports import fast_imports

_MOST_LISTED = 10


def task(config: DictConfig) -> None:
    job = current_job(config)
    with fast_imports():
        from graphward.runs.predict import predict_to_file

    table, paths = predict_to_file(job)
    counts = ", ".join(f"{name}: {count:,}" for name, count in table.predicted.value_counts()[:_MOST_LISTED].items())
    print(f"{'Predicted':<10}{len(table):,} nodes ({counts})", f"{'Written':<10}{', '.join(map(str, paths))}", sep="\n")


def main() -> None:
    run_app("predict", task)
