"""A budget on features or new nodes, made definite on one graph, and the check that a perturbation keeps to it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.edges import degrees
from graphward.graph.labels import node_set
from graphward.support.errors import GraphwardError
from graphward.threats.feature_space import FeatureSpace, columns_named, dense_features
from graphward.threats.perturbation import Perturbation
from graphward.threats.threat import Threat

_ROUNDING = 1e-6


@dataclass(frozen=True)
class NodeRules:
    data: Data
    threat: Threat

    @cached_property
    def space(self) -> FeatureSpace:
        return FeatureSpace.of(self.data, self.threat.constraint.bounds)

    @cached_property
    def columns(self) -> Tensor:
        """A mask of the features that the budget lets an attacker change."""
        budget, space = self.threat.constraint, self.space
        movable = (space.binary & (budget.bits is not None)) | (space.real & (budget.radius is not None))
        if not (columns := (named := columns_named(self.data, budget.columns)) & movable).any():
            other = "radius" if (named & space.real).any() else "bits" if (named & space.binary).any() else None
            kind = "real" if other == "radius" else "binary"
            raise GraphwardError(
                f"The features that may change are {kind}. Set attack.{other}."
                if other
                else "The features that may change are the same for all nodes. Check attack.columns."
            )
        return columns

    def controlled(self, targets: list[int] | None) -> Tensor:
        """The nodes whose features may change."""
        data, given, source = self.data, self.threat.constraint.controlled, self.threat.goal.source_class
        if not isinstance(listed := given or targets, str | None):
            if max(listed) >= data.num_nodes:
                raise GraphwardError(f"attack.controlled names node {max(listed)}, which this graph lacks.")
            return data.edge_index.new_tensor(listed).unique()
        mask = node_set(data, listed or "test", "attack.controlled")
        if given is None and source is not None:
            mask = mask & (data.y == source)
        return mask.nonzero().flatten()

    def check(self, targets: list[int] | None) -> None:
        """Refuse a budget that cannot be spent on this graph."""
        dense_features(self.data)
        if self.threat.constraint.kind == "features" and self.columns.any() and len(self.controlled(targets)) == 0:
            raise GraphwardError("attack.controlled holds no node.")

    def validate(self, perturbation: Perturbation, targets: list[int] | None) -> None:
        if self.threat.constraint.kind == "features":
            self._validate_edits(perturbation, targets)
        elif self.threat.constraint.kind == "injection":
            self._validate_injection(perturbation)

    def _validate_edits(self, perturbation: Perturbation, targets: list[int] | None) -> None:
        budget, space, changes = self.threat.constraint, self.space, perturbation.changes
        if len(perturbation) or perturbation.injected:
            raise GraphwardError("A budget on features allows neither flips nor new nodes.")
        if changes is None:
            return
        if (stray := ~torch.isin(changes.edited, self.controlled(targets).cpu())).any():
            raise GraphwardError(f"Node {int(changes.edited[stray][0])} is not among attack.controlled.")
        x = dense_features(self.data)
        before, after, changed = x[changes.edited], changes.rows(x), changes.changed.to(x.device)
        if (changed.any(0) & ~self.columns).any() or (changed & space.missing(before)).any():
            raise GraphwardError("A feature has changed that is missing, or that the budget does not cover.")
        space.validate(after)
        if (most := int((changed & space.binary).sum(1).max())) > (budget.bits or 0):
            raise GraphwardError(f"{most} flipped features at one node exceed attack.bits={budget.bits}.")
        before, after = before[:, space.real], after[:, space.real]
        if ((after - before).abs() > (budget.radius or 0) * (1 + _ROUNDING) + _ROUNDING * before.abs()).any():
            raise GraphwardError(f"A feature has moved further than attack.radius={budget.radius}.")

    def _validate_injection(self, perturbation: Perturbation) -> None:
        budget, space, old = self.threat.constraint, self.space, perturbation.num_nodes
        changes, flips = perturbation.changes, perturbation.flips
        if (flips.amax(0) < old).any() or (changes is not None and len(changes.edited)):
            raise GraphwardError("An injection may change neither the graph's own edges nor its own nodes' features.")
        if changes is None:
            return
        if perturbation.injected > (budget.injected or 0):
            raise GraphwardError(f"{perturbation.injected} new nodes exceed attack.injected={budget.injected}.")
        if (most := int(degrees(flips, old + perturbation.injected)[old:].max())) > budget.edges_each:
            raise GraphwardError(f"{most} edges at a new node exceed attack.edges_each={budget.edges_each}.")
        space.validate(rows := changes.injected.to(space.low.device))
        if (rows[:, space.flags].sum(1) > space.most_flags).any():
            raise GraphwardError(f"A new node has more binary features than the {space.most_flags} of any real one.")
