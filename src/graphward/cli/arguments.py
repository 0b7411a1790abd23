"""The command line, made ready for Hydra."""

import re
from itertools import pairwise
from pathlib import Path

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode

from graphward.runs.cell import is_path
from graphward.runs.registry import GROUPS
from graphward.support.folders import CONF

_MULTIRUN = ("-m", "--multirun")
_OTHER_MODES = {"-r", "--run", "-c", "--cfg", "-i", "--info", "-h", "--help", "--hydra-help", "-sc"}
_TAKES_VALUE = {"-cd", "--config-dir", "-cp", "--config-path", "-sc", "--shell-completion"}
# dataset.split_column is a position, and no name.
_NAME = re.compile(
    r"name|out|classifier|paths\.\w+|dataset\.(?!split_)\w+_column|attack\.(source|target)_class"
    r"|logger\.(project|entity)|hydra\.(run\.dir|sweep\.dir|sweep\.subdir)"
)
_NAMES = re.compile(r"dataset\.\w+_columns|logger\.tags")
_COMMA = re.compile(r"(?<!\\),")


def prepare_arguments(arguments: list[str], config_name: str) -> list[str]:
    """Keep text as typed, let flags stand anywhere, and let a sweep give a setting that only some options have."""
    # The plugin's own defaults would minimise the validation score.
    arguments = ["hydra/sweeper=search" if each == "hydra/sweeper=optuna" else quote_text(each) for each in arguments]
    arguments = _settings_together(arguments)
    rest = [argument for argument in arguments if argument not in _MULTIRUN]
    if rest == arguments and not _asks_for_sweep(arguments, config_name):
        return arguments
    return ["--multirun", *(rest if _names_other_sweeper(rest) else map(_deferred, rest))]


def _settings_together(arguments: list[str]) -> list[str]:
    """Hydra's parser takes only one run of settings, so they all go where the first one stands."""
    places = [
        place
        for place, (before, each) in enumerate(pairwise(["", *arguments]))
        if re.match(r"~|[^-].*=", each) and before not in _TAKES_VALUE
    ]
    first, others = min(places, default=0), [each for place, each in enumerate(arguments) if place not in places]
    return [*others[:first], *(arguments[place] for place in places), *others[first:]]


def quote_text(argument: str) -> str:
    """Quote a path or a name that Hydra would take for a number, as it does 2024_01, or could not read at all."""
    key, _, value = argument.partition("=")
    name = key.lstrip("+")
    if _NAMES.fullmatch(name) and (items := re.fullmatch(r"\[([^'\"\[\]]+)\]", value)):
        return f"{key}=[{','.join(_quoted(item.strip()) for item in _COMMA.split(items[1]))}]"
    if not (is_path(name) or _NAME.fullmatch(name)) or not value or value[0] in "'\"" or "${" in value:
        return argument
    if re.match(r"(choice|range|glob|sort|shuffle|str)\(", value) and _parsed(argument):
        return argument
    is_one = "," in value and name != "name" and len(value) < 256 and Path(value).expanduser().exists()
    return f"{key}={','.join(map(_quoted, [value] if is_one else _COMMA.split(value)))}"


def _quoted(text: str) -> str:
    override = _parsed(f"key={text}")
    is_text = override and not override.is_sweep_override() and isinstance(override.value(), str)
    return text if is_text or text == "null" else QuotedString(text, Quote.single).with_quotes()


def _parsed(argument: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except HydraException:
        return None


def _asks_for_sweep(arguments: list[str], config_name: str) -> bool:
    """Whether a preset sets `hydra.mode`. Hydra asks too, but takes any setting that it cannot yet apply for a no."""
    if not _OTHER_MODES.isdisjoint(each.partition("=")[0] for each in arguments):
        return False
    if "hydra.mode=MULTIRUN" in arguments:
        return True
    if not (presets := [each for each in arguments if each.lstrip("+").startswith("experiment=")]):
        return False
    words = [word for each in arguments for word in (each.split("=", 1) if each.startswith("-") else [each])]
    folders = [
        QuotedString(f"file://{Path(folder).absolute()}", Quote.single).with_quotes()
        for flag, folder in pairwise(words)
        if flag in ("-cd", "--config-dir")
    ]
    search = [f"hydra.searchpath=[{','.join(folders)}]", *(each for each in words if each.startswith("hydra.search"))]
    try:
        with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            mode = hydra.compose(config_name, [*presets, search[-1]], return_hydra_config=True).hydra.mode
    except HydraException:
        return False  # Hydra will tell what is wrong
    return mode == RunMode.MULTIRUN


def _names_other_sweeper(arguments: list[str]) -> bool:
    ours = ("hydra/sweeper=grid", "hydra/sweeper=search")
    return any(argument.startswith("hydra/sweeper=") and argument not in ours for argument in arguments)


def _deferred(argument: str) -> str:
    """Hydra applies single values to the default options before it sweeps. Said twice, a value is a sweep."""
    key, _, value = argument.partition("=")
    if value and "." in key and key.partition(".")[0] in GROUPS:
        (override,) = OverridesParser.create().parse_overrides([argument])
        return argument if override.is_sweep_override() else f"{key}={value},{value}"
    return argument
