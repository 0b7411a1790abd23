"""Nettack's test that a flip leaves the power-law exponent of the degrees unnoticeably changed."""

import math

import torch
from torch import Tensor

_SMALLEST = 2
_CUTOFF = 0.004


class DegreeTest:
    def __init__(self, clean_degrees: Tensor) -> None:
        self.clean = _statistics(clean_degrees).sum(0)

    def allows(self, degrees: Tensor, first: Tensor, second: Tensor, change: Tensor | int) -> Tensor:
        """Whether a graph with `degrees` passes once two nodes, of degrees `first` and `second`, both `change`."""
        after = _statistics(degrees).sum(0)
        for degree in (first, second):
            after = after + _statistics(degree + change) - _statistics(degree)
        return 2 * (_likelihood(self.clean) + _likelihood(after) - _likelihood(self.clean + after)) < _CUTOFF


def _statistics(degrees: Tensor) -> Tensor:
    """What each degree adds to the count of the tail, and to the sum of its logarithms."""
    in_tail = (degrees >= _SMALLEST).double()
    return torch.stack([in_tail, in_tail * degrees.clamp(min=1).double().log()], dim=-1)


def _likelihood(statistics: Tensor) -> Tensor:
    count, logs = statistics.unbind(-1)
    exponent = 1 + count / (logs - count * math.log(_SMALLEST - 0.5))
    return count * exponent.log() + count * exponent * math.log(_SMALLEST) - (exponent + 1) * logs
