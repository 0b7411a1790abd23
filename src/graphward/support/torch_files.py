"""Reading what `torch.save` wrote, without running code from it."""

import pickle
import warnings
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from graphward.support.errors import GraphwardError


def load_safely(path: Path, way_out: str) -> Any:
    """On the CPU, wherever it was saved. `way_out` says how to save a file that would load."""
    # Leaving safe_globals withdraws its classes, so those that were allowed before must not be among them.
    allowed = {Data, DataEdgeAttr, DataTensorAttr, GlobalStorage} - set(torch.serialization.get_safe_globals())
    try:
        with (
            torch.serialization.safe_globals(list(allowed)),
            torch.sparse.check_sparse_tensor_invariants(),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Validating sparse tensor")
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise GraphwardError(
            f"{path} is damaged, or holds objects that could run code when loaded. {way_out}"
        ) from error
