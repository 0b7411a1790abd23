"""A differentiable view of a classifier, for gradient attacks."""

import copy

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.classifiers.classifier import Classifier
from graphward.defenses.base import NoDefense
from graphward.defenses.stand_ins import stand_in
from graphward.graph.edges import (
    edge_attributes,
    is_scalar,
    locate,
    pairs_of,
    undirected_pairs,
    unordered_edges,
    with_edge_index,
)
from graphward.graph.randomness import seeded
from graphward.support.errors import NoGradientError
from graphward.training.calling import forward, signature_of
from graphward.training.inference import frozen_copy


class Relaxed(nn.Module):
    """The mean logits of all repeats behind the purifier's stand-in, as a function of edge weights in [0, 1].

    A patch is the same as forbidding the flips that end at its anchors, which is left to the attack.
    """

    def __init__(self, classifier: Classifier, clean: Data) -> None:
        super().__init__()
        self.graph = classifier.inputs(clean)
        self.models = nn.ModuleList(map(frozen_copy, classifier.models))
        self._require_whole_gradient()
        self.purify = stand_in(classifier.purifier, self.graph)
        # Whether this is one model, on just the edges and weights that it is given.
        self.is_bare = (
            len(self.models) == 1 and isinstance(classifier.purifier, NoDefense) and not edge_attributes(self.graph)
        )

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        weight = torch.ones_like(edge_index[0]).float() if edge_weight is None else edge_weight
        return self._logits(*self.purify(edge_index, weight))

    def _logits(self, edge_index: Tensor, weight: Tensor) -> Tensor:
        graph = with_edge_index(self.graph, edge_index) if edge_attributes(self.graph) else copy.copy(self.graph)
        graph.edge_index = edge_index
        graph.edge_weight = weight * graph.edge_weight if "edge_weight" in graph else weight
        if signature_of(self.models[0]).weight == "edge_attr" and "edge_attr" in graph and is_scalar(graph.edge_attr):
            graph.edge_attr = graph.edge_attr * weight.view_as(graph.edge_attr)
        return torch.stack([forward(model, graph) for model in self.models]).mean(0)

    def _require_whole_gradient(self) -> None:
        """An edge of weight 0 must be an absent edge. It is not where a layer ignores the weights."""
        name, signature = type(self.models[0]).__name__, signature_of(self.models[0])
        if signature.edges and signature.weight is None:
            raise NoGradientError(f"The forward of {name} takes no edge weights, so it has no gradient in them.")
        pairs, nodes = pairs_of(self.graph), self.graph.num_nodes
        # A ring through all nodes, less the edges that the graph has.
        ring = torch.arange(nodes, device=pairs.device)
        ring = undirected_pairs(torch.stack([ring, ring.roll(1 + nodes // 3)]), nodes)
        both = torch.cat([pairs, ring[:, locate(pairs, ring, nodes) < 0]], dim=1)
        weight = (torch.arange(both.shape[1], device=pairs.device) < pairs.shape[1]).float()
        try:
            with seeded(0), torch.no_grad():
                real = self._logits(unordered_edges(pairs), weight[: pairs.shape[1]].repeat(2))
            with seeded(0), torch.enable_grad():
                padded = self._logits(unordered_edges(both), weight.requires_grad_().repeat(2))
                if padded.requires_grad:
                    torch.autograd.grad(padded.sum(), weight, allow_unused=True)
        except (RuntimeError, TypeError, AssertionError) as error:
            raise NoGradientError(f"{name} fails on edge weights that need a gradient: {error}") from error
        if (real - padded.detach()).abs().mean() > 1e-3 * real.std():
            raise NoGradientError(
                f"{name} does not take an edge of weight 0 for an absent one, as when a layer ignores edge weights. "
                "Its gradient in them is missing or partial."
            )
