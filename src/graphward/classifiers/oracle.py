"""A fitted classifier's answers on one graph, under any flips. Predictions and gradient-free attacks both ask here."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.defenses.base import NoDefense, Purified
from graphward.graph.edges import flipped, is_simple, toggled
from graphward.graph.features import node_features
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.graph.subgraphs import Subgraphs
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError
from graphward.support.progress import progress
from graphward.training.batches import all_logits
from graphward.training.calling import forward, signature_of
from graphward.training.inference import require_weights_read

if TYPE_CHECKING:
    from graphward.classifiers.classifier import Classifier

NO_FLIPS = torch.empty(2, 0, dtype=torch.long)


def weights_for(model: nn.Module, graph: Data) -> dict[str, Tensor]:
    """The graph's edge weights as a keyword of `certify`, if the model's `forward` gets them."""
    signature, weight = signature_of(model), graph.get("edge_weight")
    return {"edge_weight": weight} if weight is not None and (signature.weight or signature.whole_graph) else {}


class Oracle:
    """Answers what a fitted classifier would predict on one graph after any flips. Attacks use it to ask often.

    For each node it applies the patch, then the purifier, and then the models.

    Args:
        classifier: A fitted classifier.
        graph: The graph without the flips.
        purified: What the purifier makes of `graph`, if that is known already.
        cache: Where the purifier's scores are kept for other runs. By default they are not kept.
        seed: The seed for a model that draws random numbers even in evaluation mode, so that its answers repeat.

    Example:
        >>> import torch
        >>> from graphward.classifiers import Oracle
        >>> Oracle(classifier, data).logits(nodes=torch.tensor([3]), flips=torch.tensor([[3], [7]])).shape
        torch.Size([1, 1, 3])
    """

    def __init__(
        self,
        classifier: "Classifier",
        graph: Data,
        *,
        purified: Purified | None = None,
        cache: Cache = NO_CACHE,
        seed: int = 0,
    ) -> None:
        if classifier.purifier is None:
            raise GraphwardError("This classifier is not fitted. Call fit(data) first.")
        self.classifier, self.purifier, self.cache, self.seed = classifier, classifier.purifier, cache, seed
        self.graph = classifier.inputs(graph)
        self.models = [model.to(graph.edge_index.device) for model in classifier.models]
        self.patch = classifier.patch and classifier.patch.extended(self.graph.num_nodes)
        self._purified = purified

    @property
    def purified(self) -> Purified:
        if self._purified is None:
            self._purified = self.purifier.purify(self.graph, cache=self.cache)
        return self._purified

    @cached_property
    def hops(self) -> int | None:
        """The radius of the subgraph that gives one node's logits, far cheaper than a full pass. None if none does."""
        hops = getattr(self.models[0], "hops", None)
        if type(hops) is not int or not isinstance(self.purifier, NoDefense) or not is_simple(self.graph):
            return None
        # A model may mean something else by that name, so a node with edges is tried both ways.
        model, node = self.models[0], int(self.graph.edge_index[0, :1].sum())
        near, place = self._subgraphs.around(node, NO_FLIPS.numpy(), hops)
        with seeded(self.seed), torch.no_grad():
            agree = torch.allclose(forward(model, near)[place], forward(model, self.graph)[node], atol=1e-3, rtol=1e-3)
        return hops if agree else None

    def logits(self, nodes: Tensor | None = None, flips: Tensor = NO_FLIPS, directed: bool = False) -> Tensor:
        """Return the logits after the flips, in the shape repeats x nodes x classes.

        Args:
            nodes: The nodes to classify. None means all.
            flips: The node pairs to flip, as a 2 x k tensor.
            directed: Whether each flip is one directed edge, and not a pair.
        """
        everyone = torch.arange(self.graph.num_nodes, device=self.graph.edge_index.device)
        wanted = everyone if nodes is None else everyone[nodes].view(-1)
        with fixed_inputs(), seeded(self.seed), torch.no_grad():
            if len(wanted) == 1 and self.hops is not None and not directed:
                return self._locally(int(wanted), flips, self.hops)
            graph = flipped(self.graph, flips, directed) if flips.numel() else self.graph
            patched = self._adjacent_to_anchors(graph)[wanted]
            if len(wanted) > 1 or not patched.any():
                logits = self._forward(graph, self.purified if graph is self.graph else None)
                logits = logits if nodes is None else logits[:, wanted]
            places = patched.nonzero().flatten().tolist()
            for place in progress(places, "Patching", unit="node") if len(places) > 1 else places:
                own = self._patched(int(wanted[place]), graph, flips, directed)
                if len(wanted) == 1:
                    return own
                logits[:, place] = own[:, 0]
            return logits

    def certificates(self) -> Tensor:
        """Repeats x nodes: a lower bound on the flips that change each model's prediction."""
        if (reason := self.classifier.why_no_certificate(self.graph)) is not None:
            raise GraphwardError(reason)
        models: list[Any] = self.models
        x, weights = node_features(self.graph), weights_for(models[0], self.graph)
        with fixed_inputs(), seeded(self.seed), torch.no_grad():
            return torch.stack([model.certify(x, self.graph.edge_index, **weights).float() for model in models])

    def _adjacent_to_anchors(self, graph: Data) -> Tensor:
        ends = graph.edge_index
        adjacent = torch.zeros(graph.num_nodes, dtype=torch.bool, device=ends.device)
        if self.patch is not None:
            adjacent[ends[self.patch.is_anchor.to(ends.device)[ends].flip(0)]] = True
        return adjacent

    def _patched(self, node: int, graph: Data, flips: Tensor, directed: bool) -> Tensor:
        assert self.patch is not None
        if self.hops is not None and not directed:
            return self._locally(node, flips, self.hops)
        return self._forward(self.patch.apply(graph, node))[:, node : node + 1]

    def _forward(self, graph: Data, purified: Purified | None = None) -> Tensor:
        seen = (purified or self.purifier.purify(graph)).data
        if self.classifier.sets_weights(graph, seen):
            require_weights_read(self.models[0], seen)
        x = seen.get("x")
        version = None if x is None or x.is_inference() else x._version
        logits = torch.stack([all_logits(model, seen) for model in self.models])
        if version is not None and x._version != version:
            raise GraphwardError("The model has changed the graph's features in place. Let it work on a copy of them.")
        return logits

    @cached_property
    def _subgraphs(self) -> Subgraphs:
        model = self.models[0]
        # Not inherited: a subclass may do more to the features than its parent does.
        condense = vars(type(model)).get("aggregates_linearly", False)
        return Subgraphs(self.graph, getattr(model, "takes_sparse_features", False), condense)

    def _locally(self, node: int, flips: Tensor, hops: int) -> Tensor:
        flips = flips.cpu()
        if self.patch is not None:
            neighbours = torch.from_numpy(self._subgraphs.neighbours(node, flips.numpy())).long()
            anchors = neighbours[self.patch.is_anchor[neighbours]]
            flips = toggled(flips, torch.stack([torch.full_like(anchors, node), anchors]), self.graph.num_nodes)
        graph, place = self._subgraphs.around(node, flips.numpy(), hops)
        return torch.stack([forward(model, graph)[place : place + 1] for model in self.models])
