"""Training, validation and test nodes. Each split returns a shallow copy; unlabelled nodes are in no mask."""

import copy
import json
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from graphward.datasets.canonical import set_masks
from graphward.datasets.download import fetch
from graphward.graph.labels import UNKNOWN, has_split
from graphward.support.array_files import ARRAY_SUFFIXES, load_arrays
from graphward.support.errors import GraphwardError, check_count, check_number
from graphward.support.files import reading
from graphward.support.folders import PathLike

log = logging.getLogger("graphward")

DEFAULT_SEED = 15
# Pro-GNN numbers the nodes of the largest component, which has this size.
PROGNN_NODES = {"cora": 2_485, "citeseer": 2_110, "polblogs": 1_222, "pubmed": 19_717}
_PARTS = ("train", "val", "test")


def auto_split(data: Data, seed: int = DEFAULT_SEED, root: PathLike | None = None) -> Data:
    """The graph's own split, else Pro-GNN's, else a random one. A graph without labels stays as it is."""
    check_count("split.seed", seed)
    name = data.get("name")
    if data.get("y") is None:
        return copy.copy(data)
    if not has_split(data) and PROGNN_NODES.get(name) != data.num_nodes:
        if name in PROGNN_NODES:
            log.info("Pro-GNN's split covers only the largest component of %s, so the split is random.", name)
        return random_split(data, seed)
    if seed != DEFAULT_SEED:
        raise GraphwardError(
            f"split.seed={seed} would have no effect, because split=auto takes the fixed split of this graph. "
            "Add split=random to draw one."
        )
    if not has_split(data):
        return prognn_split(data, root)
    _require_training_and_validation(data, "The graph's own split")
    return copy.copy(data)


def random_split(
    data: Data, seed: int = DEFAULT_SEED, train: float = 0.1, val: float = 0.1, test: float | None = None
) -> Data:
    """A stratified split. Every class gets a training node; one of three or more nodes is in all three parts.

    `test` is by default all the rest. Given, it leaves the other nodes in the graph and in no part.
    """
    generator = np.random.default_rng(check_count("split.seed", seed))
    if check_number("split.train", train, 0, 1, ends="()") + check_number("split.val", val, 0, 1, ends="()") >= 1:
        raise GraphwardError(f"split.train={train} and split.val={val} leave no test nodes. Lower one of them.")
    _require_labels(data, "random")
    y = data.y.cpu().numpy()
    nodes = generator.permutation(np.flatnonzero(y != UNKNOWN))
    nodes = nodes[np.argsort(y[nodes], kind="stable")]
    _, first, group, sizes = np.unique(y[nodes], return_index=True, return_inverse=True, return_counts=True)

    in_train = np.rint(train * sizes).clip(1, np.maximum(sizes - 2, 1))
    in_val = np.minimum(np.rint(val * sizes).clip(1), sizes - in_train - 1).clip(0)
    if not in_val.any():  # no class has three nodes, so one class gives its test node
        in_val[(sizes - in_train).argmax()] = 1
    rank = np.arange(len(nodes)) - first[group]
    part = np.full(len(y), -1)
    part[nodes] = (rank >= in_train[group]).astype(int) + (rank >= (in_train + in_val)[group])
    if test is not None:
        in_test = np.rint(check_number("split.test", test, 0, 1, ends="()") * sizes).clip(1)
        part[nodes[rank >= (in_train + in_val + in_test)[group]]] = -1
    return _with_masks(data, [part == index for index in range(3)], "The random split")


def inductive_split(
    data: Data, seed: int = DEFAULT_SEED, train: float = 0.1, val: float = 0.1, test: float = 0.1
) -> Data:
    """Few test nodes, so that a model that trains without them still has most of the graph (Gosch et al., 2023)."""
    return random_split(data, seed, train, val, test)


def prognn_split(data: Data, root: PathLike | None = None) -> Data:
    """The split of Jin et al. 2020, on which their attacked graphs were made."""
    name = data.get("name")
    if name not in PROGNN_NODES:
        raise GraphwardError(f"split=prognn exists for {', '.join(PROGNN_NODES)}, not for {name}. Use split=random.")
    if data.num_nodes != PROGNN_NODES[name]:
        raise GraphwardError(
            f"Pro-GNN's split covers the {PROGNN_NODES[name]:,} nodes of the largest component of {name}, and this "
            f"graph has {data.num_nodes:,}. Set dataset.largest_component=true, or use split=random."
        )
    return file_split(data, fetch(f"prognn/splits/{name}_prognn_splits.json", root))


def file_split(data: Data, path: PathLike) -> Data:
    """A split as positions in the loaded graph, or as masks.

    `path` is a JSON, `.npz` or `.pt` file with `idx_train`, `idx_val` and `idx_test`; or a folder that has a `.npy` or
    `.pt` file for each; or one of those three files.
    """
    _require_labels(data, "file")
    path = Path(str(path)).expanduser()
    with reading(path, "a split", "Check split.path."):
        parts = {_part_named(key): nodes for key, nodes in _saved_parts(path).items()}
        if missing := [part for part in _PARTS if part not in parts]:
            raise GraphwardError(f"{path} has no list idx_{missing[0]}. It needs idx_train, idx_val and idx_test.")
        masks = [_mask(parts[part], data.num_nodes, f"{path}: idx_{part}") for part in _PARTS]
    split = _with_masks(data, masks, str(path))
    _require_training_and_validation(split, str(path))
    return split


def _part_named(name: str) -> str | None:
    found = re.fullmatch(r"(?:idx_)?(train|val|test)(?:id|idation)?(?:_idx|_index|_ids|_mask)?", name.lower())
    return found[1] if found else None


def _saved_parts(path: Path) -> dict[str, Any]:
    if path.is_dir():
        files = [
            file for file in sorted(path.iterdir()) if file.suffix.lower() in ARRAY_SUFFIXES and _part_named(file.stem)
        ]
        if len({_part_named(file.stem) for file in files}) < len(files):
            raise GraphwardError(f"{path} holds several splits: {', '.join(file.name for file in files)}. Keep one.")
        return {file.stem: load_arrays(file) for file in files}
    saved = load_arrays(path) if path.suffix.lower() in ARRAY_SUFFIXES else json.loads(path.read_bytes())
    if isinstance(saved, dict):
        return saved
    return _saved_parts(path.parent) if _part_named(path.stem) else {}


def _mask(nodes: Any, num_nodes: int, source: str) -> np.ndarray:
    nodes = nodes if isinstance(nodes, list) else nodes.tolist()
    if len(nodes) == num_nodes > 2 and all(node in (0, 1) for node in nodes):
        return np.array(nodes, bool)
    for node in nodes:
        if type(node) is not int or not 0 <= node < num_nodes:
            raise GraphwardError(
                f"{source} holds {node!r:.40}, but nodes are given by position, from 0 to {num_nodes - 1}."
            )
    return np.isin(np.arange(num_nodes), nodes)


def _with_masks(data: Data, masks: list[np.ndarray], source: str) -> Data:
    split = copy.copy(data)
    set_masks(split, [torch.from_numpy(mask).to(data.y.device) for mask in masks], source)
    return split


def _require_labels(data: Data, split: str) -> None:
    if data.get("y") is None or not (data.y != UNKNOWN).any():
        raise GraphwardError(f"split={split} needs labels, and this graph has none. Add labels, or use split=auto.")


def _require_training_and_validation(data: Data, source: str) -> None:
    for part, mask in (("training", data.train_mask), ("validation", data.val_mask)):
        if not mask.any():
            raise GraphwardError(f"{source} has no labelled {part} node. Add some, or use split=random.")
