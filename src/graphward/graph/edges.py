"""Edge sets. A graph's *pairs* are its undirected edges: 2 x m, smaller id on top, sorted, without loops."""

import copy
from fractions import Fraction

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.support.errors import GraphwardError

# Among more keys than this a binary search misses the processor's cache, unless the queries come in order.
_CACHED_KEYS = 2**19


def require_in_range(edge_index: Tensor, num_nodes: int) -> None:
    """Keys would wrap around to other nodes, and the sparse kernels do not check."""
    for node in map(int, edge_index.aminmax() if edge_index.numel() else ()):
        if not 0 <= node < num_nodes:
            raise GraphwardError(f"edge_index names node {node}, but the graph has nodes 0 to {num_nodes - 1}.")


def pair_keys(edge_index: Tensor, num_nodes: int) -> Tensor:
    """One integer for each column, the same for (u, v) and (v, u), ordered as pairs are."""
    source, target = edge_index.long()
    # min · n + max, with one array allocated: on a large graph fresh memory costs more than the arithmetic.
    return torch.minimum(source, target).mul_(num_nodes - 1).add_(source).add_(target)


def arc_keys(edge_index: Tensor, num_nodes: int) -> Tensor:
    """One integer for each column, which tells (u, v) from (v, u)."""
    return edge_index[1].long().add(edge_index[0].long(), alpha=num_nodes)


def pairs_from_keys(keys: Tensor, num_nodes: int) -> Tensor:
    pairs = keys.new_empty(2, len(keys))
    torch.sub(keys, torch.div(keys, num_nodes, rounding_mode="trunc", out=pairs[0]), alpha=num_nodes, out=pairs[1])
    return pairs


def sorted_in_place(keys: Tensor) -> Tensor:
    """Along the last axis; may overwrite `keys`. On a CPU, NumPy's vectorised sort is many times faster."""
    if keys.is_cpu:
        keys.numpy().sort()
        return keys
    return keys.sort().values


def ascending_order(keys: Tensor, bound: int) -> Tensor:
    """A stable argsort of integers in [0, bound). Where it fits, each key carries its position in its low bits."""
    bits = len(keys).bit_length()
    if bound.bit_length() + bits > 63:
        return keys.argsort(stable=True)
    packed = torch.arange(len(keys), device=keys.device).add_(keys, alpha=2**bits)
    return sorted_in_place(packed).bitwise_and_(2**bits - 1)


def undirected_pairs(edge_index: Tensor, num_nodes: int) -> Tensor:
    require_in_range(edge_index, num_nodes)
    keys = sorted_in_place(pair_keys(edge_index, num_nodes).masked_fill_(edge_index[0] == edge_index[1], -1))
    keys = keys.unique_consecutive()
    return pairs_from_keys(keys[int((keys[:1] < 0).sum()) :], num_nodes)


def pairs_of(data: Data) -> Tensor:
    return undirected_pairs(data.edge_index, data.num_nodes)


def both_directions(pairs: Tensor, num_nodes: int) -> Tensor:
    """The canonical `edge_index`: each pair both ways, sorted by source and then target."""
    keys = torch.cat([pairs[0] * num_nodes + pairs[1], pairs[1] * num_nodes + pairs[0]])
    return pairs_from_keys(sorted_in_place(keys), num_nodes)


def unordered_edges(pairs: Tensor) -> Tensor:
    """An `edge_index` without the cost of sorting: the pairs, then the pairs reversed."""
    return torch.cat([pairs, pairs.flip(0)], dim=1)


def locate(pairs: Tensor, edge_index: Tensor, num_nodes: int) -> Tensor:
    """For each column of `edge_index`, its position among the sorted `pairs`, or -1."""
    return positions(pair_keys(pairs, num_nodes), pair_keys(edge_index, num_nodes))


def positions(known: Tensor, wanted: Tensor) -> Tensor:
    """For each of `wanted`, its position among the sorted `known`, or -1."""
    if len(known) == 0:
        return torch.full_like(wanted, -1)
    if len(known) > _CACHED_KEYS:
        ascending, order = wanted.sort()
        position = torch.empty_like(order).scatter_(0, order, torch.searchsorted(known, ascending))
    else:
        position = torch.searchsorted(known, wanted)
    return position.masked_fill_(known.index_select(0, position.clamp_(max=len(known) - 1)) != wanted, -1)


def toggled(pairs: Tensor, flips: Tensor, num_nodes: int) -> Tensor:
    """The sorted pairs that are in just one of the two sets."""
    keys = sorted_in_place(torch.cat([pair_keys(pairs, num_nodes), pair_keys(flips, num_nodes)]))
    keys, counts = keys.unique_consecutive(return_counts=True)
    return pairs_from_keys(keys[counts == 1], num_nodes)


def degrees(pairs: Tensor, num_nodes: int) -> Tensor:
    return torch.bincount(pairs.flatten(), minlength=num_nodes)


def share_of(edges: int, share: float) -> int:
    """Rounded down, in decimal: in floating point 0.29 of 100 would be 28."""
    return int(Fraction(str(float(share))) * edges)


def edge_attributes(data: Data) -> list[str]:
    """The names of the values that `data` holds for each column of `edge_index`."""
    return [key for key in data.edge_attrs() if key != "edge_index"]


