"""Neighbour sampling (Hamilton et al., NeurIPS 2017), in plain PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.edges import ascending_order
from graphward.graph.features import node_features


class NeighbourSampler:
    """Small graphs around a few nodes, with weights that keep each node's total incoming weight in expectation."""

    def __init__(self, data: Data) -> None:
        (source, target), nodes = data.edge_index, data.num_nodes
        order, weight = ascending_order(target, nodes), data.get("edge_weight")
        self.x, self.sources = node_features(data), source.int()[order]
        self.weights = None if weight is None else weight.float()[order]
        self.counts = torch.bincount(target, minlength=nodes)
        self.starts = self.counts.cumsum(0) - self.counts
        self.degrees = torch.bincount(target, weight, nodes).float() + 1
        self.degrees[target[source == target]] -= 1  # a GCN adds a loop only where there is none
        self._place = torch.full_like(self.counts, -1)

    def around(self, seeds: Tensor, fanouts: Sequence[int | None], generator: torch.Generator | None = None) -> Data:
        """The seeds come first. At each hop, a node hears that many of its neighbours, or all for None.

        A node of the outermost ring hears no one. It gets a loop that weighs its degree, which a GCN needs to know.
        """
        place, rings, edges, weights = self._place, [seeds], [], []
        place[seeds], size = torch.arange(len(seeds), device=seeds.device), len(seeds)
        for fanout in fanouts:
            hearer, heard, weight = self._draw(rings[-1], fanout, generator)
            rings.append(heard[place[heard] < 0].unique())
            place[rings[-1]] = torch.arange(size, size := size + len(rings[-1]), device=seeds.device)
            edges.append(torch.stack([place[heard], place[hearer]]))
            weights.append(weight)
        edges.append(place[rings[-1]].expand(2, -1))
        place[nodes := torch.cat(rings)] = -1
        edge_weight = torch.cat([*weights, self.degrees[rings[-1]]])
        return Data(x=self.x.index_select(0, nodes), edge_index=torch.cat(edges, dim=1), edge_weight=edge_weight)

    def _draw(
        self, nodes: Tensor, fanout: int | None, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Evenly spaced neighbours from a random start: none is drawn twice, and all have the same chance."""
        counts = self.counts[nodes]
        taken = counts if fanout is None else counts.clamp(max=fanout)
        owner = torch.repeat_interleave(taken)
        offset = torch.arange(len(owner), device=nodes.device) - (taken.cumsum(0) - taken)[owner]
        stride = (counts / taken)[owner]
        if fanout is not None:
            start = (torch.rand(len(nodes), generator=generator, dtype=torch.double).to(nodes.device) * counts).long()
            offset = (offset * counts[owner] + start[owner]) // taken[owner]
        entries = self.starts[nodes][owner] + offset
        return (
            nodes[owner],
            self.sources[entries].long(),
            stride if self.weights is None else stride * self.weights[entries],
        )
