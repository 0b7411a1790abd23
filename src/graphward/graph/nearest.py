"""Each point's nearest other points, by Euclidean distance."""

import math

import torch
from torch import Tensor

from graphward.support.progress import progress

_BLOCK_ENTRIES = 2**23
_PROBED_CELLS = 8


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
    """By an inverted-file index, on the CPU. Where too few points are found, the point itself fills the row."""
    import faiss  # slow to import, and only large graphs need it

    array = points.cpu().contiguous().numpy()
    index = faiss.index_factory(array.shape[1], f"IVF{2 * math.isqrt(len(array))},Flat")
    clustering = faiss.extract_index_ivf(index)
    clustering.cp.niter, clustering.cp.min_points_per_centroid, clustering.cp.max_points_per_centroid = 5, 1, 40
    clustering.nprobe = _PROBED_CELLS
    index.train(array)
    index.add(array)
    # Points of one cell probe the same cells, which then stay in the processor's cache.
    by_cell = clustering.quantizer.assign(array, 1)[:, 0].argsort()
    found = torch.from_numpy(index.search(array[by_cell], count + 1)[1][by_cell.argsort()])
    own = torch.arange(len(array))[:, None]
    found = torch.where(found < 0, own, found)
    return found.gather(1, (found == own).byte().argsort(dim=1, stable=True)[:, :count]).to(points.device)
