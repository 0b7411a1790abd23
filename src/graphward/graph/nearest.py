"""Each point's nearest other points, by Euclidean distance."""

import math

import torch
from torch import Tensor

from graphward.support.progress import progress

_BLOCK_ENTRIES = 2**23
_PROBED_CELLS, _SAMPLES_A_CELL, _K_MEANS_ROUNDS = 8, 40, 5


def nearest(points: Tensor, count: int) -> Tensor:
    """Exact, nearest first, in quadratic time and linear memory."""
    points = points - points.mean(0)
    sizes, found = points.square().sum(1), []
    blocks = torch.arange(len(points), device=points.device).split(max(1, _BLOCK_ENTRIES // len(points)))
    for rows in progress(blocks, "Neighbours"):
        distances = torch.addmm(sizes, points[rows], points.T, alpha=-2).scatter_(1, rows[:, None], torch.inf)
        found.append(distances.topk(min(count, len(points) - 1), largest=False).indices)
    return torch.cat(found)


def approximately_nearest(points: Tensor, count: int) -> Tensor:
    """By an inverted file: each point searches the k-means cells nearest to it.

    Where too few points are found, the point itself fills the row.
    It is written in PyTorch because Faiss brings a second OpenMP runtime, and loading both aborts on macOS.
    """
    centres = _k_means(points, min(len(points), 2 * math.isqrt(len(points))))
    probed = _nearest_centres(points, centres, min(_PROBED_CELLS, len(centres)))
    everyone, sizes = torch.arange(len(points), device=points.device), points.square().sum(1)
    best, found = points.new_full((len(points), count), torch.inf), everyone[:, None].repeat(1, count)
    members = _by_cell(probed[:, :1], len(centres))
    # Own cells come first. Their distances then rule out most of the other cells' points without a sort.
    for askers in (members, _by_cell(probed[:, 1:], len(centres))):
        for own, asking in progress(list(zip(members, askers, strict=True)), "Neighbours", unit="cell"):
            for rows in asking.split(max(1, _BLOCK_ENTRIES // len(own))) if len(own) and len(asking) else ():
                distances = torch.addmm(sizes[own], points.index_select(0, rows), points[own].T, alpha=-2)
                if askers is members:
                    distances.masked_fill_(rows[:, None] == own, torch.inf)
                nearer = (distances.amin(1) < best[rows, -1]).nonzero().flatten()
                rows, offered = rows[nearer], own.expand(len(nearer), -1)
                best[rows], place = torch.cat([best[rows], distances[nearer]], 1).topk(count, largest=False)
                found[rows] = torch.cat([found[rows], offered], 1).gather(1, place)
    return torch.where(best.isfinite(), found, everyone[:, None])


def _k_means(points: Tensor, cells: int) -> Tensor:
    drawn = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[: _SAMPLES_A_CELL * cells]
    sample = points[drawn.to(points.device)]
    centres = sample[:cells]
    for _ in range(_K_MEANS_ROUNDS):
        cell = _nearest_centres(sample, centres, 1)[:, 0]
        counts = torch.bincount(cell, minlength=cells)[:, None]
        centres = torch.where(counts > 0, torch.zeros_like(centres).index_add_(0, cell, sample) / counts, centres)
    return centres


def _nearest_centres(points: Tensor, centres: Tensor, count: int) -> Tensor:
    sizes, nearest = centres.square().sum(1), torch.empty(len(points), count, dtype=torch.long, device=points.device)
    step = max(1, _BLOCK_ENTRIES // 16 // len(centres))
    for block, into in zip(points.split(step), nearest.split(step), strict=True):
        into.copy_(torch.addmm(sizes, block, centres.T, alpha=-2).topk(count, largest=False).indices)
    return nearest


def _by_cell(cells: Tensor, total: int) -> tuple[Tensor, ...]:
    """For each cell, the rows that name it."""
    flat = cells.flatten()
    return (flat.argsort(stable=True) // max(1, cells.shape[1])).split(torch.bincount(flat, minlength=total).tolist())
