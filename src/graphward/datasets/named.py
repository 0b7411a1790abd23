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
from graphward.support.errors import check_choice, check_flag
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
NAMES = tuple(_READERS)


def load_named(name: str, root: PathLike | None = None, largest_component: bool = True) -> Data:
    """A benchmark graph, downloaded if need be. It has masks only if it comes with an official split."""
    read = _READERS[check_choice("dataset.name", name, NAMES)]
    check_flag("dataset.largest_component", largest_component)  # before a download, not after it
    data, _ = canonical(read(root), name, largest_component)
    if data.x is None:
        data.x = torch.eye(data.num_nodes)  # Polblogs, as in the papers
    return data
