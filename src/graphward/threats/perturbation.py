"""What every attack returns: an ordered list of flipped node pairs, and any changed features or new nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix, save_npz
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.edges import (
    arc_keys,
    arcs_of,
    flipped,
    pair_keys,
    pairs_from_keys,
    pairs_of,
    positions,
    toggled,
    undirected_pairs,
)
from graphward.support.errors import GraphwardError
from graphward.support.files import atomic_write, reading, require_known_format
from graphward.support.fingerprint import digest
from graphward.support.folders import PathLike
from graphward.threats.attacked_files import attacked_edges
from graphward.threats.node_changes import NodeChanges

# Version 2 adds `directed`, and 3 changed features and new nodes. A file has the lowest version that can hold it.
FORMAT = 3
_MOST_DELETED = 0.8  # beyond that share, a file holds another graph or the flips alone


@dataclass(frozen=True, eq=False)
class Perturbation:
    """What an attack changed: a list of flipped node pairs, and any changed features or new nodes.

    A flip inserts an edge if the graph lacks it, and deletes it if the graph has it. The edges of new nodes are flips
    too, and `len` gives the number of flips. Make one with `of`, `of_features`, `of_injection`, `between` or `load`.

    Attributes:
        num_nodes: The number of nodes in the clean graph.
        graph: A digest of the clean edges, by which any other graph is refused.
        directed: Whether a flip is one edge from source to target. Otherwise it stands for both directions.
        changes: The changed features and the new nodes, or None if there are none.

    Example:
        >>> import torch
        >>> from graphward.threats import Perturbation
        >>> perturbation = Perturbation.of(data, flips=torch.tensor([[0], [1]]))
        >>> perturbation.inserted(data), perturbation.apply(data).num_edges - data.num_edges
        (tensor([True]), 2)
    """

    _flips: Tensor
    num_nodes: int
    graph: str
    directed: bool = False
    changes: NodeChanges | None = None

    @staticmethod
    def of(data: Data, flips: Tensor, budget: int | None = None, *, directed: bool = False) -> "Perturbation":
        """Make a perturbation from flips. Loops, repeats and nodes outside the graph are refused.

        Args:
            data: The clean graph.
            flips: The node pairs, as a 2 x k tensor.
            budget: If it is given, more flips than this are refused.
            directed: Whether each flip is one directed edge.
        """
        checked = _checked(flips, data.num_nodes, budget, directed)
        return Perturbation(checked, data.num_nodes, digest(data.num_nodes, _edges(data, directed)), directed)

    @staticmethod
    def of_features(data: Data, nodes: Tensor, rows: Tensor) -> "Perturbation":
        """Make a perturbation of `data` in which the `nodes` get these `rows` of features."""
        changes = NodeChanges.of(data, nodes, rows)
        return replace(Perturbation.of(data, torch.empty(2, 0)), changes=changes or None)

    @staticmethod
    def of_injection(data: Data, rows: Tensor, edges: Tensor) -> "Perturbation":
        """Make a perturbation that adds nodes.

        Args:
            data: The clean graph.
            rows: The features of the new nodes, which are numbered from `data.num_nodes`.
            edges: Their edges, as a 2 x k tensor.
        """
        changes = NodeChanges.of(data, injected=rows)
        return replace(Perturbation.of(data, torch.empty(2, 0)), changes=changes or None).with_flips(edges)

    def with_flips(self, flips: Tensor, budget: int | None = None) -> "Perturbation":
        """Other flips on the same graph, without the cost of reading the graph again."""
        return replace(self, _flips=_checked(flips, self.num_nodes + self.injected, budget, self.directed))

    @staticmethod
    def between(clean: Data, attacked_edges: Tensor) -> "Perturbation":
        """Find the flips that turn `clean` into the graph whose `edge_index` is `attacked_edges`."""
        nodes = clean.num_nodes
        return Perturbation.of(
            clean, toggled(pairs_of(clean).cpu(), undirected_pairs(attacked_edges.cpu(), nodes), nodes)
        )

    @property
    def flips(self) -> Tensor:
        """The flips in the order they were made, as a 2 x k tensor. The smaller node, or the source, is on top."""
        return self._flips.clone()

    def __len__(self) -> int:
        return self._flips.shape[1]

    def __bool__(self) -> bool:
        return len(self) > 0 or self.changes is not None

    @property
    def injected(self) -> int:
        """The number of new nodes."""
        return 0 if self.changes is None else len(self.changes.injected)

    @property
    def nothing(self) -> "Perturbation":
        """The perturbation that leaves the same graph as it is."""
        return replace(self.prefix(0), changes=None)

    def prefix(self, count: int) -> "Perturbation":
        """The same perturbation with only its first `count` flips."""
        return replace(self, _flips=self._flips[:, :count])

    def by_direction(self, clean: Data) -> "Perturbation":
        """The same change to the graph, as flips of single directed edges."""
        if self.directed:
            return self
        arcs = torch.stack([self._flips, self._flips.flip(0)], dim=2).flatten(1)
        both = Perturbation.of(clean, arcs, directed=True)
        return both.with_flips(arcs[:, both.inserted(clean) == self.inserted(clean).repeat_interleave(2)])

    def inserted(self, clean: Data) -> Tensor:
        """For each flip, whether it adds an edge to `clean`."""
        nodes = self.num_nodes + self.injected
        known, wanted = (arc_keys(edges.cpu(), nodes) for edges in (self._clean_edges(clean), self._flips))
        return positions(known, wanted) < 0

    def apply(self, clean: Data) -> Data:
        """Return a changed copy of `clean`. The other edges keep their direction, weight and attributes."""
        self._clean_edges(clean)
        if self.changes is None:
            return flipped(clean, self._flips, self.directed)
        changed = self.changes.apply(clean)
        return flipped(changed, self._flips, self.directed) if len(self) else changed

    def _clean_edges(self, clean: Data) -> Tensor:
        edges = _edges(clean, self.directed)
        if digest(clean.num_nodes, edges) != self.graph:
            raise GraphwardError("This perturbation was made for another graph. Check the dataset and its settings.")
        return edges

    def arrays(self) -> dict[str, Any]:
        """What `save` writes."""
        version: dict[str, Any] = (
            {"graphward_format": 2, "directed": True} if self.directed else {"graphward_format": 1}
        )
        arrays = version | {"flips": self._flips.numpy(), "nodes": self.num_nodes, "graph": self.graph}
        return arrays if self.changes is None else arrays | {"graphward_format": 3} | self.changes.arrays()

    @staticmethod
    def from_arrays(stored: Mapping[str, Any], clean: Data, source: PathLike = "This perturbation") -> "Perturbation":
        require_known_format(stored["graphward_format"], FORMAT, source)
        nothing = Perturbation.of(clean, torch.empty(2, 0), directed=bool(stored.get("directed", False)))
        if str(stored["graph"]) != nothing.graph:
            raise GraphwardError(f"{source} was made for another graph. Check the dataset and its settings.")
        changes = NodeChanges.from_arrays(stored, clean) if int(stored["graphward_format"]) >= 3 else None
        return replace(nothing, changes=changes or None).with_flips(torch.from_numpy(stored["flips"]))

    def save(self, path: PathLike) -> None:
        """Write the perturbation to the `.npz` file `path`."""
        with atomic_write(path) as file:
            np.savez(file, **self.arrays())

    def save_adjacency(self, path: PathLike, clean: Data) -> None:
        """Apply it to `clean`, and write the whole graph to `path` as a SciPy `.npz`, which DeepRobust can read."""
        if self.changes is not None:
            raise GraphwardError("An adjacency matrix cannot hold changed features or those of new nodes. Use save.")
        row, col = arcs_of(self.apply(clean)).cpu().numpy()
        matrix = csr_matrix((np.ones(len(row), np.float32), (row, col)), shape=(self.num_nodes,) * 2)
        with atomic_write(path) as file:
            save_npz(file, matrix)

    @staticmethod
    def load(path: PathLike, clean: Data) -> "Perturbation":
        """Read a saved perturbation, or work one out from a whole attacked graph.

        Args:
            path: What `save` wrote; or an attacked graph as a SciPy `.npz`, or a `.pt` or `.npy` array; or an `.npz`
                with the `features` and `edges` (k x 2) of new nodes.
            clean: The graph before the attack.
        """
        path = Path(path).expanduser()
        with reading(path, "a saved perturbation or an attacked graph"), path.open("rb") as file:
            stored: Any = {} if path.suffix.lower() in (".pt", ".pth", ".npy") else np.load(file)
            if "graphward_format" in stored:
                return Perturbation.from_arrays(stored, clean, path)
            if set(stored) == {"features", "edges"}:
                return Perturbation.of_injection(clean, stored["features"], stored["edges"].T)
            attacked = Perturbation.between(clean, attacked_edges(path, clean.num_nodes))
        edges = pairs_of(clean).shape[1]
        if int((~attacked.inserted(clean)).sum()) > max(_MOST_DELETED * edges, 10):
            raise GraphwardError(
                f"{path} lacks nearly all of the graph's {edges:,} edges. It must hold the whole attacked graph, with "
                "the same node numbers. Check the dataset and dataset.largest_component."
            )
        return attacked


def _edges(data: Data, directed: bool) -> Tensor:
    return arcs_of(data) if directed else pairs_of(data)


def _checked(flips: Tensor, nodes: int, budget: int | None, directed: bool) -> Tensor:
    flips = torch.as_tensor(flips).detach().cpu()
    if flips.dim() != 2 or len(flips) != 2 or (flips.numel() and flips.is_floating_point()):
        raise GraphwardError(f"Flips must be 2 x k node numbers, not {flips.dtype} of shape {list(flips.shape)}.")
    if flips.numel() and not 0 <= int(flips.min()) <= int(flips.max()) < nodes:
        raise GraphwardError(f"A flip names a node outside 0 to {nodes - 1}.")
    if (flips[0] == flips[1]).any():
        raise GraphwardError("A flip joins a node to itself.")
    keys = (arc_keys if directed else pair_keys)(flips, nodes)
    if len(keys.unique()) < len(keys):
        raise GraphwardError("A pair is flipped twice.")
    if budget is not None and len(keys) > budget:
        raise GraphwardError(f"{len(keys)} flips exceed the budget of {budget}.")
    return pairs_from_keys(keys, nodes)
