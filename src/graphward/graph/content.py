"""A digest of a graph, for cache keys and records."""

from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.reuse import reused
from graphward.support.fingerprint import describe, digest

_USUAL = ("edge_index", "edge_weight", "x", "y", "train_mask", "val_mask", "test_mask")
_described = reused(describe)  # the features are large, and all of a run's graphs share them


def content_digest(data: Data) -> str:
    """The same for two graphs just when their edges, features, labels, split and other tensors are."""
    others = sorted((key, value) for key, value in data if key not in _USUAL and isinstance(value, Tensor))
    usual = [_described(data.x) if key == "x" and data.x is not None else data.get(key) for key in _USUAL]
    return digest(data.num_nodes, usual, *others)
