"""What the Hydra commands share: start-up, and mistakes told in one line."""

import os
import re
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from graphward.experiment.job import Job
from graphward.experiment.registry import GROUPS, options, register_plugins
from graphward.support.errors import GraphwardError, suggestion
from graphward.support.folders import CONF

_ANSWERED_WITHOUT_WORK = {"-h", "--help", "--hydra-help", "-sc", "--shell-completion"}


def run_app(config_name: str, task: Callable[[DictConfig], Any]) -> None:
    register_plugins(with_settings=_ANSWERED_WITHOUT_WORK.isdisjoint(sys.argv))
    # The random part keeps apart runs that start in the same second.
    unnamed = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:6]}"
    OmegaConf.register_new_resolver("run_folder", lambda name: unnamed if name is None else str(name), replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # else Hydra prints errors itself, at length
    try:
        hydra.main(config_path=str(CONF), config_name=config_name, version_base="1.3")(task)()
    except (GraphwardError, HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {explain(error)}")
    except KeyboardInterrupt:
        sys.exit(130)


def current_job(config: DictConfig) -> Job:
    runtime = HydraConfig.get().runtime
    return Job(
        config=cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)),
        methods={key: str(choice) for key, choice in runtime.choices.items() if key.partition("@")[0] in GROUPS},
        folder=Path(runtime.output_dir),
        script_folders=tuple(source.path for source in runtime.config_sources if source.schema == "file"),
    )


def explain(error: Exception) -> str:
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} needs a value. Add {error.full_key}=... to the command."
    if isinstance(error, MissingConfigException) and error.missing_cfg_file and error.options:
        group, _, name = error.missing_cfg_file.partition("/")
        for other in GROUPS:
            if other != group and name in options(other):
                return f"{name} is not a {group} here but a {other}. Use {other}={name}."
        return (
            f"{group}={name} does not exist.{suggestion(name, error.options)} Choose from {', '.join(error.options)}."
        )
    if isinstance(error, ConfigCompositionException) and (key := re.match(r"Could not override '(.*?)'", str(error))):
        return f"{key[1]} is not a setting of the chosen options. Add --cfg job to list them, or write +{key[1]}=... to add it."
    return str(error) if isinstance(error, GraphwardError) else str(error).strip().split("\n\n")[0]
