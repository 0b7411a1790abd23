"""Hydra's and OmegaConf's errors, told in one line."""

import re

from hydra.errors import ConfigCompositionException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from graphward.runs.registry import GROUPS, options
from graphward.support.errors import GraphwardError, suggestion

_EXTRAS = {
    "hydra/launcher/joblib": "joblib",
    "hydra/launcher/submitit_local": "slurm",
    "hydra/launcher/submitit_slurm": "slurm",
    "hydra/sweeper/optuna": "optuna",
}


def explain(error: BaseException) -> str:
    if isinstance(error, GraphwardError):
        return str(error)
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} needs a value. Add {error.full_key}=... to the command."
    if isinstance(error, OmegaConfBaseException) and error.full_key:
        return f"{error.full_key}: {str(error).splitlines()[0]}"
    if isinstance(error, MissingConfigException) and (message := _missing_option(error)):
        return message
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Write KEY=VALUE, and quote odd text twice, as in \"name='a&b'\"."
    if isinstance(error, ConfigCompositionException):
        if key := re.match(r"Could not override '(.*?)'", str(error)):
            return unknown_setting(key[1], _neighbours(error.__cause__))
        if sweep := re.match(r"(?:Ambiguous value for argument|Sweep parameters) '(.*)'", str(error)):
            return f"{sweep[1]} has several values. Add -m to sweep over them."
        if "'cells' not in 'OptunaSweeperConf'" in str(error):
            return "This preset lists the cells of a grid, which a search does not take. Give its settings yourself."
        if not str(error) and error.__cause__:
            return explain(error.__cause__)
    return " ".join(str(error).strip().split("\n\n")[0].split())


def unknown_setting(key: str, known: list[str]) -> str:
    # Compared by their last words, since any two keys of a group have much in common.
    names = {each.rpartition(".")[2]: each for each in known if not each.endswith("_target_")}
    word = key.split(".")[min(key.count("."), known[0].count(".") if known else 0)]
    hint = re.sub(r"\w+(?=\?)", lambda name: names[name[0]], suggestion(word, names))
    return f"{key} is not a setting of the chosen options.{hint or ' Add --cfg job to list the settings.'}"


def _neighbours(cause: BaseException | None) -> list[str]:
    """The keys that stand beside the one that OmegaConf did not find."""
    if not (isinstance(cause, OmegaConfBaseException) and isinstance(cause.parent_node, DictConfig)):
        return []
    prefix = str(cause.full_key).removesuffix(str(cause.key))
    return [f"{prefix}{name!s}" for name in cause.parent_node]


def _missing_option(error: MissingConfigException) -> str | None:
    path = error.missing_cfg_file or ""
    if extra := _EXTRAS.get(path):
        return f"{'='.join(path.rsplit('/', 1))} needs a plugin. Install it with: pip install 'graphward[{extra}]'"
    if not (path and error.options):
        return None
    group, _, name = path.rpartition("/") if path.startswith("hydra/") else path.partition("/")
    for other in GROUPS if group in GROUPS else ():
        if other != group and name in options(other):
            return f"{name} is not a {group} here but a {other}. Use {other}={name}."
    return f"{group}={name} does not exist.{suggestion(name, error.options)} Choose from {', '.join(error.options)}."
