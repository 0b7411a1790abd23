"""What the Hydra commands share: start-up, and how they end."""

import os
import signal
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from graphward.cli.mistakes import explain
from graphward.runs.cell import cell_name, run_folder
from graphward.runs.job import Job
from graphward.runs.registry import GROUPS, register_plugins
from graphward.support.errors import GraphwardError
from graphward.support.folders import CONF

MISTAKES = (GraphwardError, HydraException, OmegaConfBaseException)

_ANSWERED_WITHOUT_WORK = {"-h", "--help", "--hydra-help", "-sc", "--shell-completion"}
_MULTIRUN = ("-m", "--multirun")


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
    def told_briefly(config: DictConfig) -> Any:
        try:
            return task(config)
        except MISTAKES as error:
            if in_sweep():
                raise
            sys.exit(f"Error: {explain(error)}")  # Hydra would put a line of its own before an exception

    with tidy_exit():
        sys.argv[1:] = _arranged(sys.argv[1:])
        hydra.main(config_path=str(CONF), config_name=config_name, version_base="1.3")(told_briefly)()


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
    except MISTAKES as error:
        sys.exit(f"Error: {explain(error)}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        sys.exit(141)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        sys.exit(f"Error: Cannot use {error.filename} ({error.strerror}).")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _arranged(arguments: list[str]) -> list[str]:
    """Let -m stand anywhere, and let a sweep give a setting that only some of its options have."""
    # The plugin's own defaults would minimise the validation accuracy.
    arguments = ["hydra/sweeper=search" if each == "hydra/sweeper=optuna" else each for each in arguments]
    if not any(flag in arguments for flag in _MULTIRUN):
        return arguments
    rest = [argument for argument in arguments if argument not in _MULTIRUN]
    return ["--multirun", *(rest if _names_sweeper(rest) else map(_deferred, rest))]


def _names_sweeper(arguments: list[str]) -> bool:
    return any(argument.startswith("hydra/sweeper=") and argument != "hydra/sweeper=grid" for argument in arguments)


def _deferred(argument: str) -> str:
    """Hydra applies single values to the default options before it sweeps. Said twice, a value is a sweep."""
    key, _, value = argument.partition("=")
    if value and "." in key and key.partition(".")[0] in GROUPS:
        (override,) = OverridesParser.create().parse_overrides([argument])
        return argument if override.is_sweep_override() else f"{key}={value},{value}"
    return argument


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
        script_folders=tuple(source.path for source in runtime.config_sources if source.schema == "file"),
    )


def _resolved(node: Any) -> Any:
    if not OmegaConf.is_config(node):
        return node
    return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)


def _cell_folder(*, _root_: DictConfig) -> str:
    job = job_of(_root_, _root_.hydra.runtime, Path())
    return cell_name(job.methods, job.config)
