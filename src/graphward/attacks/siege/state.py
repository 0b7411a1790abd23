"""The attacked graph so far, and the classifier's answers on it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from graphward.attacks.losses import margins
from graphward.classifiers.oracle import Oracle
from graphward.graph.adjacency import adjacency
from graphward.graph.edges import degrees, flipped, undirected_pairs, unordered_edges
from graphward.graph.sparse import SparseMatrix
from graphward.threats import Goal


@dataclass(frozen=True)
class Victim:
    """The classifier as the search sees it. The search runs on the CPU, and only the queries on the graph's device."""

    oracle: Oracle
    labels: Tensor  # of every node, as the attacker believes them
    goal: Goal
    directed: bool
    limits: Tensor | None

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def sides(self) -> Tensor:
        """For each node, the column of `scores` that the attacker wants beaten."""
        return self.labels if self.goal.target_class is None else torch.zeros_like(self.labels)

    def scores(self, flips: Tensor, nodes: Tensor | None = None) -> Tensor:
        """Repeats x nodes x classes, centred. A goal that names a target class leaves two: the others, and that."""
        logits = self.oracle.logits(nodes, flips, self.directed).float().cpu()
        return self.contest(logits)

    def contest(self, logits: Tensor) -> Tensor:
        logits = self.goal.contest(logits.nan_to_num(posinf=1e6, neginf=-1e6), self.labels)[0]
        return logits - logits.mean(-1, keepdim=True)

    def margins(self, flips: Tensor, nodes: Tensor) -> Tensor:
        """Repeats x nodes; below 0 where the attacker has won."""
        return margins(self.scores(flips, nodes), self.sides[nodes])


@dataclass(frozen=True)
class State:
    victim: Victim
    flips: Tensor

    @cached_property
    def scores(self) -> Tensor:
        return self.victim.scores(self.flips)

    @cached_property
    def margins(self) -> Tensor:
        return margins(self.scores, self.victim.sides)

    @cached_property
    def edge_index(self) -> Tensor:
        graph = self.victim.oracle.graph
        return flipped(graph, self.flips, self.victim.directed).edge_index.cpu()

    @cached_property
    def graph(self) -> SparseMatrix:
        """Undirected."""
        nodes = self.victim.num_nodes
        return adjacency(unordered_edges(undirected_pairs(self.edge_index, nodes)), None, nodes)

    @cached_property
    def size(self) -> Tensor:
        """Each node's degree, with a loop."""
        return self.graph.row_sums() + 1

    @cached_property
    def made(self) -> SparseMatrix:
        """The flips so far, which are never undone."""
        return adjacency(unordered_edges(self.flips), None, self.victim.num_nodes)

    @cached_property
    def room(self) -> Tensor:
        """The flips left at each node."""
        nodes, limits = self.victim.num_nodes, self.victim.limits
        return torch.full((nodes,), nodes) if limits is None else limits - degrees(self.flips, nodes)
