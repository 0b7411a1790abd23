"""Each point's nearest other points, by Euclidean distance."""

import math

import torch
from torch import Tensor

from graphward.support.progress import progress

_BLOCK_ENTRIES = 2**23
_PROBED_CELLS, _SAMPLES_A_CELL, _K_MEANS_ROUNDS = 8, 40, 5
# Cells stop growing at this size. Beyond this many centres, those are searched by an inverted file of their own.
_CELL_SIZE, _MOST_CENTRES = 256, 1024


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
    """By an inverted file: each point searches the k-means cells nearest to it. Time grows about as n log n.

    Where too few points are found, the point itself fills the row.
    It is written in PyTorch because Faiss brings a second OpenMP runtime, and loading both aborts on macOS.
    """
    found = _search(points, points, count)
    return torch.where(found >= 0, found, torch.arange(len(points), device=points.device)[:, None])


def _search(queries: Tensor, points: Tensor, count: int) -> Tensor:
    """Nearest first, and -1 where too few are found. If the queries are the points, none finds itself."""
    centres = _k_means(points, min(len(points), max(2 * math.isqrt(len(points)), len(points) // _CELL_SIZE)))
    probed = _nearest_centres(queries, centres, min(_PROBED_CELLS, len(centres)))
    members = _by_cell(probed[:, :1] if queries is points else _nearest_centres(points, centres, 1), len(centres))
    sizes, best = points.square().sum(1), points.new_full((len(queries), count), torch.inf)
    found = torch.full_like(best, -1, dtype=torch.long)
    # The nearest cells come first. Their distances then rule out most of the other cells' points without a sort.
    for is_nearest, cells in ((True, probed[:, :1]), (False, probed[:, 1:])):
        visits = list(zip(members, _by_cell(cells, len(centres)), strict=True))
        for own, asking in progress(visits, "Neighbours", unit="cell"):
            for rows in asking.split(max(1, _BLOCK_ENTRIES // len(own))) if len(own) and len(asking) else ():
                distances = torch.addmm(sizes[own], queries.index_select(0, rows), points[own].T, alpha=-2)
                if is_nearest and queries is points:
                    distances.masked_fill_(rows[:, None] == own, torch.inf)
                nearer = (distances.amin(1) < best[rows, -1]).nonzero().flatten()
                rows, offered = rows[nearer], own.expand(len(nearer), -1)
                best[rows], place = torch.cat([best[rows], distances[nearer]], 1).topk(count, largest=False)
                found[rows] = torch.cat([found[rows], offered], 1).gather(1, place)
    return found.masked_fill_(best.isinf(), -1)


def _k_means(points: Tensor, cells: int) -> Tensor:
    drawn = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[: _SAMPLES_A_CELL * cells]
    sample = points[drawn.to(points.device)]
    centres = sample[:cells]
    for _ in range(_K_MEANS_ROUNDS):
        cell = _nearest_centres(sample, centres, 1)[:, 0].clamp(min=0)
        counts = torch.bincount(cell, minlength=cells)[:, None]
        centres = torch.where(counts > 0, torch.zeros_like(centres).index_add_(0, cell, sample) / counts, centres)
    return centres


def _nearest_centres(points: Tensor, centres: Tensor, count: int) -> Tensor:
    if len(centres) > _MOST_CENTRES:
        return _search(points, centres, count)
    sizes, nearest = centres.square().sum(1), torch.empty(len(points), count, dtype=torch.long, device=points.device)
    step = max(1, _BLOCK_ENTRIES // 16 // len(centres))
    for block, into in zip(points.split(step), nearest.split(step), strict=True):
        into.copy_(torch.addmm(sizes, block, centres.T, alpha=-2).topk(count, largest=False).indices)
    return nearest


def _by_cell(cells: Tensor, total: int) -> tuple[Tensor, ...]:
    """For each cell, the rows that name it. -1 names none."""
    flat = cells.flatten() + 1
    rows = flat.argsort(stable=True) // max(1, cells.shape[1])
    return rows.split(torch.bincount(flat, minlength=total + 1).tolist())[1:]
