"""The part of a perturbation that is no flip: changed features, and new nodes."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.graph.labels import UNKNOWN
from graphward.graph.reuse import reused
from graphward.support.errors import GraphwardError
from graphward.support.fingerprint import digest
from graphward.threats.feature_space import dense_features

_digest = reused(digest)


@dataclass(frozen=True, eq=False)
class NodeChanges:
    """All on the CPU.

    Attributes:
        edited: The nodes whose features change.
        changed: For each of them, a mask of those features.
        values: What they become, row by row.
        injected: The features of the new nodes, which are numbered after the others.
        features: A digest of the clean features.
    """

    edited: Tensor
    changed: Tensor
    values: Tensor
    injected: Tensor
    features: str

    @staticmethod
    def of(data: Data, nodes: Any = (), rows: Any = None, injected: Any = None) -> "NodeChanges":
        x = dense_features(data)
        rows, injected = (_checked_rows(x[:0] if each is None else each, x.shape[1]) for each in (rows, injected))
        nodes = torch.as_tensor(nodes).cpu()
        if nodes.shape != (len(rows),) or (len(nodes) and nodes.dtype not in (torch.int32, torch.int64)):
            raise GraphwardError(f"Give one node number for each of the {len(rows):,} rows of features.")
        if len(nodes := nodes.long()) and not 0 <= int(nodes.min()) <= int(nodes.max()) < len(x):
            raise GraphwardError(f"A change of features names a node outside 0 to {len(x) - 1}.")
        if len(nodes.unique()) < len(nodes):
            raise GraphwardError("A node's features are changed twice.")
        changed = rows != x[nodes].cpu()
        some = changed.any(1)
        return NodeChanges(nodes[some], changed[some], rows[changed], injected.clone(), _digest(node_features(data)))

    def __bool__(self) -> bool:
        return bool(len(self.edited) or len(self.injected))

    def rows(self, x: Tensor) -> Tensor:
        """The edited nodes' features after the change, given all the clean ones."""
        return x[self.edited].masked_scatter_(self.changed.to(x.device), self.values.to(x))

    def apply(self, clean: Data) -> Data:
        """A new node has no label, is in no part of the split, and has zeros for any other attribute."""
        _require_features(clean, self.features)
        x, count, data = clean.x.to_dense().view(clean.num_nodes, -1), len(self.injected), copy.copy(clean)
        if not x.is_floating_point() and (self.values.frac().any() or self.injected.frac().any()):
            x = x.float()
        for key in clean.node_attrs() if count else ():
            data[key] = clean[key] if key == "x" else _padded(clean[key], count, UNKNOWN if key == "y" else 0)
        data.x, data.num_nodes = torch.cat([x, self.injected.to(x)]), clean.num_nodes + count
        data.x[self.edited] = self.rows(x)
        return data

    def arrays(self) -> dict[str, Any]:
        parts = {key: getattr(self, key).numpy() for key in ("edited", "values", "injected")}
        return parts | {"changed": np.packbits(self.changed.numpy(), axis=1), "features": self.features}

    @staticmethod
    def from_arrays(stored: Mapping[str, Any], clean: Data) -> "NodeChanges":
        """Checked as strictly as new ones."""
        x = dense_features(clean).cpu()
        _require_features(clean, str(stored["features"]))
        nodes, changed = stored["edited"], np.unpackbits(stored["changed"], axis=1, count=x.shape[1]).view(bool)
        rows = x.numpy()[nodes]
        rows[changed] = stored["values"]
        return NodeChanges.of(clean, nodes, rows, stored["injected"])


def _require_features(clean: Data, expected: str) -> None:
    if _digest(node_features(clean)) != expected:
        raise GraphwardError("This perturbation was made for other features. Check the dataset and its settings.")


def _checked_rows(given: Any, width: int) -> Tensor:
    rows = torch.as_tensor(given).detach().cpu().float()
    if rows.dim() != 2 or rows.shape[1] != width:
        raise GraphwardError(f"Features must come in rows of {width:,}, not in the shape {list(rows.shape)}.")
    if not rows.sum().isfinite():
        raise GraphwardError("An attack's features hold NaN or infinity.")
    return rows


def _padded(values: Any, count: int, fill: int) -> Any:
    if isinstance(values, Tensor):
        return torch.cat([values, values.new_full((count, *values.shape[1:]), fill)])
    if isinstance(values, np.ndarray):
        return np.concatenate([values, np.zeros_like(values, shape=(count, *values.shape[1:]))])
    return [*values, *[None] * count]
