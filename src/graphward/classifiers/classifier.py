"""Purifiers, a patch and a model as one fitted object."""

import copy
import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.classifiers import saving
from graphward.classifiers.encoding import Encoding
from graphward.classifiers.known_labels import labels_of, reads_labels, with_known_labels
from graphward.classifiers.oracle import Oracle, weights_for
from graphward.defenses.base import NoDefense, Purified, Purifier
from graphward.defenses.chain import Step, purifier_and_patch
from graphward.defenses.patch import Patch
from graphward.graph.features import node_features
from graphward.graph.labels import (
    as_mask,
    class_count,
    hide_test_labels,
    in_standard_form,
    require_split,
    without_labels,
)
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError, check_count, check_number, check_type
from graphward.support.fingerprint import identity
from graphward.support.folders import PathLike
from graphward.training.factory import Fit, ModelFactory, build
from graphward.training.inference import bypassing_caches, frozen_copy
from graphward.training.recipe import Recipe

DEFAULT_TOLERANCE = 0.01


class Classifier:
    """A model together with its defense. `fit` trains it on one graph, and `predict` then runs on any graph.

    Args:
        model: A class or function that builds a torch module from `in_channels` and `out_channels`. For a module that
            is already trained, use `Classifier.trained`.
        defense: A purifier, a patch, a PyG transform, or a list of them. A patch is applied first, wherever it stands
            in the list.
        tolerance: How much validation score the defense's `auto` settings may give up for protection. 0.01 is about one
            point of accuracy.
        metric: What training, early stopping, `auto` settings and attacks aim at: `accuracy`, `balanced_accuracy`,
            `macro_f1`, `auroc` or `average_precision`. `auto` is accuracy unless the classes are imbalanced.
        recipe: How the model is trained. None means `Recipe()`.
        seed: The seed of the first model's training.
        repeats: How many models are trained, with seeds from `seed` upward. `predict` gives the mean of their logits.
        trainer: A dict of further arguments for Lightning's `Trainer`.

    Example:
        >>> from graphward.defenses import Jaccard
        >>> from graphward.models import GCN
        >>> from graphward.training import Recipe
        >>> defended = graphward.Classifier(GCN, Jaccard(threshold=0.1), recipe=Recipe(epochs=5)).fit(data)
        >>> defended.predict(data).shape
        torch.Size([200, 3])
    """

    def __init__(
        self,
        model: ModelFactory | None,
        defense: Step | Sequence[Step] | None = None,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        metric: str = "auto",
        recipe: Recipe | None = None,
        seed: int = 0,
        repeats: int = 1,
        trainer: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(model, nn.Module):
            raise GraphwardError("Classifier takes a model's class or factory. For a module, use Classifier.trained.")
        if not (model is None or callable(model)):
            raise GraphwardError(f"model must be a class or factory, such as graphward.models.GCN, not {model!r}.")
        self.make_model, self.recipe, self.trainer = model, recipe or Recipe(), dict(trainer or {})
        check_type("recipe", self.recipe, Recipe, "a Recipe, such as Recipe(epochs=100)")
        self.recipe = self.recipe if metric == "auto" else replace(self.recipe, metric=metric)
        self.seeds = range(check_count("seed", seed), seed + check_count("repeats", repeats, 1))
        self.tolerance = check_number("tolerance", tolerance, 0, 1, ends="[]")
        self.defense, self.patch_defense = purifier_and_patch(defense)
        self.is_frozen = False  # the model came trained

        # What `fit` learns.
        self.fits: list[Fit] = []
        self.purifier: Purifier | None = None
        self.patch: Patch | None = None
        self.encoding = Encoding()
        self.model_width: int | None = None  # of the features as they leave the defense
        self.known_labels: dict[str, Tensor] = {}  # with the masks, for a defense that reads them on every graph
        self.in_training: Purified | None = None
        self.absent: Tensor | None = None  # the mask of nodes that stayed out of training
        self.seconds: dict[str, float] = {}

    @classmethod
    def trained(
        cls,
        model: nn.Module | Callable[[Data], Any],
        defense: Step | Sequence[Step] | None = None,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        metric: str = "auto",
    ) -> Self:
        """Wrap a model that is already trained. It is never retrained or changed.

        Args:
            model: A torch module, which is copied, or any function from a `Data` to logits.
            defense: A defense to put in front of it. Then call `fit`, which fits the defense alone.
            tolerance, metric: As for `Classifier`.

        Example:
            >>> graphward.Classifier.trained(lambda graph: graph.x[:, :3]).predict(data).shape
            torch.Size([200, 3])
        """
        return cls(None, defense, tolerance=tolerance, metric=metric).with_model(model)

    def with_model(self, model: nn.Module | Callable[[Data], Any]) -> Self:
        """A copy with this trained model behind the same defense, which is not yet fitted."""
        if isinstance(model, type) or not callable(model):
            raise GraphwardError("Classifier.trained takes a trained torch module, or a function of a Data.")
        frozen = copy.copy(self)
        frozen.is_frozen, frozen.patch, frozen.in_training = True, None, None
        frozen.fits = [Fit(frozen_copy(model) if isinstance(model, nn.Module) else GraphFunction(model))]
        frozen.purifier = self.defense if isinstance(self.defense, NoDefense) and self.patch_defense is None else None
        return frozen

    @property
    def is_fitted(self) -> bool:
        """Whether it is ready to predict."""
        return self.purifier is not None

    @property
    def models(self) -> list[nn.Module]:
        """The trained torch modules, one for each repeat."""
        return [each.model for each in self.fits]

    @property
    def knows_nodes(self) -> bool:
        """Whether it learned something by node number, so that a later graph must keep the known nodes in place."""
        by_model = any(getattr(model, "knows_nodes", False) for model in self.models)
        return by_model or self.patch is not None or self.encoding.one_hot or bool(self.known_labels)

    def check(self, data: Data, inserted: int = 0) -> None:
        """Refuse, before any expensive work, a graph that `fit` could not take, even with that many more edges."""
        self.defense.check(data, inserted)
        if self.patch_defense is not None:
            self.patch_defense.check(data)
        if self.make_model is not None and not self.is_frozen:
            require_split(data, "Training")
            with seeded(0):
                model = build(self.make_model, Encoding.of(data).width or 0, class_count(data))
            if callable(check := getattr(model, "check", None)):
                check(hide_test_labels(data))

    def fit(self, data: Data, *, without: Tensor | None = None, cache: Cache = NO_CACHE) -> Self:
        """Choose the defense's settings, purify the graph, train on it, and return this classifier.

        Args:
            data: A graph with labels, `train_mask` and `val_mask`. Its test labels are never read.
            without: Nodes, as a mask or as numbers, that stay out of training with their edges, as if they came later.
            cache: Where scores and trained weights are kept for other runs. By default they are not kept.
        """
        if self.make_model is None and not self.is_frozen:
            raise GraphwardError("This classifier has no model to train. Give it one, or use Classifier.trained.")
        data = hide_test_labels(in_standard_form(data))
        if without is not None:
            without = as_mask("without", torch.as_tensor(without, device=data.edge_index.device), data.num_nodes)
        graph = data if without is None else data.subgraph(~without)
        start = time.perf_counter()
        with fixed_inputs():
            frozen = [model.to(data.edge_index.device) for model in self.models] if self.is_frozen else []
            purified = self.defense.purify(
                graph, tolerance=self.tolerance, metric=self.recipe.metric, models=frozen, cache=cache
            )
            seconds = {"defense": time.perf_counter() - start}
            if self.make_model is not None and not self.is_frozen:
                from graphward.training.weights_cache import fit_repeats  # Lightning is slow to import

                weights_matter = self.sets_weights(graph, purified.data)
                self.fits, seconds["train"] = fit_repeats(
                    self.make_model, purified.data, self.recipe, self.seeds, self.trainer, cache, weights_matter
                )
            if self.patch_defense is not None:
                start = time.perf_counter()
                anchors = self.patch_defense.fit(graph, self.models[0]).anchors
                self.patch = Patch(anchors if without is None else (~without).nonzero()[anchors, 0], data.num_nodes)
                seconds["defense"] += time.perf_counter() - start
        if without is not None:
            self._place_nodes(data, ~without)
        self.purifier, self.encoding, self.seconds = purified.fitted, Encoding.of(data), seconds
        self.absent = without
        self.model_width = node_features(purified.data).shape[1]
        self.known_labels = labels_of(data) if reads_labels(purified, graph) else {}
        self.in_training = replace(purified, data=without_labels(purified.data))
        return self

    def _place_nodes(self, data: Data, present: Tensor) -> None:
        """Training numbered the `present` nodes anew. A model that knows them gets their numbers in `data`."""
        for model in self.models:
            if not self.is_frozen and callable(place_nodes := getattr(model, "place_nodes", None)):
                place_nodes(present)
            elif data.get("x") is None or getattr(model, "knows_nodes", False):
                raise GraphwardError("This model learns by node number, so it cannot train without some of the nodes.")

    def fitted_copy(self, data: Data, *, without: Tensor | None = None, cache: Cache = NO_CACHE) -> Self:
        """As `fit`, but this classifier stays as it is."""
        return copy.copy(self).fit(data, without=without, cache=cache)

    def undefended(self) -> Self:
        """The same model and training without the defense. It keeps its weights if the purifier did not shape them."""
        bare = copy.copy(self)
        bare.defense, bare.patch_defense, bare.patch, bare.known_labels = NoDefense(), None, None, {}
        if not isinstance(self.defense, NoDefense):
            bare.purifier, bare.in_training = bare.defense if self.is_frozen else None, None
        return bare

    def sets_weights(self, given: Data, purified: Data) -> bool:
        """Whether the defense made the edge weights. A model may ignore those that came with the graph."""
        made = given.get("edge_weight") is None or any(step.sets_weights for step in self.defense.steps())
        return made and purified.get("edge_weight") is not None

    def inputs(self, graph: Data) -> Data:
        """The graph as the defense gets it: without its labels and masks, which are never read."""
        graph = self.encoding.inputs(graph)
        return with_known_labels(graph, self.known_labels) if self.known_labels else graph

    def predict(self, graph: Data, nodes: Tensor | None = None) -> Tensor:
        """Defend the graph and return the logits, with a row for each node and a column for each class.

        Args:
            graph: A `Data` with `x` and `edge_index`. It may have new nodes. Its labels and masks are not read, and
                equal graphs give equal answers.
            nodes: The nodes to classify, as numbers or as a mask. None means all.
        """
        with fixed_inputs():
            return Oracle(self, graph).logits(nodes).mean(0)

    def why_no_certificate(self, graph: Data) -> str | None:
        """None if `certify` can answer on this graph."""
        if not self.is_fitted:
            return "This classifier is not fitted. Call fit(data) first."
        model = self.models[0]
        if not callable(certify := getattr(model, "certify", None)):
            return f"{type(model).__name__} has no certificate. Use model=ballot."
        if not isinstance(self.defense, NoDefense) or self.patch is not None:
            return "A defense may turn one flip into many, which voids the model's certificate. Use defense=none."
        if weights_for(model, graph).keys() - inspect.signature(certify).parameters.keys():
            return f"{type(model).__name__} reads this graph's edge weights, and its certify takes no edge_weight."
        return None

    def certify(self, graph: Data, nodes: Tensor | None = None) -> Tensor:
        """Return for each node a number of edge flips, such that no fewer can change its predicted class.

        It is infinite where no flips can. The model must have a method `certify(x, edge_index)`, as `Ballot`,
        `Distilled` and `Smoothed` do. With several repeats, a node gets the smallest of their bounds, or 1 if they
        disagree on its class.

        Args:
            graph, nodes: As for `predict`.
        """
        with fixed_inputs():
            oracle = Oracle(self, graph)
            flips = oracle.certificates().amin(0)
            if len(self.models) > 1:
                classes = oracle.logits().argmax(2)
                flips = torch.where((classes == classes[0]).all(0), flips, flips.clamp(max=1))
        return flips if nodes is None else flips[nodes]

    def identity(self) -> Any:
        """All that decides its answers, for a cache key. None if it is a function, which may read anything."""
        if any(isinstance(model, GraphFunction) for model in self.models):
            return None
        return identity(
            [self.models, self.purifier, self.patch and self.patch.anchors, self.encoding, self.known_labels]
        )

    def save(self, folder: PathLike) -> None:
        """Write the settings, weights, class names and feature names to `classifier.npz` in `folder`.

        Example:
            >>> classifier.save("my-model")
            >>> graphward.Classifier.load("my-model").predict(data).equal(classifier.predict(data))
            True
        """
        saving.save(self, folder)

    @classmethod
    def load(
        cls, path: PathLike, model: nn.Module | ModelFactory | None = None, trusted: Sequence[Any] = ()
    ) -> "Classifier":
        """Read what `save` wrote. The file holds no code and causes no import, so import your own classes first.

        Args:
            path: The folder, or the `classifier.npz` in it.
            model: A module or factory that takes the saved weights. It is needed if the saved model came from a lambda
                or from `Classifier.trained`.
            trusted: Functions of your own that build the model or serve as a defense.
        """
        return saving.load(cls, path, model, trusted)


class GraphFunction(nn.Module):
    """A function of a `Data`, as a model."""

    reads_edge_weights = True  # this is not checked for a function
    takes_any_graph = True  # as it is, with features of any type or none
    has_state_dict = False

    def __init__(self, function: Callable[[Data], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, data: Data) -> Any:
        with bypassing_caches():
            output = self.function(data)
        return torch.as_tensor(output, device=data.edge_index.device) if hasattr(output, "__array__") else output
