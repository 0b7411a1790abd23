"""Cora as the Graph Robustness Benchmark has it (Zheng et al., NeurIPS 2021)."""

import numpy as np
from scipy.sparse import load_npz
from torch_geometric.data import Data

from graphward.datasets.canonical import RawGraph, canonical
from graphward.datasets.download import fetch
from graphward.support.errors import check_choice
from graphward.support.folders import PathLike


def load_grb_cora(root: PathLike | None = None, largest_component: bool = False, difficulty: str = "full") -> Data:
    """The test nodes are those of low degree (`easy`), of `medium` or of high degree (`hard`), or all three."""
    check_choice("dataset.difficulty", difficulty, ("full", "easy", "medium", "hard"))

    def array(file: str, key: str) -> np.ndarray:
        with np.load(fetch(f"grb/cora/{file}.npz", root)) as archive:
            return archive[key]

    features, labels = array("features", "data").astype(np.float64), array("labels", "data")
    features = 2 / np.pi * np.arctan((features - features.mean()) / features.std())
    parts = ("train", "val", f"test_{difficulty}".removesuffix("_full"))
    masks = [np.isin(np.arange(len(labels)), array("index", f"index_{part}")) for part in parts]
    edges = np.stack(load_npz(fetch("grb/cora/adj.npz", root)).nonzero()).astype(np.int64)
    return canonical(RawGraph(len(labels), edges, features, labels, masks), "grb_cora", largest_component)[0]
