"""GDC (Gasteiger et al., NeurIPS 2019): each node aggregates from its k strongest personalised PageRank scores."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from graphward.defenses.base import Defense
from graphward.defenses.selection import Candidate
from graphward.defenses.stand_ins import StandIn, stand_in
from graphward.graph.adjacency import adjacency, gcn_adjacency
from graphward.graph.factored import with_weighted_edges
from graphward.graph.pagerank import differentiable_top_rows, exact_top_rows, pushed_top_rows
from graphward.graph.undirected import undirected_edges
from graphward.support.cache import Arrays, Cache
from graphward.support.errors import NoGradientError, check_choice, check_count, check_number
from graphward.support.fingerprint import code_digest
from graphward.support.memory import require_memory

AUTO_ALPHAS = (0.15, 0.3, 0.5)
AUTO_KS = (32, 64)
# In units of n · (n + 2m), the work of the exact series: about a minute.
_EXACT_IS_AFFORDABLE = 1e10
_PUSH_TOLERANCE = 1e-4
_MOST_INVERTED = 20_000


@dataclass(kw_only=True)
class GDC(Defense):
    """Links each node to the k nodes that have its highest personalised PageRank scores, with those as weights.

    The result is directed and has loops, and the weights into each node sum to 1. Paper: Gasteiger et al., NeurIPS
    2019.

    Args:
        alpha: The restart probability of PageRank. `auto` tries 0.15, 0.3 and 0.5.
        k: The number of scores that each node keeps. `auto` tries 32 and 64.
        solver: `exact` sums the PageRank series, and `push` approximates it in linear time. `auto` is `exact` unless
            the graph is too large for it.

    Example:
        >>> from graphward.defenses import GDC
        >>> round(float(GDC(alpha=0.15, k=8)(data).edge_weight.sum()))  # 1 for each node
        200
    """

    sets_weights: ClassVar[bool] = True

    alpha: float | str = "auto"
    k: int | str = "auto"
    solver: str = "auto"

    def __post_init__(self) -> None:
        if self.alpha != "auto":
            check_number("defense.alpha", self.alpha, 0, 1, ends="()")
        if self.k != "auto":
            check_count("defense.k", self.k, 1)
        check_choice("defense.solver", self.solver, ("auto", "exact", "push"))

    def auto_settings(self) -> list[str]:
        return [name for name in ("alpha", "k") if getattr(self, name) == "auto"]

    def check(self, data: Data, inserted: int = 0) -> None:
        super().check(data, inserted)
        k = min(max(AUTO_KS) if self.k == "auto" else int(self.k), data.num_nodes)
        require_memory(100 * data.num_nodes * k, f"A graph with {k:,} entries for each node", "Lower defense.k.")

    def candidates(self, data: Data, cache: Cache) -> list[Candidate]:
        alphas = AUTO_ALPHAS if self.alpha == "auto" else (float(self.alpha),)
        ks = AUTO_KS if self.k == "auto" else (int(self.k),)
        nodes, edges = data.num_nodes, undirected_edges(data)
        affordable = nodes * (nodes + len(edges[1])) <= _EXACT_IS_AFFORDABLE
        solver = self.solver if self.solver != "auto" else "exact" if affordable else "push"

        def compute() -> Arrays:
            looped = adjacency(*edges, nodes, True)
            if solver == "exact":
                rows = exact_top_rows(looped, alphas, max(ks))
            else:
                rows = [pushed_top_rows(looped, alpha, max(ks), _PUSH_TOLERANCE) for alpha in alphas]
            values, columns = (torch.stack(part).cpu() for part in zip(*rows, strict=True))
            return {"values": values.numpy(), "columns": columns.int().numpy()}

        found = cache.fetch("gdc", (edges, nodes, alphas, max(ks), solver, code_digest(GDC)), compute)
        values, columns = (torch.from_numpy(found[name]).to(data.edge_index.device) for name in ("values", "columns"))
        return [
            Candidate(
                partial(_diffused, data, values[index, :, :k], columns[index, :, :k]),
                {"alpha": alpha, "k": k, "solver": solver},
            )
            for index, alpha in enumerate(alphas)
            for k in ks
        ]


@stand_in.register
def _(defense: GDC, clean: Data) -> StandIn:
    """The exact inverse, whose strongest entries carry the gradient."""
    nodes, alpha = clean.num_nodes, float(defense.alpha)
    if nodes > _MOST_INVERTED:
        raise NoGradientError(f"Adapting to GDC inverts a table of all pairs, for up to {_MOST_INVERTED:,} nodes.")

    def diffused(edge_index: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        values, columns = differentiable_top_rows(gcn_adjacency(edge_index, weight, nodes), alpha, int(defense.k))
        rows = torch.arange(nodes, device=columns.device).repeat_interleave(columns.shape[1])
        return torch.stack([columns.flatten(), rows]), normalize(values.clamp(min=0), p=1).flatten()

    return diffused


def _diffused(data: Data, values: Tensor, columns: Tensor) -> Data:
    reached = values > 0  # a small component has fewer than k nodes
    edge_index = torch.stack([columns[reached].long(), reached.nonzero()[:, 0]])
    return with_weighted_edges(data, edge_index, (values / (values * reached).sum(1, keepdim=True))[reached])
