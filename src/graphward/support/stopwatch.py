"""Timing the stages of a run."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Seconds by stage. A stage may be entered more than once; one entered inside another counts as the outer."""

    def __init__(self, *stages: str) -> None:
        self._start, self._running = time.perf_counter(), False
        self._seconds: dict[str, float] = defaultdict(float, dict.fromkeys(stages, 0.0))

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start, nested = time.perf_counter(), self._running
        self._running = True
        try:
            yield
        finally:
            self._running = nested
            self.add(stage, time.perf_counter() - start)

    def add(self, stage: str, seconds: float) -> None:
        if not self._running:
            self._seconds[stage] += seconds

    def read(self) -> dict[str, float]:
        return {**self._seconds, "total": time.perf_counter() - self._start}
