"""The benchmark graphs, by name."""

from collections.abc import Callable
from functools import partial

import torch
from torch_geometric.data import Data

from graphward.datasets.canonical import RawGraph, canonical
from graphward.datasets.download import fetch
from graphward.datasets.large import read_arxiv, read_reddit
from graphward.datasets.npz import read_npz
from graphward.datasets.planetoid import read_pubmed
from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag
from graphward.support.folders import PathLike


def _read_npz_graph(stem: str, root: PathLike | None) -> RawGraph:
    return read_npz(fetch(f"graphs/{stem}.npz", root))[0]


_READERS: dict[str, Callable[[PathLike | None], RawGraph]] = {
    "cora": partial(_read_npz_graph, "cora"),
    "citeseer": partial(_read_npz_graph, "citeseer"),
    "cora_ml": partial(_read_npz_graph, "cora_ml"),
    "polblogs": partial(_read_npz_graph, "polblogs"),
    "pubmed": read_pubmed,
    "photo": partial(_read_npz_graph, "amazon_electronics_photo"),
    "computers": partial(_read_npz_graph, "amazon_electronics_computers"),
    "coauthor_cs": partial(_read_npz_graph, "ms_academic_cs"),
    "coauthor_physics": partial(_read_npz_graph, "ms_academic_phy"),
    "arxiv": read_arxiv,
    "reddit": read_reddit,
}
# Platonov et al.'s graphs, each with ten official splits.
_HETEROPHILOUS = {
    "chameleon": "chameleon_filtered",
    "squirrel": "squirrel_filtered",
    "actor": "actor",
    "minesweeper": "minesweeper",
    "tolokers": "tolokers",
}
NAMES = (*_READERS, *_HETEROPHILOUS)


def load_named(
    name: str, root: PathLike | None = None, largest_component: bool = True, split_column: int | None = None
) -> Data:
    """A benchmark graph, downloaded if need be. It has masks only if it comes with an official split.

    `split_column` chooses among several official splits; by default the first.
    """
    check_choice("dataset.name", name, NAMES)
    check_flag("dataset.largest_component", largest_component)  # before a download, not after it
    if name in _HETEROPHILOUS:
        column = check_count("dataset.split_column", split_column or 0)
        raw = read_npz(fetch(f"heterophilous/{_HETEROPHILOUS[name]}.npz", root), column)[0]
    elif split_column is None:
        raw = _READERS[name](root)
    else:
        raise GraphwardError(f"dataset.split_column applies to {', '.join(_HETEROPHILOUS)}, and not to {name}.")
    data, _ = canonical(raw, name, largest_component)
    if data.x is None:
        data.x = torch.eye(data.num_nodes)  # Polblogs, as in the papers
    return data
