"""A denoised embedding of node features, and its diffusion over a graph."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from graphward.graph.adjacency import inverse_power, mean_adjacency
from graphward.graph.features import Matrix, compact, leading_directions, row_norms, scale_rows
from graphward.graph.reuse import reused
from graphward.graph.sparse import SparseMatrix

_DIFFUSION_TERMS = 6


def embedding(x: Tensor, rank: int) -> Tensor:
    """TF-IDF where the features are sparse, centred, at low rank, in unit rows."""
    return embed(x, *fit_embedding(x, rank))


@reused
def fit_embedding(x: Tensor, rank: int) -> tuple[Tensor, Tensor, Tensor]:
    """The weight of each feature, a projection and a centre, with which `embed` places any node."""
    features, weights = compact(x), torch.ones(x.shape[1], device=x.device)
    if isinstance(features, SparseMatrix):
        weights += ((1 + x.shape[0]) / (1 + torch.bincount(features.pattern.col, minlength=x.shape[1]))).log()
    rows = _unit_rows(features, weights)
    basis = leading_directions(rows, 2 * rank + 16)
    z = rows @ basis
    centre = z.mean(0)
    rotation = torch.linalg.eigh(z.sub_(centre).T @ z).eigenvectors[:, -rank:]
    return weights, basis @ rotation, centre @ rotation


@reused
def embed(x: Tensor, weights: Tensor, projection: Tensor, centre: Tensor) -> Tensor:
    rows = _unit_rows(compact(x), weights.to(x.device))
    return normalize((rows @ projection.to(x.device)).sub_(centre.to(x.device)))


def _unit_rows(features: Matrix, weights: Tensor) -> Matrix:
    features = features.scaled(cols=weights) if isinstance(features, SparseMatrix) else features * weights
    return scale_rows(features, inverse_power(row_norms(features), 1))


def diffuse(z: Tensor, edge_index: Tensor, edge_weight: Tensor | None, step: float) -> Tensor:
    """The unit rows of (I - step · D⁻¹A)⁻¹ z, by the first terms of its series."""
    mean, diffused = mean_adjacency(edge_index, edge_weight, len(z)), z
    for _ in range(_DIFFUSION_TERMS):
        diffused = z.add(mean @ diffused, alpha=step)
    return normalize(diffused)
