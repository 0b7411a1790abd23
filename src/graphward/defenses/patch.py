"""A universal patch: a fixed set of anchor nodes, cut off from whichever node is being classified."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import index_to_mask

from graphward.graph.edges import keep_edges, share_of
from graphward.graph.labels import hide_test_labels
from graphward.graph.randomness import ascending_with_random_ties
from graphward.support.errors import GraphwardError, check_count
from graphward.support.files import atomic_write, reading, require_known_format
from graphward.support.folders import PathLike

FORMAT = 1
# The paper's 200 anchors on Cora, and about its 10,000 on arXiv and 20,000 on Reddit.
_AUTO_SHARE = 0.08


@dataclass(frozen=True, eq=False)
class Patch:
    """A fixed set of nodes, the anchors, whose edges to a node are cut before that node is classified.

    `PatchDefense.fit` makes one, and a `Classifier` applies it for you.

    Args:
        anchors: The numbers of the anchor nodes.
        num_nodes: The number of nodes in the graph.

    Example:
        >>> from graphward.defenses import Patch
        >>> neighbours = data.edge_index[1, data.edge_index[0] == 3]
        >>> 3 in Patch(anchors=neighbours, num_nodes=200).apply(data, node=3).edge_index
        False
    """

    anchors: Tensor
    num_nodes: int

    @cached_property
    def is_anchor(self) -> Tensor:
        """The paper's patch vector p."""
        return index_to_mask(self.anchors.cpu(), self.num_nodes)

    def extended(self, num_nodes: int) -> "Patch":
        """The same anchors in a graph that has new nodes after the known ones."""
        if num_nodes < self.num_nodes:
            raise GraphwardError(
                f"This patch names nodes of a graph of {self.num_nodes:,}, and this graph has {num_nodes:,}. "
                "Keep the known nodes in their order, and add new ones after them."
            )
        return self if num_nodes == self.num_nodes else Patch(self.anchors, num_nodes)

    def apply(self, data: Data, node: int) -> Data:
        """Return `data` without the edges between `node` and the anchors. Use the result for that node alone."""
        if data.num_nodes != self.num_nodes:
            raise GraphwardError(f"This patch is for a graph of {self.num_nodes:,} nodes, not {data.num_nodes:,}.")
        if not 0 <= node < self.num_nodes:
            raise GraphwardError(f"Node {node} is outside 0 to {self.num_nodes - 1}.")
        ends = data.edge_index
        cut = ((ends == node) & self.is_anchor.to(ends.device)[ends].flip(0)).any(0)
        return keep_edges(data, ~cut | (ends[0] == ends[1]))

    def save(self, path: PathLike) -> None:
        """Write the patch to the `.npz` file `path`."""
        with atomic_write(path) as file:
            np.savez(file, graphward_patch_format=FORMAT, anchors=self.anchors.cpu().numpy(), nodes=self.num_nodes)

    @staticmethod
    def load(path: PathLike) -> "Patch":
        """Read the patch that `save` wrote to `path`."""
        path = Path(path).expanduser()
        with reading(path, "a saved patch"), path.open("rb") as file:
            stored = np.load(file)
            require_known_format(stored["graphward_patch_format"], FORMAT, path)
            return Patch(torch.from_numpy(stored["anchors"]), int(stored["nodes"]))


@dataclass(kw_only=True)
class PatchDefense(ABC):
    """The base of the defenses that choose a `Patch`. To add one, subclass this and write `node_scores`.

    Args:
        k: The number of anchors. `auto` is 8% of the nodes.
        seed: The seed that breaks ties between equal scores, and of any model that the defense trains.

    Example:
        >>> from graphward.defenses import PatchDefense
        >>> class MostWords(PatchDefense):
        ...     def node_scores(self, data, victim):
        ...         return data.x.sum(1)
        >>> MostWords(k=5).fit(data).anchors.shape
        torch.Size([5])
    """

    k: int | str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("defense.seed", self.seed)
        if self.k != "auto":
            check_count("defense.k", self.k)

    @abstractmethod
    def node_scores(self, data: Data, victim: nn.Module | None) -> Tensor:
        """Return how useful each node of `data` is to an attacker. `victim` is the trained model, if there is one."""

    def check(self, data: Data) -> None:
        if self.k != "auto" and int(self.k) > data.num_nodes:
            raise GraphwardError(f"defense.k={self.k} is more than the graph's {data.num_nodes:,} nodes.")

    def fit(self, data: Data, victim: nn.Module | None = None) -> Patch:
        """Make the `k` highest-scoring nodes of `data` the anchors. `victim` is the trained model, if there is one."""
        self.check(data)
        k = max(1, share_of(data.num_nodes, _AUTO_SHARE)) if self.k == "auto" else int(self.k)
        ranking = ascending_with_random_ties(-self.node_scores(hide_test_labels(data), victim), self.seed)
        return Patch(ranking[:k], data.num_nodes)
