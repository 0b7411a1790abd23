"""A user's defense may read training labels. The classifier then keeps those, since `predict` is given none."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.base import Purified, TransformDefense
from graphward.graph.labels import MASKS, UNKNOWN, has_split, without_labels
from graphward.support.errors import GraphwardError
from graphward.support.fingerprint import is_built_in


def reads_labels(purified: Purified, graph: Data) -> bool:
    """Whether the fitted defense fails, or gives other edges, on the same graph without labels."""
    steps = purified.fitted.steps()
    if not has_split(graph) or all(
        is_built_in(type(step)) and not isinstance(step, TransformDefense) for step in steps
    ):
        return False
    try:
        again = purified.fitted(without_labels(graph))
    except Exception:
        return True
    tensors = [(again.get(key), purified.data.get(key)) for key in ("edge_index", "edge_weight", "x")]
    return not all(first is second or torch.equal(first.to_dense(), second.to_dense()) for first, second in tensors)


def labels_of(data: Data) -> dict[str, Tensor]:
    """`data` has its test labels hidden."""
    return {key: data[key] for key in ("y", *MASKS) if key in data}


def with_known_labels(graph: Data, known: dict[str, Tensor]) -> Data:
    """New nodes come after the known ones, and have no label."""
    if (new := graph.num_nodes - len(known["y"])) < 0:
        raise GraphwardError(
            f"The defense reads the labels of the {len(known['y']):,} nodes that it was fitted on. Keep those in "
            "their order, and add new ones after them."
        )
    for key, values in known.items():
        graph[key] = torch.cat([values, values.new_full((new,), UNKNOWN if key == "y" else 0)]).to(
            graph.edge_index.device
        )
    return graph
