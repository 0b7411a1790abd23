"""Where each file of the data folder comes from, and how to tell that it is the right one."""

import hashlib
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch

from graphward.datasets.npz import read_npz
from graphward.graph.edges import undirected_pairs


def _github(repository: str, commit: str, folder: str) -> str:
    return f"https://github.com/{repository}/raw/{commit}/{folder}"


# Each folder of the data folder mirrors one upstream folder. The checksums are in checksums.txt.
_UPSTREAM = {
    "graphs": _github("danielzuegner/gnn-meta-attack", "982d900d05f19f0bd061b8d4988310bd7baa5f91", "data/"),
    "planetoid": _github("kimiyoung/planetoid", "af6abf468a772cc055bec88c52e4d6f51b7c37e3", "data/"),
    "prognn": _github("ChandlerBang/Pro-GNN", "90e11956bf8145dc2ff441fc9923bc95b535f289", ""),
    "heterophilous": _github(
        "yandex-research/heterophilous-graphs", "a431395582e929d88271309716bea4fe24ce6318", "data/"
    ),
    "grb": _github("Leirunlin/EvenNet", "8b0477c01dd7aa3bcf00ea4a368310013978fb84", "GIA-HAO/datasets/grb/grb-"),
    "guard": _github("EdisonLeeeee/GUARD", "cef3e8725a467489e2c98cc43824361fda107aeb", "perturbations/"),
}

# These circulate repacked, so they are known by their nodes, undirected edges and features.
_GNN_BENCHMARK = _github("shchur/gnn-benchmark", "1e72912a0810cdf27ae54fd589a3b43358a2b161", "data/npz/")
_COUNTS = {
    "amazon_electronics_photo.npz": (7_650, 119_081, 745),
    "amazon_electronics_computers.npz": (13_752, 245_861, 767),
    "ms_academic_cs.npz": (18_333, 81_894, 6_805),
    "ms_academic_phy.npz": (34_493, 247_962, 8_415),
}

# Their publishers give no checksum: known by their members here, and by their counts once unpacked.
_ARCHIVES = {
    "ogb/arxiv.zip": (
        "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip",
        {"arxiv/RELEASE_v1.txt", "arxiv/raw/edge.csv.gz"},
    ),
    "reddit/reddit.zip": ("https://data.dgl.ai/dataset/reddit.zip", {"reddit_data.npz", "reddit_graph.npz"}),
}


@dataclass(frozen=True)
class Source:
    """`matches` says whether a file on disk is the one at `url`."""

    url: str
    matches: Callable[[Path], bool]


@cache
def sources() -> dict[str, Source]:
    """Every file that can be downloaded, by its path in the data folder."""
    known = {}
    for line in Path(__file__).with_name("checksums.txt").read_text(encoding="utf-8").splitlines():
        checksum, relative_path = line.split()
        folder, _, rest = relative_path.partition("/")
        known[relative_path] = Source(_UPSTREAM[folder] + rest, partial(has_checksum, checksum))
    for name, counts in _COUNTS.items():
        known[f"graphs/{name}"] = Source(_GNN_BENCHMARK + name, partial(has_counts, counts))
    for relative_path, (url, members) in _ARCHIVES.items():
        known[relative_path] = Source(url, partial(has_members, members))
    return known


def has_checksum(checksum: str, path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == checksum


def has_counts(counts: tuple[int, int, int], path: Path) -> bool:
    try:
        graph, _ = read_npz(path)
    except ValueError:
        return False
    edges = undirected_pairs(torch.from_numpy(graph.edges), graph.num_nodes).shape[1]
    complete = graph.features is not None and graph.labels is not None
    return complete and (graph.num_nodes, edges, graph.features.shape[1]) == counts


def has_members(members: set[str], path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return members <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False