def keep_edges(data: Data, keep: Tensor) -> Data:
    """A shallow copy with the columns of `edge_index` that a mask or index selects, and their attributes."""
    columns = keep.nonzero().flatten() if keep.dtype == torch.bool else keep
    kept = copy.copy(data)
    kept.num_nodes = data.num_nodes  # else PyG would count the nodes of a featureless graph from its edges
    kept.edge_index = data.edge_index.gather(1, columns.expand(2, -1))
    for key in edge_attributes(data):
        values = data[key]
        if isinstance(values, list | tuple):
            kept[key] = [values[column] for column in columns.tolist()]
        else:
            kept[key] = values[columns if isinstance(values, Tensor) else columns.cpu().numpy()]
    return kept


def with_edge_index(data: Data, edge_index: Tensor, column: Tensor | None = None) -> Data:
    """A shallow copy with other edges. Each takes the attributes of its `column` in `data`, by default its own.

    A new edge, whose column is -1, gets weight 1 and 0 in other tensors. A single number in `edge_attr` is a weight.
    """
    changed = copy.copy(data)
    changed.num_nodes = data.num_nodes
    changed.edge_index = edge_index
    for key in edge_attributes(data):
        column = _columns_of(data, edge_index) if column is None else column
        values = data[key]
        if isinstance(values, Tensor):
            fresh = values.new_full(
                (1, *values.shape[1:]), int(key == "edge_weight" or (key == "edge_attr" and is_scalar(values)))
            )
            changed[key] = torch.cat([values, fresh])[column]
        else:
            changed[key] = [values[old] if old >= 0 else None for old in column.tolist()]
    return changed


def is_scalar(values: Tensor) -> bool:
    """Whether each edge has one real number."""
    return values.is_floating_point() and values.shape[1:] in ((), (1,))


def with_pairs(data: Data, pairs: Tensor) -> Data:
    """A shallow copy whose edges are `pairs`, both ways."""
    return with_edge_index(data, both_directions(pairs, data.num_nodes))


def edited(data: Data, keep: Tensor, added: Tensor) -> Data:
    """A shallow copy with the columns that the mask `keep` selects and the `added` ones, by source and then target."""
    nodes = data.num_nodes
    keys = torch.cat([arc_keys(data.edge_index, nodes), arc_keys(added, nodes)])
    keys[: len(keep)].masked_fill_(~keep, nodes**2)  # which sorts them last, and is cheaper than selecting the others
    count = int(keep.sum()) + added.shape[1]
    if not edge_attributes(data):
        return with_edge_index(data, pairs_from_keys(sorted_in_place(keys)[:count], nodes))
    order = ascending_order(keys, nodes**2 + 1)[:count]
    column = torch.where(order < len(keep), order, -1)
    return with_edge_index(data, pairs_from_keys(keys[order], nodes), column)


def flipped(data: Data, flips: Tensor, directed: bool = False) -> Data:
    """A shallow copy in which each flip is inserted if absent and deleted if present. No other edge changes.

    A flip is an unordered pair, which stands for both directions; or with `directed`, one edge from source to target.
    """
    nodes, flips = data.num_nodes, flips.to(data.edge_index.device)
    keys_of = arc_keys if directed else pair_keys
    wanted, order = keys_of(flips, nodes).sort()
    # Few edges have both ends among the flipped nodes, and only those need looking up.
    touched = torch.zeros(nodes, dtype=torch.bool, device=flips.device).index_fill_(0, flips.flatten(), True)
    near = (
        (touched.index_select(0, data.edge_index[0]) & touched.index_select(0, data.edge_index[1])).nonzero().flatten()
    )
    position = positions(wanted, keys_of(data.edge_index[:, near], nodes))
    keep = torch.ones_like(data.edge_index[0], dtype=torch.bool).index_fill_(0, near[position >= 0], False)
    absent = torch.ones_like(wanted, dtype=torch.bool).index_fill_(0, position[position >= 0], False)
    added = flips[:, order[absent]]
    return edited(data, keep, added if directed else unordered_edges(added))


def arcs_of(data: Data) -> Tensor:
    """The distinct directed edges, sorted, without loops."""
    edges = data.edge_index
    keys = arc_keys(edges, data.num_nodes)[edges[0] != edges[1]]
    return pairs_from_keys(sorted_in_place(keys).unique_consecutive(), data.num_nodes)


def is_directed(data: Data) -> bool:
    """Whether some edge lacks its reverse."""
    return arcs_of(data).shape[1] < 2 * pairs_of(data).shape[1]


def is_simple(data: Data) -> bool:
    """Whether the pairs say all: no edge is one-way, repeated or a loop, and none has a weight or attribute."""
    return not edge_attributes(data) and data.num_edges == arcs_of(data).shape[1] == 2 * pairs_of(data).shape[1]


def _columns_of(data: Data, edge_index: Tensor) -> Tensor:
    """Where each edge stands in `data`: in its own direction if it is there, else reversed, else -1."""
    stored, order = arc_keys(data.edge_index, data.num_nodes).sort(stable=True)
    column = torch.full_like(edge_index[0], -1)
    for source, target in (edge_index.flip(0), edge_index) if len(stored) else ():
        wanted = source * data.num_nodes + target
        position = torch.searchsorted(stored, wanted).clamp_(max=len(stored) - 1)
        column = torch.where(stored[position] == wanted, order[position], column)
    return column
