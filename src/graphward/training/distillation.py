"""Fitting `Distilled` and `Ballot`: train the teachers, regress on their beliefs, and learn what a vote is worth."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot
from torch_geometric.data import Data

from graphward.graph.adjacency import gcn_adjacency, inverse_power
from graphward.graph.edges import keep_edges
from graphward.graph.features import node_features
from graphward.graph.metrics import node_weights
from graphward.models.ballot import Ballot
from graphward.models.distilled import Distilled
from graphward.models.votes import Voters, totals, votes_of
from graphward.support.progress import progress
from graphward.training.factory import Fit
from graphward.training.inference import predict
from graphward.training.recipe import Recipe
from graphward.training.supervision import Supervision
from graphward.training.trust import fit_trust

# Features are a bag of words if there are this many, none is negative, and at most this share is filled.
_FEWEST_WORDS, _MOST_FILLED = 50, 0.4
_SMOOTHING_STEPS = 4
_LINEAR_RANK = 256
_DIFFUSION_STEPS, _RESTART, _DIFFUSED_SHARE = 10, 0.3, 0.7
_NOISE = 0.02  # of a validation score
_FOLDS = 8


def teach(student: Distilled, data: Data, recipe: Recipe, fit: Callable[..., Fit]) -> Fit:
    """`fit(make_model, data, recipe, seed=)` trains a teacher. The history that comes back is the first teacher's."""
    make_teacher, purifier = student.teaching
    graph = data if purifier is None else purifier(data.clone())
    seeds = torch.randint(2**31, (student.teachers,)).tolist()
    fits = [fit(make_teacher, graph, recipe, seed=seed) for seed in progress(seeds, "Teachers")]
    teachers, x = [each.model for each in fits], node_features(data).to_dense()
    student.to(x.device).eval()
    beliefs = _beliefs(teachers, graph)
    targets = _with_labels(normalize(beliefs.square(), p=1), data)
    supervision = Supervision(data, recipe)

    prior = scores = _regress(student, x, graph.edge_index, targets, data, supervision)
    if isinstance(student, Ballot):
        believe = _with_diffusion(teachers, graph, _with_labels(prior, data), supervision)
        beliefs = believe(graph)
        student.remember(x, beliefs.clamp(min=1e-12).log(), _votes(beliefs, data))
        heard, labels = _heard_as_if_new(believe, graph, data, prior), student.votes // 2
        fit_trust(student, prior, heard, labels, node_weights(supervision.metric, labels))
        scores = prior + student.trust(prior) * totals(heard)
    student.temperature = _temperature(scores[data.val_mask], supervision.val.loss)
    return Fit(student, fits[0].history, fits[0].best_epoch)


def _beliefs(teachers: Sequence[nn.Module], graph: Data) -> Tensor:
    return torch.stack([predict(teacher, graph).float().softmax(1) for teacher in teachers]).mean(0)


def _with_labels(beliefs: Tensor, data: Data) -> Tensor:
    return torch.where(data.train_mask[:, None], one_hot(data.y.clamp(min=0), beliefs.shape[1]), beliefs)


def _votes(beliefs: Tensor, data: Data) -> Tensor:
    return votes_of(_with_labels(beliefs, data))


def _regress(
    student: Distilled, x: Tensor, edge_index: Tensor, targets: Tensor, data: Data, supervision: Supervision
) -> Tensor:
    """Fit the prior, and return each node's as it would be if that node had been left out of the regression."""
    _fit_scaling(student, x)
    rows = student.rows(x)
    basis = _smooth_directions(rows, edge_index, max(_LINEAR_RANK, len(student.centre)))
    student.directions = _scaled_directions(basis[:, : len(student.centre)], rows, student)
    student.centre = rows.mean(0) @ student.directions
    points, count = student.embedding(rows), len(student.landmarks)
    student.landmarks = points[torch.randperm(len(x))[torch.arange(count) % len(x)]]
    # Nyström's method: features whose inner products approximate the Gaussian kernel.
    values, vectors = torch.linalg.eigh(student.closeness(student.landmarks).double())
    whitening = (vectors * values.clamp(min=1e-3).rsqrt()).float()
    features = torch.cat([rows @ basis, student.closeness(points) @ whitening], dim=1)

    # Where the graph misleads the teacher, the training labels alone make the better student.
    solutions = [
        ridge(features, targets, used, node_weights(supervision.metric, targets[used].argmax(1)), student.ridge)
        for used in (slice(None), data.train_mask)
    ]
    weights, student.bias, prior = max(solutions, key=lambda solution: supervision.validation(solution[2])[2])
    student.linear, student.coefficients = basis @ weights[: basis.shape[1]], whitening @ weights[basis.shape[1] :]
    return prior


