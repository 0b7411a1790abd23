"""Composing the jobs of a grid, so that each meaningful cell appears once."""

import copy
import inspect
import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf

from graphward.cli.app import job_of, script_folders
from graphward.cli.grid import Overrides, as_arguments
from graphward.cli.imports import fast_imports
from graphward.cli.mistakes import unknown_setting
from graphward.runs.cell import cell_id, cell_name, is_clean
from graphward.runs.job import Job
from graphward.runs.registry import GROUPS, configured
from graphward.support.errors import GraphwardError
from graphward.support.outside import is_outside

log = logging.getLogger("graphward")

_OWN_SUBDIR = "${cell_folder:}"


@dataclass(frozen=True)
class Cell:
    job: Job
    overrides: Overrides
    key: tuple[Path, str]  # its sweep's folder, and the digest of its settings
    subdir: str | None = None  # if the user's `hydra.sweep.subdir` names its folder

    @property
    def arguments(self) -> list[str]:
        """A job's number depends on which cells are left to run, so a folder that may be named by it is spelt out."""
        folder = [] if self.subdir is None else [QuotedString(self.subdir, Quote.single).with_quotes()]
        return [*as_arguments(self.overrides), *(f"hydra.sweep.subdir={each}" for each in folder)]


class Composer:
    def __init__(self, loader: ConfigLoader, master: DictConfig) -> None:
        self._load = lambda arguments: loader.load_sweep_config(master, list(arguments))
        self._numbers: dict[tuple[Path, str], int] = {}
        self._short_message: set[str] = set()
        self._parser = OverridesParser.create(loader)
        self._is_group = cache(lambda key: bool(loader.get_group_options(key.partition("@")[0])))
        # Composing is most of a sweep's overhead, so it is done once for each choice of options.
        self._composed = cache(self._load)
        self._keys: Callable[[tuple[str, ...]], Any] = cache(
            lambda arguments: OmegaConf.to_container(self._composed(arguments))
        )

    def cells(self, grid: list[Overrides], typed: Collection[str], optional: Collection[str] = ()) -> list[Cell]:
        """`typed` are the keys given on the command line. It is no mistake if no cell has an `optional` one."""
        cells: dict[tuple[Path, str], Cell] = {}
        used: set[str] = set(optional)
        lacking: dict[str, list[list[str]]] = {}
        for asked in grid:
            overrides = {}
            for key, value in asked.items():
                neighbours = self._if_lacking(key, asked)
                if neighbours is None or self._own_code_takes(key, asked):
                    overrides[key if neighbours is None else f"++{key}"] = value
                    used.add(key)
                else:
                    lacking.setdefault(key, []).append(neighbours)
            cell = self._cell(overrides)
            cells.setdefault(cell.key, cell)
        for key, places in lacking.items():
            group = key.partition(".")[0]
            if key in used and key not in self._short_message:
                self._short_message.add(key)
                log.info("%s is left out where the chosen %s has no such setting.", key, group)
            elif key not in used and (key in typed or group not in typed):
                raise GraphwardError(unknown_setting(key, sorted({each for place in places for each in place})))
        return list(cells.values())

    def _own_code_takes(self, key: str, asked: Overrides) -> bool:
        """Whether it is an argument of the user's class, or of a model's training, that their YAML does not list."""
        group, _, name = key.partition(".")
        target = self._keys(self._options(asked)).get(group, {}).get("_target_") if group in GROUPS else None
        if not target or not is_outside(target):
            return False
        folders = script_folders(self._composed(self._options(asked)).hydra.runtime)
        with fast_imports():
            from graphward.training.recipe import Recipe

        if key.startswith("model.training."):
            return name.removeprefix("training.") in {field.name for field in fields(Recipe)} - {"metric"}
        return name in inspect.signature(configured(group, {"_target_": target}, folders).func).parameters

    def _if_lacking(self, key: str, asked: Overrides) -> list[str] | None:
        """If the options of this cell lack the key, the keys that they have in its place."""
        if self._shapes_config(key):
            return None
        node: Any = self._keys(self._options(asked))
        path = ""
        for name in key.split("."):
            if not isinstance(node, dict):
                break
            if name not in node:
                return [f"{path}{each}" for each in node]
            node, path = node[name], f"{path}{name}."
        return None

    def _shapes_config(self, key: str) -> bool:
        return key[0] in "+~" or ("." not in key.partition("@")[0] and self._is_group(key))

    def _cell(self, overrides: Overrides) -> Cell:
        config = self._compose(overrides)
        job = job_of(config, config.hydra.runtime, Path())
        if is_clean(job.methods, job.config):
            # One spelling of the clean graph, so that its record names no attack or rate that was never applied.
            plain = {key: value for key, value in overrides.items() if _group_of(key) != "attack"} | {"attack": "none"}
            if plain != overrides:
                return self._cell(plain)
        key = (Path(config.hydra.sweep.dir), cell_id(job.methods, job.config))
        if self._keys(self._options(overrides))["hydra"]["sweep"]["subdir"] == _OWN_SUBDIR:
            return Cell(replace(job, folder=key[0] / cell_name(job.methods, job.config)), overrides, key)
        subdir = self._subdir(overrides, self._numbers.setdefault(key, len(self._numbers)))
        return Cell(replace(job, folder=key[0] / subdir), overrides, key, subdir)

    def _subdir(self, overrides: Overrides, number: int) -> str:
        """As Hydra's basic launcher would name it, if it ran the whole sweep."""
        config, current = self._load(as_arguments(overrides)), HydraConfig.instance()
        config.hydra.job.id, config.hydra.job.num, earlier = str(number), number, current.cfg
        try:
            current.set_config(config)
            return str(config.hydra.sweep.subdir)
        finally:
            current.cfg = earlier

    def _compose(self, overrides: Overrides) -> DictConfig:
        config = copy.deepcopy(self._composed(self._options(overrides)))
        values = {key: value for key, value in overrides.items() if not self._shapes_config(key)}
        for override in self._parser.parse_overrides(as_arguments(values)):
            OmegaConf.update(config, override.key_or_group, override.value(), merge=True)  # as Hydra does
        return config

    def _options(self, overrides: Overrides) -> tuple[str, ...]:
        return tuple(as_arguments({key: value for key, value in overrides.items() if self._shapes_config(key)}))


def _group_of(key: str) -> str | None:
    group = key.lstrip("+~").partition(".")[0]
    return group if group in GROUPS else None
