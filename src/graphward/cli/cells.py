"""Composing the jobs of a grid, so that each meaningful cell appears once."""

import copy
import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from graphward.cli.app import job_of
from graphward.cli.grid import Overrides, as_arguments
from graphward.cli.mistakes import unknown_setting
from graphward.runs.cell import cell_name, is_clean
from graphward.runs.job import Job
from graphward.runs.registry import GROUPS
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")


@dataclass(frozen=True)
class Cell:
    job: Job
    overrides: Overrides


class Composer:
    def __init__(self, loader: ConfigLoader, master: DictConfig) -> None:
        self._parser = OverridesParser.create(loader)
        self._is_group = cache(lambda key: bool(loader.get_group_options(key.partition("@")[0])))
        # Composing is most of a sweep's overhead, so it is done once for each choice of options.
        self._composed = cache(lambda arguments: loader.load_sweep_config(master, list(arguments)))
        self._keys = cache(lambda arguments: OmegaConf.to_container(self._composed(arguments)))

    def cells(self, grid: list[Overrides], typed: Collection[str]) -> list[Cell]:
        """`typed` are the keys given on the command line."""
        cells: dict[Path, Cell] = {}
        used: set[str] = set()
        lacking: dict[str, list[list[str]]] = {}
        for asked in grid:
            overrides = {}
            for key, value in asked.items():
                if (neighbours := self._if_lacking(key, asked)) is None:
                    overrides[key] = value
                else:
                    lacking.setdefault(key, []).append(neighbours)
            used |= overrides.keys()
            cell = self._cell(overrides)
            cells.setdefault(cell.job.folder, cell)
        for key, places in lacking.items():
            group = key.partition(".")[0]
            if key in used:
                log.info("%s is left out where the chosen %s has no such setting.", key, group)
            elif key in typed or group not in typed:
                raise GraphwardError(unknown_setting(key, sorted({each for place in places for each in place})))
        return list(cells.values())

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
        return Cell(replace(job, folder=Path(config.hydra.sweep.dir, cell_name(job.methods, job.config))), overrides)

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
