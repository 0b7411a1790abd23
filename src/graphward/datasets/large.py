"""arXiv and Reddit. Each archive is unpacked once, into plain arrays."""

import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from graphward.datasets.canonical import RawGraph, require_room
from graphward.datasets.download import fetch
from graphward.support.cache import Arrays, Cache
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.folders import PathLike, cache_folder, data_folder

# Nodes, stored edges and features.
COUNTS = {"arxiv": (169_343, 1_166_243, 128), "reddit": (232_965, 114_615_892, 602)}


def read_arxiv(root: PathLike | None) -> RawGraph:
    return _read("arxiv", "ogb/arxiv.zip", root, partial(_unpack_arxiv, _ogb_loader()))


def read_reddit(root: PathLike | None) -> RawGraph:
    raw = _read("reddit", "reddit/reddit.zip", root, _unpack_reddit)
    # Two columns are counts, orders of magnitude above the word vectors beside them.
    x = torch.from_numpy(raw.features)
    deviation, mean = x.std(0, correction=0), x.mean(0)
    raw.features = ((x - mean) / deviation.where(deviation > 0, 1)).numpy()
    return raw


def _read(
    name: str, relative_path: str, root: PathLike | None, unpack: Callable[[zipfile.ZipFile], Arrays]
) -> RawGraph:
    nodes, edges, features = COUNTS[name]
    require_room(nodes, edges, nodes * features)
    path = fetch(relative_path, root)

    def unpacked() -> Arrays:
        with reading(path, f"the {name} archive", "Delete it to download it again."), zipfile.ZipFile(path) as archive:
            arrays = unpack(archive)
            found = (len(arrays["features"]), arrays["edges"].shape[1], arrays["features"].shape[1])
            if found != COUNTS[name]:
                raise ValueError(f"its nodes, edges and features number {found}, not {COUNTS[name]}")
        return arrays | {"edges": arrays["edges"].astype(np.int32, copy=False)}

    home, status = data_folder(root), path.stat()
    cache = Cache(home if os.access(home, os.W_OK) else cache_folder())
    arrays = cache.fetch("unpacked", (name, status.st_size, status.st_mtime_ns), unpacked)
    return RawGraph(
        nodes, arrays["edges"].astype(np.int64), arrays["features"], arrays["labels"], list(arrays["masks"])
    )


def _unpack_arxiv(loader: Any, archive: zipfile.ZipFile) -> Arrays:
    """OGB's loader runs on a scratch copy, so that it neither prompts, downloads nor reloads a pickle."""
    with (
        tempfile.TemporaryDirectory(prefix="graphward-") as folder,
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        archive.extractall(folder)
        home = Path(folder, "arxiv").rename(Path(folder, "ogbn_arxiv"))
        (home / "processed").mkdir(exist_ok=True)
        dataset = loader("ogbn-arxiv", folder)
        (graph, labels), split = dataset[0], dataset.get_idx_split()
    masks = np.stack([np.isin(np.arange(graph["num_nodes"]), split[part]) for part in ("train", "valid", "test")])
    return {"edges": graph["edge_index"], "features": graph["node_feat"], "labels": labels.ravel(), "masks": masks}


def _unpack_reddit(archive: zipfile.ZipFile) -> Arrays:
    with np.load(io.BytesIO(archive.read("reddit_data.npz"))) as nodes:
        features, labels, parts = nodes["feature"].astype(np.float32), nodes["label"], nodes["node_types"]
    edges = np.stack(sp.load_npz(io.BytesIO(archive.read("reddit_graph.npz"))).tocoo().coords)
    return {"edges": edges, "features": features, "labels": labels, "masks": parts == np.arange(1, 4)[:, None]}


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
