"""The attacker's own model, and the labels that it guesses."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphward.classifiers.classifier import Classifier
from graphward.graph.edges import keep_edges
from graphward.graph.labels import UNKNOWN, has_split, held_out
from graphward.support.errors import GraphwardError
from graphward.training.fitting import fit
from graphward.training.recipe import Recipe

Model = TypeVar("Model", bound=nn.Module)


# What an attack's `surrogate` setting chooses from. `talos` is the one in section 4.1.2 of the Talos paper.
SURROGATES = ("default", "talos")
_TALOS_HIDDEN, _TALOS_RECIPE = 64, Recipe(weight_decay=0, epochs=1000, patience=50, monitor="loss")


def train_surrogate(
    model: Callable[..., Model], data: Data, seed: int, metric: str = "auto", surrogate: str = "default"
) -> Model:
    if has_split(data) and len(data.y[data.train_mask | data.val_mask].unique()) < 2:
        raise GraphwardError("This attack needs labels of at least two classes, and all the known ones are alike.")
    recipe = Recipe()
    if surrogate == "talos":
        model, recipe = partial(model, hidden=_TALOS_HIDDEN), _TALOS_RECIPE
    # The offset keeps the attacker from holding the very weights of a victim that has the same seed.
    return cast(Model, fit(model, data, replace(recipe, metric=metric), seed=seed + 2**31).model.requires_grad_(False))


def believed_labels(classifier: Classifier, data: Data, reads_test_labels: bool) -> Tensor:
    """The true labels that the attacker knows, and the classifier's predictions on the clean graph elsewhere.

    Unless it reads test labels, the attacker knows those of the training nodes alone.
    """
    known = torch.zeros_like(held_out(data)) if data.get("y") is None else data.y != UNKNOWN
    if not reads_test_labels:
        known = known & data.get("train_mask", False)
    if known.all():
        return data.y
    predicted = classifier.predict(data).argmax(1)
    return torch.where(known, data.y, predicted) if known.any() else predicted


def evidence_of(classifier: Classifier, data: Data) -> Tensor:
    """What each node's own features say about each class: the centred logits on the graph without its edges."""
    logits = classifier.predict(keep_edges(data, torch.zeros_like(data.edge_index[0], dtype=torch.bool)))
    return logits - logits.mean(1, keepdim=True)