def _fit_scaling(student: Distilled, x: Tensor) -> None:
    (nodes, width), filled = x.shape, x.count_nonzero(0)
    student.holds_words = (filled.sum() <= _MOST_FILLED * x.numel()) & (x.min() >= 0) & (width >= _FEWEST_WORDS)
    if student.holds_words:
        # Each column is first divided by its usual entry, since the features may be TF-IDF already.
        student.scale = (1 + ((1 + nodes) / (1 + filled)).log()) * filled * inverse_power(x.sum(0), 1)
    else:
        varies = x.amax(0) > x.amin(0)
        student.mean, student.scale = x.mean(0), varies * inverse_power(x.std(0) * varies.sum().sqrt(), 1)


def _smooth_directions(rows: Tensor, edge_index: Tensor, rank: int) -> Tensor:
    """The principal directions of the rows after averaging over the graph, which keeps what neighbours share."""
    matrix = gcn_adjacency(edge_index, None, len(rows))
    for _ in range(_SMOOTHING_STEPS):
        rows = matrix @ rows
    rows = normalize(rows, out=rows)
    rows -= rows.mean(0)
    return torch.svd_lowrank(rows, min(rank, *rows.shape))[2]


def _scaled_directions(directions: Tensor, rows: Tensor, student: Distilled) -> Tensor:
    """So that points have length 1 on average. A graph with few nodes has fewer directions, and the rest are zero."""
    spread = (rows @ directions).var(0).sum()
    return nn.functional.pad(directions * inverse_power(spread, 0.5), (0, len(student.centre) - directions.shape[1]))


def ridge(
    features: Tensor, targets: Tensor, used: Tensor | slice, counts: Tensor, penalty: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Weights and an unpenalised bias from the `used` rows, and a prediction for each row that leaves it out.

    Each used row has its weight in `counts`.
    """
    shares, root = counts / counts.sum(), counts.sqrt()[:, None]
    centre, mean = shares @ features[used], shares @ targets[used]
    centred = (features[used] - centre).mul_(root)
    gram = (centred.T @ centred).double() + penalty * torch.eye(len(centre), device=centre.device)
    inverse = torch.linalg.inv(gram)
    weights = (inverse @ (centred.T @ ((targets[used] - mean) * root)).double()).float()
    bias = mean - centre @ weights
    predictions = features @ weights + bias
    leverage = (centred @ inverse.float()).mul_(centred).sum(1, keepdim=True) + shares[:, None]
    predictions[used] = targets[used] - (targets[used] - predictions[used]) / (1 - leverage).clamp(min=1e-6)
    return weights, bias, predictions


def _with_diffusion(
    teachers: Sequence[nn.Module], graph: Data, prior: Tensor, supervision: Supervision
) -> Callable[[Data], Tensor]:
    """The teachers' probabilities on a graph, mixed with the priors' PageRank unless validation gets worse."""

    def mixed(graph: Data) -> Tensor:
        matrix, spread = gcn_adjacency(graph.edge_index, graph.get("edge_weight"), len(prior)), prior
        for _ in range(_DIFFUSION_STEPS):
            spread = (matrix @ spread).lerp(prior, _RESTART)
        return _beliefs(teachers, graph).lerp(normalize(spread.clamp(min=1e-4).square(), p=1), _DIFFUSED_SHARE)

    plain = partial(_beliefs, teachers)
    before, after = (supervision.validation(believe(graph).clamp(min=1e-12).log())[2] for believe in (plain, mixed))
    return mixed if after >= before - _NOISE else plain


def _heard_as_if_new(believe: Callable[[Data], Tensor], graph: Data, data: Data, prior: Tensor) -> Tensor:
    """The votes that each node would get as a new node, by cross-validation: each fold is cut off in turn."""
    folds, heard = torch.randperm(len(prior)).to(prior.device) % _FOLDS, prior.new_zeros(*prior.shape, 2)
    for fold in progress(range(_FOLDS), "Folds"):
        known = folds != fold
        beliefs = believe(keep_edges(graph, known[graph.edge_index].all(0)))
        heard += Voters.of(prior, known, _votes(beliefs, data)).heard(data.edge_index, data.get("edge_weight"))
    return heard


def _temperature(scores: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
    """The one at which the scores, as logits, have the least loss."""
    options = torch.logspace(-1.5, 0.5, 41, device=scores.device)
    return options[torch.stack([loss(scores / each) for each in options]).argmin()]
