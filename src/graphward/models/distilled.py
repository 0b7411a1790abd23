"""A model of the features alone, fitted to what a GNN believes of all nodes. `training.distillation` fits it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric.data import Data

from graphward.graph.reuse import reused
from graphward.models.appnp import APPNP
from graphward.support.errors import GraphwardError, check_count, check_number

_LANDMARKS = 512
_BLOCK_ROWS = 2**13


class Distilled(nn.Module):
    """A model that learns from a GNN and then predicts from the features alone, so that no edge flip can change it.

    It is kernel ridge regression on the class probabilities of the GNN, its teacher. The kernel is the sum of a linear
    one on the scaled features, and a Gaussian one on the main directions of the features as averaged over the graph. It
    is Graphward's own baseline, and has no paper: a defense is worth using only where it does better under attack.

    Args:
        teacher: The class or factory of the GNN. It is trained with the classifier's recipe, and then discarded.
        teachers: How many such GNNs are trained. Their class probabilities are averaged.
        purifier: A defense, or any function from a `Data` to a `Data`, that cleans the graph for the teachers.
        rank: The number of directions that the Gaussian kernel uses.
        ridge: The weight of the penalty on the regression's coefficients.

    Example:
        >>> from graphward.models import Distilled
        >>> from graphward.training import Recipe
        >>> classifier = graphward.Classifier(Distilled, recipe=Recipe(epochs=5)).fit(data)
        >>> classifier.certify(data).min()  # no number of flips changes any node
        tensor(inf)
    """

    hops = None
    reads_edge_weights = True  # it reads no edge, so it is right on a weighted graph too
    remembers_edges = True  # through the teacher, those of the nodes that it was trained with
    training_settings = ("teacher", "purifier")  # a saved classifier does without them

    scale: Tensor
    mean: Tensor
    holds_words: Tensor
    directions: Tensor
    centre: Tensor
    landmarks: Tensor
    linear: Tensor
    coefficients: Tensor
    bias: Tensor
    temperature: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        teacher: Callable[..., nn.Module] = APPNP,
        teachers: int = 2,
        purifier: Callable[[Data], Data] | None = None,
        rank: int = 48,
        ridge: float = 3.0,
    ) -> None:
        super().__init__()
        if isinstance(teacher, nn.Module) or not callable(teacher):
            raise GraphwardError(
                "model.teacher must be a model's class or factory. In a config, give it a _target_ and _partial_: true."
            )
        if purifier is not None and (isinstance(purifier, type) or not callable(purifier)):
            raise GraphwardError(
                "model.purifier must be a purifier such as Mend(). On the command line, write "
                "+defense@model.purifier=mend."
            )
        self.teaching = teacher, purifier  # in a tuple, so that neither is taken for a layer
        self.teachers = check_count("model.teachers", teachers, 1)
        self.ridge = check_number("model.ridge", ridge, ends="()")
        rank = min(check_count("model.rank", rank, 1), in_channels)
        shapes = {
            "scale": [in_channels],
            "mean": [in_channels],
            "directions": [in_channels, rank],
            "centre": [rank],
            "landmarks": [_LANDMARKS, rank],
            "linear": [in_channels, out_channels],
            "coefficients": [_LANDMARKS, out_channels],
            "bias": [out_channels],
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("holds_words", torch.tensor(False))
        self.register_buffer("temperature", torch.ones(()))

    def check(self, data: Data) -> None:
        if data.get("x") is None:
            name = type(self).__name__.lower()
            raise GraphwardError(f"model={name} needs node features, and this graph has none. Use model=gcn.")
        if callable(check := getattr(self.teaching[1], "check", None)):
            check(data)

    def rows(self, x: Tensor) -> Tensor:
        """Unit TF-IDF rows for a bag of words, and standardised columns for other features."""
        rows = (x.to_dense() - self.mean) * self.scale
        return normalize(rows) if self.holds_words else rows

    def embedding(self, rows: Tensor) -> Tensor:
        points = rows @ self.directions - self.centre
        return normalize(points) if self.holds_words else points

    def closeness(self, points: Tensor) -> Tensor:
        """The Gaussian kernel between the points and the landmarks."""
        sizes = points.square().sum(1, keepdim=True) + self.landmarks.square().sum(1)
        return (2 * points @ self.landmarks.T - sizes).exp()

    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's prior, which estimates the teacher's beliefs, and its embedding."""
        return _read(self, x, self.coefficients)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.read(x)[0] / self.temperature

    def certify(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return torch.full((len(x),), torch.inf, device=x.device)


@reused
def _read(model: Distilled, x: Tensor, _: Any) -> tuple[Tensor, Tensor]:
    """An attack asks about the same features many times. The last argument tells one fit from the next."""
    priors, points = [], []
    for block in x.to_dense().split(_BLOCK_ROWS):
        points.append(model.embedding(rows := model.rows(block)))
        priors.append(rows @ model.linear + model.closeness(points[-1]) @ model.coefficients + model.bias)
    return torch.cat(priors), torch.cat(points)
