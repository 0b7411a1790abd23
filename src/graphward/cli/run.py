"""The `graphward` command."""

import traceback

from omegaconf import DictConfig

from graphward.cli.app import current_job, run_app
from graphward.cli.summary import summary
from graphward.experiment.record import FILE_NAME, new_record, write_record


def task(config: DictConfig) -> float:
    """Returns the validation accuracy, which is all that a sweeper may optimise."""
    job = current_job(config)
    from graphward.experiment.run import run

    try:
        outcome = run(job)
    except Exception as error:
        write_record(new_record(job, "failed", error=str(error), traceback=traceback.format_exc()), job.folder)
        raise
    record = new_record(job, "ok", **outcome.sections)
    write_record(record, job.folder)
    print(summary(record), f"{'Record':<10}{job.folder / FILE_NAME}", sep="\n")
    return record["metrics"]["val_accuracy"]


def main() -> None:
    run_app("config", task)
