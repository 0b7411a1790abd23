"""Hydra takes sweepers from this namespace alone. Every Hydra app imports it, so Graphward is imported on use."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class _Deferred(Sweeper):
    def __init__(self, **options: Any) -> None:
        self.options = options

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.parts = (hydra_context, task_function, config)


class Grid(_Deferred):
    def sweep(self, arguments: list[str]) -> None:
        from graphward.cli.sweep import Sweep

        Sweep(*self.parts, **self.options).run(arguments)


class Search(_Deferred):
    def sweep(self, arguments: list[str]) -> None:
        from graphward.cli.search import search

        search(*self.parts, arguments, **self.options)
