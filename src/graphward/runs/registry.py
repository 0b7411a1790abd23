"""The registry: an option is a YAML file in a config group, or a class that a package names in an entry point."""

import inspect
import re
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.utils import get_object, instantiate

from graphward.support.errors import GraphwardError, suggestion
from graphward.support.folders import CONF
from graphward.support.outside import watch

GROUPS = ("dataset", "split", "attack", "defense", "model")
_TARGET = re.compile(r"""_target_["']?\s*:\s*["']?([\w.]+)""")


def options(group: str) -> list[str]:
    folder = CONF / group
    built_in = (path.relative_to(folder).with_suffix("").as_posix() for path in folder.rglob("*.yaml"))
    built_in = (name for name in built_in if not name.startswith("training/"))
    return sorted({*built_in, *(plugin.name for plugin in _plugins(group))})


def _plugins(group: str) -> Iterable[EntryPoint]:
    return entry_points(group=f"graphward.{group}s")


def register_plugins(with_settings: bool) -> None:
    """Offer Hydra the entry points as options. Reading a class's default settings means importing it."""
    for group in GROUPS:
        for plugin in _plugins(group):
            node = {
                "_target_": f"{plugin.module}.{plugin.attr}",
                **(_default_settings(plugin) if with_settings else {}),
            }
            ConfigStore.instance().store(plugin.name, node, group=group, provider=plugin.module)


def _default_settings(plugin: EntryPoint) -> dict[str, Any]:
    watch(plugin.module)
    try:
        parameters = inspect.signature(plugin.load()).parameters.values()
    except Exception:
        return {}  # a broken plugin fails when it is chosen, and not before
    return {each.name: each.default for each in parameters if _plain(each.default)}


def _plain(value: Any) -> bool:
    return value is None or isinstance(value, bool | int | float | str)


def configured(
    key: str, node: Mapping[str, Any], script_folders: Iterable[str] = (), optional: Iterable[str] = ()
) -> partial:
    """The `_target_` of a config node with the node's other keys bound, once both are known to exist.

    The `optional` keys are bound only if the target names them.
    """
    if "_target_" not in node:
        raise GraphwardError(f"The config of {key} needs a _target_: the import path of a class or function.")
    watch(node["_target_"])
    _expose_script(node["_target_"].partition(".")[0], script_folders)
    try:
        target = get_object(node["_target_"])
    except (ImportError, ValueError) as error:
        raise GraphwardError(f"Cannot import {key}._target_={node['_target_']}: {error.__cause__ or error}") from error
    parameters = inspect.signature(target).parameters
    node = {name: value for name, value in node.items() if name in parameters or name not in optional}
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        for name in node.keys() - parameters.keys() - {"_target_"}:
            raise GraphwardError(f"{key}.{name} is not a setting of {target.__name__}.{suggestion(name, parameters)}")
    return instantiate(dict(node), _partial_=True, _convert_="all")


def _expose_script(module: str, folders: Iterable[str]) -> None:
    """Let `_target_` name a lone script or a package that lies beside its config or in the working folder."""
    if not module or module in sys.modules or getattr(find_spec(module), "origin", None):
        return
    found = {folder: spec for folder in (*folders, str(Path.cwd())) if (spec := PathFinder.find_spec(module, [folder]))}
    # A config group's folder, such as model/, passes for a package without code. A script of that name comes first.
    sys.path += [folder for folder, spec in found.items() if spec.origin][:1] or list(found)


def named_in_configs(package: str, folders: Iterable[str]) -> list[Any]:
    """Import what the user's own config folders and plug-ins name in this package."""
    files = (file for folder in folders if Path(folder) != CONF for file in Path(folder).rglob("*.yaml"))
    targets = {target for file in files for target in _TARGET.findall(file.read_text(encoding="utf-8"))}
    targets |= {f"{plugin.module}.{plugin.attr}" for group in GROUPS for plugin in _plugins(group)}
    wanted = sorted(target for target in targets if target.partition(".")[0] == package)
    return [configured("model", {"_target_": target}, folders).func for target in wanted]
