"""A classifier as a differentiable function of some nodes' features."""

import copy

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.classifiers.classifier import Classifier
from graphward.defenses.base import NoDefense
from graphward.graph.edges import keep_edges, locate, pairs_of, undirected_pairs, unordered_edges, with_edge_index
from graphward.graph.features import compact
from graphward.graph.randomness import seeded
from graphward.support.errors import NoGradientError
from graphward.threats import Perturbation
from graphward.threats.feature_space import dense_features
from graphward.training.calling import forward
from graphward.training.inference import frozen_copy


class _SplitModel:
    """A model as a map of each node's features, and the rest. Only changed rows then need that map again.

    Where the first layer begins with a product, that is the map, and it is most of the model's work.
    """

    def __init__(self, model: nn.Module) -> None:
        self.rest, self.weight = frozen_copy(model), None
        first = getattr(self.rest, "first", None)
        # Not inherited: a subclass may do more to the features than its parent does.
        if vars(type(model)).get("aggregates_linearly") and first is not None:
            self.weight, first.linear = first.linear.weight, nn.Identity()

    def mapped(self, rows: Tensor) -> Tensor:
        return rows if self.weight is None else rows @ self.weight


class AttackedModel:
    """The classifier under attack, with the products on the clean graph that all searches against it share."""

    def __init__(self, classifier: Classifier, graph: Data) -> None:
        assert classifier.purifier is not None
        self.classifier, self.graph, self.purifier = classifier, graph, classifier.purifier
        self.x = dense_features(graph)
        self.models = [_SplitModel(model.to(self.x.device)) for model in classifier.models]
        self.mapped = [self.x if model.weight is None else compact(self.x) @ model.weight for model in self.models]
        self.purifies = not isinstance(self.purifier, NoDefense)


class RelaxedFeatures:
    """The mean logits of all repeats, with the features of `nodes` open to change. Nodes beyond the graph are new.

    The gradient holds the purified graph fixed, and `query` runs the real purifier again. A patch is left out.
    """

    def __init__(self, attacked: AttackedModel, nodes: Tensor) -> None:
        self.attacked, self.nodes = attacked, nodes
        self.added = int((nodes >= len(attacked.x)).sum())
        self.mapped = [nn.functional.pad(each, (0, 0, 0, self.added)) for each in attacked.mapped]
        self.rows = nn.functional.pad(attacked.x[nodes[nodes < len(attacked.x)]], (0, 0, 0, self.added))
        self.links = nodes.new_empty(2, 0)
        self.takes_links = True  # false behind a purifier that sets weights, which says itself what a link weighs
        self._purify()

    def set(self, places: Tensor | slice, rows: Tensor) -> None:
        self.rows[places] = rows
        for model, mapped in zip(self.attacked.models, self.mapped, strict=True):
            mapped[self.nodes[places]] = model.mapped(rows)

    def link(self, links: Tensor) -> None:
        """Make these the new nodes' edges. The gradient sees all of them, whichever the purifier would cut."""
        self.links, self._linked = links, self.with_links(links)

    def with_links(self, links: Tensor) -> Data:
        """The purified graph with these edges of the new nodes."""
        if not (self.takes_links and links.numel()):
            return self._others
        column = torch.arange(self._others.num_edges, device=links.device)
        column = nn.functional.pad(column, (0, 2 * links.shape[1]), value=-1)
        return with_edge_index(self._others, torch.cat([self._others.edge_index, unordered_edges(links)], 1), column)

    def perturbation(self) -> Perturbation:
        if self.added:
            return Perturbation.of_injection(self.attacked.graph, self.rows, self.links)
        return Perturbation.of_features(self.attacked.graph, self.nodes, self.rows)

    def query(self) -> tuple[Tensor, Tensor]:
        """The real classifier's logits on the graph as it is now, and a mask of the links that its purifier keeps."""
        seen, kept = self._purify() if self.attacked.purifies else (None, torch.ones_like(self.links[0]).bool())
        with torch.no_grad():
            return self.logits(slice(0), self.rows[:0], seen), kept

    def _purify(self) -> tuple[Data, Tensor]:
        attacked = self.attacked
        given = self.perturbation().apply(attacked.graph) if self.added or attacked.purifies else attacked.graph
        given = attacked.classifier.inputs(given)
        with torch.no_grad():
            seen = attacked.purifier(given) if attacked.purifies else given
        if seen.x is not given.x and not torch.equal(seen.x.to_dense(), given.x.to_dense()):
            raise NoGradientError("The defense changes the features, and has no gradient in them.")
        self.takes_links = not attacked.classifier.sets_weights(given, seen)
        self._others, kept, nodes = seen, self.links[0] >= 0, seen.num_nodes
        if self.takes_links and self.links.numel():
            self._others = keep_edges(seen, locate(undirected_pairs(self.links, nodes), seen.edge_index, nodes) < 0)
            kept = locate(pairs_of(seen), self.links, nodes) >= 0
        self.link(self.links)
        return seen, kept

    def logits(self, places: Tensor | slice, rows: Tensor, graph: Data | None = None) -> Tensor:
        """If the nodes at these places had these rows."""
        graph, each = copy.copy(self._linked if graph is None else graph), []
        for model, mapped in zip(self.attacked.models, self.mapped, strict=True):
            graph.x = mapped.index_copy(0, self.nodes[places], model.mapped(rows))
            try:
                with seeded(0):
                    each.append(forward(model.rest, graph))
            except (RuntimeError, TypeError, AssertionError) as error:
                if isinstance(error, torch.OutOfMemoryError):
                    raise
                raise NoGradientError(f"The model fails on inputs that need a gradient: {error}") from error
        return each[0] if len(each) == 1 else torch.stack(each).mean(0)


def gradient(loss: Tensor, values: Tensor) -> Tensor:
    try:
        (found,) = torch.autograd.grad(loss, values, allow_unused=True) if loss.requires_grad else (None,)
    except RuntimeError as error:
        raise NoGradientError(f"The model's gradient fails: {error}") from error
    if found is None or not found.sum().isfinite():
        raise NoGradientError("The model has no finite gradient in its inputs. Use attack=siege, which needs none.")
    return found
