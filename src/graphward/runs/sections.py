"""The parts of a record that describe a graph, a defense's work and scores."""

import copy
from collections.abc import Iterable
from statistics import fmean, pstdev
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.base import Purified
from graphward.graph.content import content_digest
from graphward.graph.edges import locate, pairs_of
from graphward.graph.features import node_features
from graphward.graph.homophily import edge_homophily
from graphward.graph.labels import MASKS, UNKNOWN
from graphward.graph.metrics import scores
from graphward.runs.record import metric_keys


def graph_section(data: Data) -> dict[str, Any]:
    pairs, y = pairs_of(data), data.get("y")
    unsplit = copy.copy(data)
    for mask in MASKS:
        del unsplit[mask]
    return {
        "nodes": data.num_nodes,
        "edges": pairs.shape[1],
        "features": 0 if data.get("x") is None else node_features(data).shape[1],
        "classes": 0 if y is None else len(y[y != UNKNOWN].unique()),
        "homophily": None if y is None else edge_homophily(pairs, y),
        **{mask.replace("mask", "nodes"): int(data[mask].sum()) for mask in MASKS if mask in data},
        "digest": content_digest(data),
        "unsplit_digest": content_digest(unsplit),
    }


def defense_section(given: Data, purified: Purified) -> dict[str, Any]:
    before, after = pairs_of(given), pairs_of(purified.data)
    kept = int((locate(before, after, given.num_nodes) >= 0).sum())
    return {**purified.settings, "edges_removed": before.shape[1] - kept, "edges_added": after.shape[1] - kept}


def spread(nodes: str, logits: Tensor, labels: Tensor, metrics: Iterable[str]) -> dict[str, Any]:
    """Each metric over the repeats, with its deviation and each repeat's own value."""
    section: dict[str, Any] = {}
    for metric in metrics:
        values = scores(metric, logits, labels)
        section |= zip(metric_keys(nodes, metric), (fmean(values), pstdev(values), values), strict=True)
    return section
