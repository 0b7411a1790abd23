"""What every attack returns: an ordered list of flipped node pairs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_matrix, load_npz, save_npz
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.edges import (
    both_directions,
    locate,
    pair_keys,
    pairs_from_keys,
    pairs_of,
    toggled,
    undirected_pairs,
    with_pairs,
)
from graphward.support.errors import GraphwardError
from graphward.support.files import atomic_write, reading
from graphward.support.fingerprint import digest
from graphward.support.folders import PathLike

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Perturbation:
    """Make one with `of`. Each pair is inserted if the graph lacks it, and deleted if the graph has it."""

    _flips: Tensor
    num_nodes: int
    graph: str  # a digest of the clean edges: flips mean nothing on another graph

    @staticmethod
    def of(data: Data, flips: Tensor, budget: int | None = None) -> "Perturbation":
        """Check a 2 x k tensor of flips for range, loops, repeats and budget."""
        return Perturbation(_checked(flips, data.num_nodes, budget), data.num_nodes, _graph_digest(data))

    def with_flips(self, flips: Tensor, budget: int | None = None) -> "Perturbation":
        """Other flips on the same graph, without the cost of reading the graph again."""
        return Perturbation(_checked(flips, self.num_nodes, budget), self.num_nodes, self.graph)

    @staticmethod
    def between(clean: Data, attacked_edges: Tensor) -> "Perturbation":
        """The flips that turn `clean` into the graph with this `edge_index`."""
        nodes = clean.num_nodes
        return Perturbation.of(
            clean, toggled(pairs_of(clean).cpu(), undirected_pairs(attacked_edges.cpu(), nodes), nodes)
        )

    @property
    def flips(self) -> Tensor:
        """2 x k, in the order they were made, smaller node on top."""
        return self._flips.clone()

    def __len__(self) -> int:
        return self._flips.shape[1]

    def prefix(self, count: int) -> "Perturbation":
        return Perturbation(self._flips[:, :count], self.num_nodes, self.graph)

    def inserted(self, clean: Data) -> Tensor:
        """For each flip, whether it adds an edge."""
        return locate(self._clean_pairs(clean).cpu(), self._flips, self.num_nodes) < 0

    def apply(self, clean: Data) -> Data:
        """A shallow copy of `clean` with the attacked edges, in both directions and without loops."""
        pairs = self._clean_pairs(clean)
        return with_pairs(clean, toggled(pairs, self._flips.to(pairs.device), self.num_nodes))

    def _clean_pairs(self, clean: Data) -> Tensor:
        pairs = pairs_of(clean)
        if digest(clean.num_nodes, pairs) != self.graph:
            raise GraphwardError("This perturbation was made for another graph. Check the dataset and its settings.")
        return pairs

    def save(self, path: PathLike) -> None:
        with atomic_write(path) as file:
            np.savez(file, graphward_format=FORMAT, flips=self._flips.numpy(), nodes=self.num_nodes, graph=self.graph)

    def save_adjacency(self, path: PathLike, clean: Data) -> None:
        """Write the whole attacked graph as a SciPy `.npz`, the form in which DeepRobust exchanges attacks."""
        row, col = both_directions(pairs_of(self.apply(clean)), self.num_nodes).cpu().numpy()
        matrix = csr_matrix((np.ones(len(row), np.float32), (row, col)), shape=(self.num_nodes,) * 2)
        with atomic_write(path) as file:
            save_npz(file, matrix)

    @staticmethod
    def load(path: PathLike, clean: Data) -> "Perturbation":
        """Read what `save` wrote, or a SciPy `.npz` of an attacked adjacency."""
        with reading(path, "a saved perturbation or a SciPy .npz adjacency"), Path(path).open("rb") as file:
            stored = np.load(file)
            if "graphward_format" in stored:
                if int(stored["graphward_format"]) > FORMAT:
                    raise GraphwardError(f"{path} was written by a later Graphward. Upgrade to read it.")
                if str(stored["graph"]) != _graph_digest(clean):
                    raise GraphwardError(f"{path} was made for another graph. Check the dataset and its settings.")
                return Perturbation.of(clean, torch.from_numpy(stored["flips"]))
            matrix = load_npz(path)
            if matrix.shape != (clean.num_nodes,) * 2:
                raise GraphwardError(
                    f"{path} is {matrix.shape[0]:,} x {matrix.shape[1]:,} and the graph has {clean.num_nodes:,} nodes. "
                    "Check the dataset and dataset.largest_component."
                )
            return Perturbation.between(clean, torch.from_numpy(np.stack(matrix.nonzero())))


def _graph_digest(data: Data) -> str:
    return digest(data.num_nodes, pairs_of(data))


def _checked(flips: Tensor, nodes: int, budget: int | None) -> Tensor:
    flips = torch.as_tensor(flips).detach().cpu()
    if flips.dim() != 2 or len(flips) != 2 or (flips.numel() and flips.is_floating_point()):
        raise GraphwardError(f"Flips must be 2 x k node numbers, not {flips.dtype} of shape {list(flips.shape)}.")
    if flips.numel() and not 0 <= int(flips.min()) <= int(flips.max()) < nodes:
        raise GraphwardError(f"A flip names a node outside 0 to {nodes - 1}.")
    if (flips[0] == flips[1]).any():
        raise GraphwardError("A flip joins a node to itself.")
    keys = pair_keys(flips, nodes)
    if len(keys.unique()) < len(keys):
        raise GraphwardError("A pair is flipped twice.")
    if budget is not None and len(keys) > budget:
        raise GraphwardError(f"{len(keys)} flips exceed the budget of {budget}.")
    return pairs_from_keys(keys, nodes)
