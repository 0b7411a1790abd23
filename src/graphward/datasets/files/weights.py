"""The direction and the weights of a user's edges, for those who ask for them."""

import logging

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.datasets.files.cells import Cells
from graphward.datasets.files.content import FileContent
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import TextTable, matches
from graphward.graph.edges import arc_keys, arcs_of, positions
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")

_LEAST_EDGES = 40  # to estimate a usual weight from


def set_directions_and_weights(
    data: Data, ends: Tensor, content: FileContent, rows: Tensor, options: FileOptions
) -> None:
    """`ends` are the nodes of those rows of `content` that the mask `rows` selects. Repeats add up."""
    directed, nodes = options.directed or options.remembered("directed"), data.num_nodes
    if directed:
        data.edge_index = arcs_of(Data(edge_index=ends, num_nodes=nodes))
    if (name := options.setting("weight_column")) is None:
        return
    weights = torch.tensor(_weights(content, name, options))[rows][ends[0] != ends[1]]
    ends = ends[:, ends[0] != ends[1]]

    def summed(edges: Tensor) -> Tensor:
        column = positions(arc_keys(data.edge_index, nodes), arc_keys(edges, nodes))
        return weights.new_zeros(data.num_edges).index_add_(0, column, weights).float()

    data.edge_weight = summed(ends)
    # A file that lists every edge both ways, with one weight, means each once.
    if not directed and not torch.equal(data.edge_weight, backward := summed(ends.flip(0))):
        data.edge_weight += backward
    # A model's loops and an attacker's edges weigh 1, and would be lost beside sums of money.
    median = float(data.edge_weight.median())
    is_odd = data.num_edges >= _LEAST_EDGES and median > 0 and not 0.5 <= median <= 2 and options.scale is not False
    unit = options.remembered("weight_unit") or (median if is_odd else 1)
    data.edge_weight /= unit
    data.schema["reader"]["weight_unit"] = unit
    if unit != 1:
        log.info("%s: divided the weights by %.4g, so that a usual edge weighs 1.", content.paths[0].name, unit)


def _weights(content: FileContent, name: str, options: FileOptions) -> np.ndarray:
    names, columns = [name for name, _ in content.edge_columns], [column for _, column in content.edge_columns]
    lines = np.arange(content.graph.edges.shape[1]) + 1
    table = TextTable(content.paths[0], names, columns, lines, content.delimiter, unit="edge")
    position = table.named("dataset.weight_column", name)
    weights = Cells(table, [position], options).numbers(position)
    if (added := table.find(["added"])) is not None and not np.isnan(weights).all():  # by a defense
        weights = np.where(np.isnan(weights) & matches(columns[added], "true"), np.nanmedian(weights), weights)
    if (bad := ~(weights >= 0)).any():
        raise GraphwardError(
            f"{table.where(int(bad.argmax()))}: the weight {table.cell(int(bad.argmax()), position)!r} is missing or "
            f"negative ({bad.sum():,} such edge(s)). Correct it, or leave dataset.weight_column out."
        )
    return weights
