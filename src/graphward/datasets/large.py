"""arXiv through OGB's loader and Reddit through PyG's.

Each loader runs on a scratch copy of the archive. So neither prompts, downloads or reloads a pickled cache,
and the data folder may be read-only.
"""

import io
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from graphward.datasets.canonical import MASKS, RawGraph, require_room
from graphward.datasets.download import fetch
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.folders import PathLike

# Nodes, stored edges and features.
COUNTS = {"arxiv": (169_343, 1_166_243, 128), "reddit": (232_965, 114_615_892, 602)}


def read_arxiv(root: PathLike | None) -> RawGraph:
    loader = _ogb_loader()
    with _unpacked("arxiv", "ogb/arxiv.zip", root) as folder:
        home = (folder / "arxiv").rename(folder / "ogbn_arxiv")
        (home / "processed").mkdir(exist_ok=True)
        dataset = loader("ogbn-arxiv", str(folder))
        (graph, labels), split = dataset[0], dataset.get_idx_split()
        masks = [np.isin(np.arange(graph["num_nodes"]), split[part]) for part in ("train", "valid", "test")]
        raw = RawGraph(graph["num_nodes"], graph["edge_index"], graph["node_feat"], labels.ravel(), masks)
        _check_counts("arxiv", raw)
    return raw


def read_reddit(root: PathLike | None) -> RawGraph:
    from torch_geometric.datasets import Reddit

    with _unpacked("reddit", "reddit/reddit.zip", root, into="raw") as folder:
        data = Reddit(str(folder))[0]
        # Two columns are counts, orders of magnitude above the word vectors beside them.
        deviation, mean = data.x.std(0, correction=0), data.x.mean(0)
        features = (data.x - mean) / deviation.where(deviation > 0, 1)
        masks = [data[key].numpy() for key in MASKS]
        raw = RawGraph(len(features), data.edge_index.numpy(), features.numpy(), data.y.numpy(), masks)
        _check_counts("reddit", raw)
    return raw


@contextmanager
def _unpacked(name: str, relative_path: str, root: PathLike | None, into: str = "") -> Iterator[Path]:
    nodes, edges, features = COUNTS[name]
    require_room(nodes, edges, nodes * features)
    path = fetch(relative_path, root)
    with (
        tempfile.TemporaryDirectory(prefix="graphward-") as folder,
        reading(path, f"the {name} archive", "Delete it to download it again."),
        zipfile.ZipFile(path) as archive,
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        archive.extractall(Path(folder) / into)
        yield Path(folder)


def _check_counts(name: str, raw: RawGraph) -> None:
    found = (raw.num_nodes, raw.edges.shape[1], raw.features.shape[1])
    if found != COUNTS[name]:
        raise ValueError(f"its nodes, edges and features number {found}, not {COUNTS[name]}")


def _ogb_loader() -> Any:
    # On import OGB starts a thread that asks PyPI for its newest version, unless `outdated` cannot be imported.
    outdated = sys.modules.get("outdated")
    sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        from ogb.nodeproppred import NodePropPredDataset
    except ImportError as error:
        raise GraphwardError("dataset=arxiv needs OGB. Install it with: pip install 'graphward[ogb]'") from error
    finally:
        del sys.modules["outdated"]
        if outdated is not None:
            sys.modules["outdated"] = outdated
    return NodePropPredDataset
