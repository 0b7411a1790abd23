"""One call that loads any graph and splits it."""

from pathlib import Path
from typing import Any

from torch_geometric.data import Data

from graphward.datasets import splits
from graphward.datasets.grb import load_grb_cora
from graphward.datasets.named import NAMES, load_named
from graphward.datasets.synthetic import generate
from graphward.support.errors import GraphwardError, suggestion
from graphward.support.folders import PathLike


def load(
    name_or_path: PathLike | None = None,
    *,
    split: PathLike | None = "auto",
    split_seed: int = splits.DEFAULT_SEED,
    largest_component: bool | None = None,
    root: PathLike | None = None,
    **options: Any,
) -> Data:
    """Load a named graph, "synthetic", or a file or folder of your own, undirected and without loops.

    `split` is "auto", "random", "inductive", "prognn", the path of a saved split, or None for what the source holds.
    `largest_component` defaults to true for the named graphs alone. `root` is the data folder. `options` go to
    the generator or to the file reader, which also takes `edges` and `nodes_file` in place of a path.
    """
    if largest_component is not None:
        options["largest_component"] = largest_component
    if name_or_path == "synthetic":
        data = generate(**options)
    elif name_or_path == "grb_cora":
        data = load_grb_cora(root, **options)
    elif isinstance(name_or_path, str) and name_or_path in NAMES:
        data = load_named(name_or_path, root=root, **options)
    elif name_or_path is None or Path(name_or_path).expanduser().exists():
        from graphward.datasets.files import load_file  # brings in pandas and pyarrow

        data = load_file(name_or_path, **options)
    else:
        names = ["synthetic", *NAMES, "grb_cora"]
        raise GraphwardError(
            f"{name_or_path} is neither a file or folder nor one of {', '.join(names)}."
            f"{suggestion(name_or_path, names)}"
        )
    return data if split is None else _split(data, split, split_seed, root)


def _split(data: Data, split: PathLike, seed: int, root: PathLike | None) -> Data:
    if split == "auto":
        return splits.auto_split(data, seed, root)
    if split == "random":
        return splits.random_split(data, seed)
    if split == "inductive":
        return splits.inductive_split(data, seed)
    if split != "prognn" and not Path(split).expanduser().exists():
        raise GraphwardError(
            f"split must be auto, random, inductive, prognn or the path of a saved split, not {split!r}."
        )
    if seed != splits.DEFAULT_SEED:
        raise GraphwardError(f"split_seed has no effect on the fixed split {split}. Use split='random'.")
    return splits.prognn_split(data, root) if split == "prognn" else splits.file_split(data, split)
