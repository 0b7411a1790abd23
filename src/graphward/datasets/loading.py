"""One call that loads any graph and splits it."""

from collections.abc import Callable, Sequence
from inspect import signature
from pathlib import Path
from typing import Any, TypedDict, Unpack

from torch_geometric.data import Data

from graphward.datasets import splits
from graphward.datasets.grb import load_grb_cora
from graphward.datasets.named import NAMES, load_named
from graphward.datasets.synthetic import generate
from graphward.support.errors import GraphwardError, check_choice, suggestion
from graphward.support.folders import PathLike


class LoadOptions(TypedDict, total=False):
    """The further arguments of `load`, listed for editors and type checkers. Each source checks its own."""

    # Of the generator.
    nodes: int
    degree: float
    homophily: float
    features: int
    classes: int
    seed: int
    # Of named graphs.
    difficulty: str
    split_column: int | None
    # Of a user's files.
    edges: PathLike | None
    nodes_file: PathLike | None
    like: object
    source_column: str | int | None
    target_column: str | int | None
    id_column: str | None
    weight_column: str | int | None
    directed: bool
    drop_unknown: bool
    label_column: str | None
    feature_columns: Sequence[str] | None
    ignore_columns: Sequence[str]
    category_columns: Sequence[str]
    scale: bool | None
    missing_labels: Sequence[str | int] | None
    label_case: str | None
    fill_missing: float | None
    dates: str | None
    header: bool | None
    delimiter: str | None
    decimal: str | None
    encoding: str


def load(
    name_or_path: PathLike | None = None,
    *,
    split: PathLike | None = "auto",
    split_seed: int = splits.DEFAULT_SEED,
    largest_component: bool | None = None,
    root: PathLike | None = None,
    **options: Unpack[LoadOptions],
) -> Data:
    """Load a graph and split its nodes into training, validation and test nodes.

    The result is a PyG `Data` with `x`, `edge_index`, `y` and the three masks. It has no loops, and is undirected and
    unweighted unless you ask otherwise.

    Args:
        name_or_path: The name of a benchmark graph such as `"cora"`, which is downloaded once; `"synthetic"` for a
            generated graph; or the path of your own file or folder. Leave it out if you give `edges` and `nodes_file`.
        split: `auto` takes the graph's own split, else the one published with Pro-GNN, else a random one. `random`
            takes 10% of the nodes for training, 10% for validation and the rest for testing, and `inductive` takes 10%
            for each. It may also be `prognn`, the path of a saved split, or None to keep only what the source holds.
        split_seed: The seed of a random split.
        largest_component: Whether to keep only the largest connected component. None does so for the benchmark graphs
            other than `grb_cora`.
        root: The folder for downloads. None means the environment variable `GRAPHWARD_DATA`, or else a folder in the
            user's cache.
        options: The settings of the source, named as the config's `dataset.*` keys. The generator takes `nodes`,
            `degree`, `homophily`, `features`, `classes` and `seed`. For your own files, see the page on file formats;
            `like=classifier` reads them as that classifier's training files were read.

    Example:
        >>> graph = graphward.load("synthetic", nodes=100, features=20, split="random", split_seed=3)
        >>> graph.x.shape, int(graph.train_mask.sum())
        (torch.Size([100, 20]), 10)
    """
    settings: dict[str, Any] = dict(options)
    if largest_component is not None:
        settings["largest_component"] = largest_component
    if name_or_path == "synthetic":
        data = generate(**_accepted(generate, name_or_path, settings))
    elif name_or_path == "grb_cora":
        data = load_grb_cora(root, **_accepted(load_grb_cora, name_or_path, settings))
    elif isinstance(name_or_path, str) and name_or_path in NAMES:
        data = load_named(name_or_path, root, **_accepted(load_named, name_or_path, settings))
    elif name_or_path is None or Path(name_or_path).expanduser().exists():
        from graphward.datasets.files import read_graph  # brings in pandas and pyarrow

        data = read_graph(name_or_path, **settings).data
    else:
        names = ["synthetic", *NAMES, "grb_cora"]
        raise GraphwardError(
            f"{name_or_path} is neither a file or folder nor one of {', '.join(names)}."
            f"{suggestion(name_or_path, names)}"
        )
    return data if split is None else _split(data, split, split_seed, root)


def _accepted(source: Callable[..., Data], name: PathLike, settings: dict[str, Any]) -> dict[str, Any]:
    known = [key for key in signature(source).parameters if key not in ("name", "root")]
    for key in settings:
        check_choice(f"A setting of {name}", key, known)
    return settings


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
