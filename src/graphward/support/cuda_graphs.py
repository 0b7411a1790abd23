"""Replaying a function's GPU kernels as one CUDA graph. On small tensors, launching them takes longer than they run."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from graphward.support.collector import collector_paused

R = TypeVar("R")

# The first calls make what lasts, such as an optimiser's state, and so are not recorded.
_ORDINARY_CALLS = 2


class Replayed(Generic[R]):
    """Calls `function`. On a GPU it records one call, and later ones repeat its kernels on their own tensor arguments.

    The function must launch the same kernels each time, read no value back to the host, and draw only from the default
    generator and `generators`. Each replay returns the same objects, with their tensors overwritten.
    """

    def __init__(
        self, function: Callable[..., R], device: torch.device, generators: Sequence[torch.Generator] = ()
    ) -> None:
        self.function, self.device, self.generators = function, device, generators
        self._calls = 0

    def __call__(self, *arguments: Any) -> R:
        if self.device.type != "cuda":
            return self.function(*arguments)
        self._calls += 1
        with torch.cuda.device(self.device):
            if self._calls <= _ORDINARY_CALLS:
                return self._on_the_recording_stream(arguments)
            if self._calls == _ORDINARY_CALLS + 1:
                self._record(arguments)
            for recorded, given in zip(self._arguments, arguments, strict=True):
                if isinstance(given, Tensor):
                    recorded.copy_(given)
            self._graph.replay()
        return self._result

    def _on_the_recording_stream(self, arguments: Sequence[Any]) -> R:
        stream = _recording_stream(torch.cuda.current_device())
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = self.function(*arguments)
        torch.cuda.current_stream().wait_stream(stream)
        return result

    def _record(self, arguments: Sequence[Any]) -> None:
        self._arguments = [each.clone() if isinstance(each, Tensor) else each for each in arguments]
        self._graph, stream = torch.cuda.CUDAGraph(), _recording_stream(torch.cuda.current_device())
        for generator in self.generators:
            self._graph.register_generator_state(generator)
        # Collecting an older CUDA graph would spoil the recording.
        with collector_paused(), torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._result = self.function(*self._arguments)


@cache
def _recording_stream(device: int) -> torch.cuda.Stream:
    """The default stream cannot record, and cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)
