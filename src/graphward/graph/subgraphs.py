"""The part of a graph on which one node's prediction depends."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.features import compact, node_features

_HUB_DEGREE = 300


class Subgraphs:
    """Of one undirected, unweighted graph, under any few flips.

    Args:
        sparse: Sparse features are given as such.
        condense: One weighted node stands for the far neighbours of a hub. That is exact for a model whose layers
            read the graph through Â alone, the first of them linearly.
    """

    def __init__(self, data: Data, sparse: bool = False, condense: bool = False) -> None:
        self.x, self.size = node_features(data), data.num_nodes
        self.rows = compact(self.x) if sparse else self.x
        edges = tuple(data.edge_index.cpu().numpy())
        self.graph = csr_array((np.ones(len(edges[0]), bool), edges), shape=(self.size, self.size))
        self.degrees = np.diff(self.graph.indptr)
        self.is_hub = (self.degrees > _HUB_DEGREE) & condense
        self._sent: dict[int, Tensor] = {}

    def neighbours(self, node: int, flips: np.ndarray) -> np.ndarray:
        flipped = np.concatenate([flips[1][flips[0] == node], flips[0][flips[1] == node]])
        return np.setxor1d(self.graph.indices[self.graph.indptr[node] : self.graph.indptr[node + 1]], flipped)

    def around(self, node: int, flips: np.ndarray, hops: int) -> tuple[Data, int]:
        """A graph with every edge, after `flips`, that touches a node within `hops`; and the place of `node` in it."""
        arcs = np.concatenate([flips, flips[::-1]], axis=1)
        inside = np.zeros(self.size, bool)
        inside[node] = True
        reached = np.array([node])
        for hop in range(hops):
            source, target = self._edges_from(reached[~self.is_hub[reached]] if hop == hops - 1 else reached, arcs)
            before = inside.copy()
            inside[target] = True
            reached = np.flatnonzero(inside ^ before)
        hubs = np.flatnonzero(inside & self.is_hub)
        if len(hubs):  # a flip changes what its ends send to a hub, however far they are
            inside[arcs[0]] = True
            hubs = np.flatnonzero(inside & self.is_hub)

        source, target = self._edges_from(np.flatnonzero(inside), arcs, inside)
        outward = ~inside[target]
        edges = np.stack([np.concatenate([source, target[outward]]), np.concatenate([target, source[outward]])])
        stand_ins = [self._far_neighbours(hub, inside) for hub in hubs.tolist()]
        inside[target] = True
        nodes, place = np.flatnonzero(inside), np.empty(self.size, np.int64)
        place[nodes] = np.arange(len(nodes))
        graph = Data(x=self._features(self._tensor(nodes)), edge_index=self._tensor(place[edges]))
        if stand_ins:
            counts, features = zip(*stand_ins, strict=True)
            links = self._tensor(np.stack([place[hubs], len(nodes) + np.arange(len(hubs))]))
            graph.edge_weight = torch.cat([self.x.new_ones(graph.num_edges), self.x.new_tensor(counts).repeat(2)])
            graph.x = torch.cat([graph.x.to_dense(), torch.stack(features)])
            graph.edge_index = torch.cat([graph.edge_index, links, links.flip(0)], dim=1)
        return graph, int(place[node])

    def _edges_from(
        self, nodes: np.ndarray, arcs: np.ndarray, among: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """After the flips. With the mask `among`, a hub has only its edges to those nodes."""
        rows = self.graph[nodes]
        source, target = nodes.repeat(np.diff(rows.indptr)), rows.indices
        if among is not None and self.is_hub[nodes].any():
            kept = np.flatnonzero(among[target] | ~self.is_hub[source])
            source, target = source[kept], target[kept]
        flipped = (arcs[0] * self.size + arcs[1])[np.isin(arcs[0], nodes, kind="table")]
        return np.divmod(np.setxor1d(source * self.size + target, flipped, assume_unique=True), self.size)

    def _far_neighbours(self, hub: int, inside: np.ndarray) -> tuple[int, Tensor]:
        """How many of a hub's neighbours are not inside, and the features of one node that sends it what they do."""
        neighbours = self.graph.indices[self.graph.indptr[hub] : self.graph.indptr[hub + 1]]
        near = neighbours[inside[neighbours]]
        if hub not in self._sent:
            self._sent[hub] = self._sum_sent(neighbours)
        count = len(neighbours) - len(near)
        return count, (self._sent[hub] - self._sum_sent(near)) * (count + 1) ** 0.5 / max(count, 1)

    def _sum_sent(self, nodes: np.ndarray) -> Tensor:
        scale = self._tensor((self.degrees[nodes] + 1.0) ** -0.5).float()
        return (self._features(self._tensor(nodes.astype(np.int64))).t() @ scale[:, None])[:, 0]

    def _features(self, nodes: Tensor) -> Tensor:
        if isinstance(self.rows, Tensor):
            return self.rows.index_select(0, nodes)
        rows = self.rows.rows(nodes)
        entries = torch.stack([rows.pattern.row, rows.pattern.col])
        return torch.sparse_coo_tensor(entries, rows.values, rows.shape, is_coalesced=True, check_invariants=False)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.x.device)
