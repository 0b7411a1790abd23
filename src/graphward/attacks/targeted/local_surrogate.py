"""A linear surrogate, Z = Â² Q, seen from one target while edges are flipped.

With d̃ the degrees with loops and G = (A + I) D̃^(-1/2) Q, the target's logits are
Z_u = Σ_{k in N[u]} G_k / d̃_k / sqrt(d̃_u). A flip changes only the rows of G beside its ends.
The arrays are NumPy's, since each step is too small for a GPU.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.sparse import csr_array, eye_array
from torch import Tensor


class LocalSurrogate:
    """A linear GCN of two layers whose logits for one node can be updated cheaply after each flip.

    `SurrogateAttack.search` is given one. Its methods take node numbers, and return NumPy arrays.

    Args:
        edge_index: The edges of an undirected graph, in both directions.
        evidence: The product X W of the features and the model's weights, with a row for each node and a column for
            each class.

    Example:
        >>> import torch
        >>> from graphward.attacks import LocalSurrogate
        >>> surrogate = LocalSurrogate(torch.tensor([[0, 1], [1, 0]]), evidence=torch.eye(2))
        >>> surrogate.flip(0, 1)  # deletes the only edge
        >>> surrogate.logits(0).round(2).tolist()
        [1.0, 0.0]
    """

    def __init__(self, edge_index: Tensor, evidence: Tensor) -> None:
        nodes = len(evidence)
        self.graph = csr_array((np.ones(edge_index.shape[1]), tuple(edge_index.cpu().numpy())), shape=(nodes, nodes))
        self.looped_degree = np.diff(self.graph.indptr) + 1.0
        self.evidence = evidence.double().cpu().numpy()
        looped = self.graph + eye_array(nodes)
        scale = self.looped_degree[:, None] ** -0.5
        self.gathered = looped @ (self.evidence * scale)
        self.clean_logits = scale * (looped @ (self.gathered * scale**2))
        self._edited: dict[int, np.ndarray] = {}
        self._journal: list[tuple[np.ndarray, np.ndarray]] = []

    def neighbours(self, node: int) -> np.ndarray:
        """The neighbours of `node`, after the flips so far."""
        edited = self._edited.get(node)
        return self.graph.indices[self.graph.indptr[node] : self.graph.indptr[node + 1]] if edited is None else edited

    def adjacent(self, node: int) -> np.ndarray:
        """Row `node` of A."""
        row = np.zeros(len(self.evidence))
        row[self.neighbours(node)] = 1
        return row

    def first_hop(self, target: int) -> np.ndarray:
        """1 / d̃_k for the target and its neighbours, and 0 elsewhere."""
        near = np.append(self.neighbours(target), target)
        weights = np.zeros(len(self.evidence))
        weights[near] = 1 / self.looped_degree[near]
        return weights

    def second_hop(self, target: int) -> np.ndarray:
        """(A + I) @ first_hop: the weight with which each node's scaled evidence reaches the target."""
        near = np.append(self.neighbours(target), target)
        reached = [self.neighbours(node) for node in near.tolist()]
        weights = 1 / self.looped_degree[near]
        spread = np.concatenate([weights, weights.repeat([len(nodes) for nodes in reached])])
        return np.bincount(np.concatenate([near, *reached]), spread, len(self.evidence))

    def logits(self, target: int) -> np.ndarray:
        """The logits of the node `target`, after the flips so far."""
        near = np.append(self.neighbours(target), target)
        return (1 / self.looped_degree[near]) @ self.gathered[near] / np.sqrt(self.looped_degree[target])

    def flip(self, first: int, second: int) -> None:
        """Insert the edge between the nodes `first` and `second`, or delete it if it is there."""
        sign = -1 if second in self.neighbours(first) else 1
        for node, other in ((first, second), (second, first)):
            old = self.neighbours(node)
            new = np.append(old, other) if sign > 0 else old[old != other]
            # The node's evidence leaves its old neighbourhood, and enters the new one at its new degree.
            self._spread(np.append(old, node), -self.evidence[node] / np.sqrt(len(old) + 1))
            self._spread(np.append(new, node), self.evidence[node] / np.sqrt(len(new) + 1))
            self._edited[node], self.looped_degree[node] = new, len(new) + 1

    def _spread(self, nodes: np.ndarray, change: np.ndarray) -> None:
        self._journal.append((nodes, self.gathered[nodes]))
        self.gathered[nodes] += change

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Undo the flips made inside, to the last bit, so that no target's attack depends on another's."""
        try:
            yield
        finally:
            while self._journal:
                nodes, rows = self._journal.pop()
                self.gathered[nodes] = rows
            while self._edited:
                node, _ = self._edited.popitem()
                self.looped_degree[node] = len(self.neighbours(node)) + 1
