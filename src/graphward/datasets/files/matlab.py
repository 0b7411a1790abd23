"""MATLAB files, with the variable names of the usual collections."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.io import loadmat

from graphward.datasets.canonical import RawGraph
from graphward.datasets.npz import from_adjacency
from graphward.support.errors import GraphwardError
from graphward.support.files import reading

_ADJACENCY = ("network", "a", "adj", "adjacency", "homo", "w")
_FEATURES = ("attributes", "x", "features", "fea", "feature")
_LABELS = ("label", "labels", "y", "gnd", "group")


def read_matlab(path: Path) -> tuple[RawGraph, np.ndarray]:
    """The graph and the weight of each edge."""
    with reading(path, "a MATLAB file", "Save it with -v7, not -v7.3."):
        variables = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
        adjacency, features, labels = (_variable(path, variables, names) for names in (_ADJACENCY, _FEATURES, _LABELS))
        unused = [name for name in variables if name.lower() not in (*_ADJACENCY, *_FEATURES, *_LABELS)]
        if adjacency is None or (
            features is None and any(adjacency.shape[0] in variables[name].shape for name in unused)
        ):
            raise GraphwardError(f"{path} holds {', '.join(variables)}. Name them Network, Attributes and Label.")
        return from_adjacency(path, adjacency, features, None if labels is None else _classes(path, labels))


def _variable(path: Path, variables: dict[str, Any], names: tuple[str, ...]) -> Any:
    found = [name for name in variables if name.lower() in names]
    if len(found) > 1:
        raise GraphwardError(f"{path}: the variables {found[0]} and {found[1]} mean the same. Remove one.")
    value = variables[found[0]] if found else None
    if sp.issparse(value):
        (value := sp.csc_array(value)).check_format(full_check=True)  # SciPy's compiled code trusts the indices
        return value.tocsr()
    return value


def _classes(path: Path, labels: Any) -> np.ndarray:
    """From a row, a column, or a column for each class."""
    labels = labels.toarray() if sp.issparse(labels) else labels
    if labels.dtype == object:  # a cell array
        return np.array(["".join(map(str, np.ravel(cell))) for cell in labels.ravel()])
    if labels.ndim == 1 or 1 in labels.shape:
        return labels.ravel()
    if (labels.astype(bool).sum(1) > 1).any():
        raise GraphwardError(f"{path}: some nodes have several labels, and a node must have one class at most.")
    return np.where(labels.any(1), labels.argmax(1), -1)
