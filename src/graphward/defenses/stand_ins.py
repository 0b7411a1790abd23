"""Differentiable stand-ins for purifiers, which let an attacker adapt to them (Mujkanovic et al., NeurIPS 2022).

A stand-in maps a relaxed, symmetric graph to the weighted graph that the model would see. It only guides the
search: results are always measured on the real defense. Each purifier registers its own, in its own file.
"""

from collections.abc import Callable
from functools import singledispatch

from torch import Tensor
from torch_geometric.data import Data

from graphward.support.errors import NoGradientError

StandIn = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


@singledispatch
def stand_in(defense: object, clean: Data) -> StandIn:
    """A function of `edge_index` and `edge_weight`. `defense` is fitted, and `clean` is the graph before the attack."""
    method = getattr(defense, "transform", defense)
    name = getattr(method, "__name__", type(method).__name__)
    raise NoGradientError(f"The defense {name} has no differentiable stand-in.")
