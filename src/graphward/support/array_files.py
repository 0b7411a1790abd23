"""Arrays that NumPy or PyTorch saved, read without running code from the file."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from graphward.support.torch_files import load_safely

ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth")


def load_arrays(path: Path) -> Any:
    """A tensor, or a dict that holds some. A saved PyG `Data` counts as a dict."""
    if path.suffix.lower() in (".pt", ".pth"):
        loaded = load_safely(path, "Save a tensor, or a dict of tensors.")
        return loaded.to_dict() if hasattr(loaded, "to_dict") else loaded
    with path.open("rb") as file:
        loaded = np.load(file)
        return torch.from_numpy(loaded) if isinstance(loaded, np.ndarray) else dict(loaded)
