"""Reading what `torch.save` wrote, without running code from it."""

import pickle
from pathlib import Path
from typing import Any

import torch

from graphward.support.errors import GraphwardError


def load_safely(path: Path, way_out: str) -> Any:
    """On the CPU, wherever it was saved. `way_out` says how to save a file that would load."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise GraphwardError(
            f"{path} is damaged, or holds objects that could run code when loaded. {way_out}"
        ) from error
