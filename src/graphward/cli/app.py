"""What the Hydra commands share: start-up, and how they end."""

import logging
import os
import signal
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from graphward.cli.arguments import prepare_arguments
from graphward.cli.mistakes import explain
from graphward.runs.cell import cell_name, run_folder
from graphward.runs.job import Job
from graphward.runs.registry import GROUPS, register_plugins
from graphward.support.errors import GraphwardError
from graphward.support.files import disk_full
from graphward.support.folders import CONF

MISTAKES = (GraphwardError, HydraException, OmegaConfBaseException)

_ANSWERED_WITHOUT_WORK = {"-h", "--help", "--hydra-help", "-sc", "--shell-completion"}


def run_app(config_name: str, task: Callable[[DictConfig], Any]) -> None:
    register_plugins(with_settings=_ANSWERED_WITHOUT_WORK.isdisjoint(sys.argv))
    # The random part keeps apart runs that start in the same second.
    unnamed = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:6]}"
    OmegaConf.register_new_resolver(
        "run_folder", lambda name: unnamed if name is None else run_folder(name), replace=True
    )
    OmegaConf.register_new_resolver("cell_folder", _cell_folder, replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # else Hydra prints errors itself, at length

    @wraps(task)
    def with_short_errors(config: DictConfig) -> Any:
        logging.raiseExceptions = False  # on a full disk, each line of the log would print a traceback
        try:
            # Under hydra.job.chdir too, a relative path starts where the command was typed.
            with chdir(HydraConfig.get().runtime.cwd):
                return task(config)
        except (*MISTAKES, OSError) as error:
            if in_sweep() or (message := _short_message(error)) is None:
                raise
            sys.exit(message)  # Hydra would put a line of its own before an exception

    with tidy_exit():
        sys.argv[1:] = prepare_arguments(sys.argv[1:], config_name)
        hydra.main(config_path=str(CONF), config_name=config_name, version_base="1.3")(with_short_errors)()


@contextmanager
def tidy_exit() -> Iterator[None]:
    """End without a traceback on a mistake, a signal or a closed pipe."""
    # As an exception, SIGTERM stops the workers of a sweep too.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        sys.exit(141)
    except (*MISTAKES, OSError) as error:
        if (message := _short_message(error)) is None:
            raise
        sys.exit(message)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _short_message(error: BaseException) -> str | None:
    """One line, if the user can mend the cause."""
    if isinstance(error, PermissionError | NotADirectoryError | FileExistsError):
        return f"Error: Cannot use {error.filename} ({error.strerror})."
    message = explain(error) if isinstance(error, MISTAKES) else disk_full(error)
    return message and f"Error: {message}"


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def current_job(config: DictConfig) -> Job:
    runtime = HydraConfig.get().runtime
    return job_of(config, runtime, Path(runtime.output_dir))


def job_of(config: DictConfig, runtime: Any, folder: Path) -> Job:
    """`runtime` is Hydra's node of that name."""
    return Job(
        config={key: _resolved(config[key]) for key in map(str, config) if key != "hydra"},
        methods={key: str(choice) for key, choice in runtime.choices.items() if key.partition("@")[0] in GROUPS},
        folder=folder,
        script_folders=script_folders(runtime),
    )


def script_folders(runtime: Any) -> tuple[str, ...]:
    return tuple(source.path for source in runtime.config_sources if source.schema == "file")


def _resolved(node: Any) -> Any:
    if not OmegaConf.is_config(node):
        return node
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def _cell_folder(*, _root_: DictConfig) -> str:
    job = job_of(_root_, _root_.hydra.runtime, Path())
    return cell_name(job.methods, job.config)
