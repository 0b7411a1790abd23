"""The part of a graph on which one node's prediction depends."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.features import compact, node_features


class Subgraphs:
    """Of one undirected, unweighted graph, under any few flips. With `sparse`, sparse features are given as such."""

    def __init__(self, data: Data, sparse: bool = False) -> None:
        self.x, self.size = node_features(data), data.num_nodes
        self.rows = compact(self.x) if sparse else self.x
        edges = tuple(data.edge_index.cpu().numpy())
        self.graph = csr_array((np.ones(len(edges[0]), bool), edges), shape=(self.size, self.size))

    def neighbours(self, node: int, flips: np.ndarray) -> np.ndarray:
        flipped = np.concatenate([flips[1][flips[0] == node], flips[0][flips[1] == node]])
        return np.setxor1d(self.graph.indices[self.graph.indptr[node] : self.graph.indptr[node + 1]], flipped)

    def around(self, node: int, flips: np.ndarray, hops: int) -> tuple[Data, int]:
        """A graph with every edge, after `flips`, that touches a node within `hops`; and the place of `node` in it."""
        arcs = np.concatenate([flips, flips[::-1]], axis=1)
        inside = np.zeros(self.size, bool)
        inside[node] = True
        for _ in range(hops):
            reached = arcs[1][inside[arcs[0]]]
            inside[self.graph[np.flatnonzero(inside)].indices] = True
            inside[reached] = True

        near = np.flatnonzero(inside)
        rows = self.graph[near]
        source, target = near.repeat(np.diff(rows.indptr)), rows.indices.astype(np.int64)
        source, target = np.divmod(
            np.setxor1d(
                source * self.size + target, (arcs[0] * self.size + arcs[1])[inside[arcs[0]]], assume_unique=True
            ),
            self.size,
        )
        outward = ~inside[target]
        edges = np.stack([np.concatenate([source, target[outward]]), np.concatenate([target, source[outward]])])
        inside[target] = True
        place = np.cumsum(inside) - 1
        nodes = self._tensor(np.flatnonzero(inside))
        return Data(x=self._features(nodes), edge_index=self._tensor(place[edges])), int(place[node])

    def _features(self, nodes: Tensor) -> Tensor:
        if isinstance(self.rows, Tensor):
            return self.rows.index_select(0, nodes)
        rows = self.rows.rows(nodes)
        entries = torch.stack([rows.pattern.row, rows.pattern.col])
        return torch.sparse_coo_tensor(entries, rows.values, rows.shape, is_coalesced=True, check_invariants=False)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.x.device)
