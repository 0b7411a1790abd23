"""Reuse of what depends only on the graph, such as its normalised adjacency, between forward passes."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from torch import Tensor

P = ParamSpec("P")
R = TypeVar("R")

_RESULTS: ContextVar[dict[Any, deque] | None] = ContextVar("results", default=None)
_KEPT_PER_FUNCTION = 3


@contextmanager
def fixed_inputs() -> Iterator[None]:
    """Promise that no input tensor is edited in place inside the block, so `reused` functions may remember."""
    outer = _RESULTS.get()
    token = _RESULTS.set({} if outer is None else outer)
    try:
        yield
    finally:
        _RESULTS.reset(token)


def reused(function: Callable[P, R]) -> Callable[P, R]:
    """Inside `fixed_inputs`, remember the last few results by the identity of the tensor arguments.

    Nothing is remembered for an argument that needs a gradient, so an attack always sees fresh degrees.
    """

    @wraps(function)
    def remembering(*args: P.args, **kwargs: P.kwargs) -> R:
        results = _RESULTS.get()
        values = (*args, *kwargs.values())
        if results is None or any(isinstance(value, Tensor) and value.requires_grad for value in values):
            return function(*args, **kwargs)
        key = (*(id(value) if isinstance(value, Tensor) else value for value in values), *kwargs)
        recent = results.setdefault(function, deque(maxlen=_KEPT_PER_FUNCTION))
        for old_key, _, result in recent:
            if old_key == key:
                return result
        result = function(*args, **kwargs)
        recent.appendleft((key, values, result))  # holding the values keeps their ids from being reused
        return result

    return remembering
