"""The entries of M J M on a graph's edges: what each edge adds to the global homophily <M, J>."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from graphward.graph.edges import both_directions
from graphward.graph.features import Matrix
from graphward.graph.similarity import Cosine, Jaccard
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.graph.walks import Walks
from graphward.support.progress import progress

# A block of this many columns, or of this many rows of a sketch, stays in the processor's cache.
_BLOCK, _ROWS = 64, 4096
# A sketch of more entries than this keeps only its leading directions, this share of them. Among so many nodes, the
# others describe little but the landmarks themselves.
_LARGE_SKETCH, _LEADING_SHARE = 2**24, 0.25
# The walks hold a block for each α. Beyond this many entries, a block is half as wide.
_LARGE_BLOCK = 2**26


class EdgeHomophily:
    """Each method gives one row of scores for each α·ρ(A), with a column for each pair, in O(n·block) memory."""

    def __init__(self, pairs: Tensor, num_nodes: int, alphas: Sequence[float]) -> None:
        self.pairs = pairs
        self.pattern = Pattern(pairs[0], pairs[1], (num_nodes, num_nodes))
        self.alphas = alphas
        row, col = both_directions(pairs, num_nodes)
        edges = Pattern(row, col, self.pattern.shape)
        self.walks = Walks(SparseMatrix(edges, torch.ones(len(edges.row), device=pairs.device)), alphas)
        self.nodes = torch.arange(num_nodes, device=pairs.device)

    def exact(self, similarity: Cosine | Jaccard) -> Tensor:
        """O(m·n) for Jaccard: [M J M]_kl is the sum, over blocks B of columns, of (M J[:, B])_k · M[l, B]."""
        if isinstance(similarity, Cosine):
            return self._gram(similarity.factor)
        scores = self._zeros()
        for block in progress(self.nodes.split(_BLOCK), "Talos scores", unit="block"):
            columns = similarity.columns(block)
            identity = torch.zeros_like(columns)
            identity[block, self.nodes[: len(block)]] = 1
            for row, left, right in zip(scores, self.walks(columns), self.walks(identity), strict=True):
                row += self.pattern.sampled_product(left, right)
        return scores

    def sketch(self, similarity: Jaccard, landmarks: int) -> Tensor:
        """O((m + n)·landmarks): J = Φ Φᵀ + R with Φ from Nyström's method, and R kept to first order in α."""
        chosen = torch.randperm(len(self.nodes), generator=torch.Generator().manual_seed(0))[:landmarks]
        factor = _nystrom(similarity, chosen.to(self.nodes.device))
        direct = similarity.on_pairs(self.pairs)
        scores = self._gram(factor).add_(direct).sub_(self.pattern.sampled_product(factor, factor))
        on_nodes = (similarity.sizes > 0).float() - factor.norm(dim=1).square()
        if 2 * int(direct.count_nonzero()) < len(direct):  # as without features; the first order alone would tie
            return scores.add_(self._probed(on_nodes.clamp(min=0), 2 * landmarks))
        return scores.addr_(factor.new_tensor(self.alphas) / self.walks.radius, on_nodes[self.pairs].sum(0))

    def _probed(self, diagonal: Tensor, colours: int) -> Tensor:
        """M D M for a diagonal D ≥ 0, from its product with the indicators of random groups of nodes.

        An entry is overstated by those of its group's other nodes, which are as a rule far away. Each edge can be read
        from either end, and the lesser reading is the nearer.
        """
        colour = (
            torch.randperm(len(self.nodes), generator=torch.Generator().manual_seed(1)).to(self.nodes.device) % colours
        )
        rows, wanted = self.pairs.flatten(), colour[self.pairs.flip(0).flatten()]
        readings = self._zeros().repeat(1, 2)
        for start in progress(range(0, colours, _BLOCK), "Talos scores", unit="block"):
            probes = (colour[:, None] == torch.arange(start, start + _BLOCK, device=colour.device)).float()
            here = ((wanted >= start) & (wanted < start + _BLOCK)).nonzero().flatten()
            for index, walked in enumerate(self.walks(probes)):
                readings[index, here] = self.walks(walked * diagonal[:, None])[index][rows[here], wanted[here] - start]
        return readings.view(len(self.alphas), 2, -1).amin(1)

    def _gram(self, factor: Matrix) -> Tensor:
        """For J = Φ Φᵀ the score is (MΦ)_k · (MΦ)_l."""
        scores = self._zeros()
        width = _BLOCK if len(self.nodes) * _BLOCK <= _LARGE_BLOCK else _BLOCK // 2
        for columns in progress(torch.arange(factor.shape[1]).split(width), "Talos scores", unit="block"):
            self._add_products(scores, self.walks(_dense_columns(factor, columns)))
        return scores

    def _add_products(self, scores: Tensor, walked: list[Tensor]) -> None:
        for row, block in zip(scores, walked, strict=True):
            row += self.pattern.sampled_product(block, block)

    def _zeros(self) -> Tensor:
        return torch.zeros(len(self.alphas), self.pairs.shape[1], device=self.pairs.device)


def _dense_columns(matrix: Matrix, columns: Tensor) -> Tensor:
    if isinstance(matrix, SparseMatrix):
        return matrix.T.rows(columns.to(matrix.values.device)).to_dense().T.contiguous()
    return matrix[:, columns[0] : columns[-1] + 1].contiguous()


def _nystrom(similarity: Jaccard, landmarks: Tensor) -> Tensor:
    """Φ = J[:, L] J[L, L]^(-1/2), up to a rotation, a few rows at a time."""
    nodes = torch.arange(len(similarity.sizes), device=landmarks.device)
    to_landmarks = similarity.to_nodes(landmarks)
    values, vectors = torch.linalg.eigh(to_landmarks(landmarks).double())
    whitening = (vectors * torch.where(values > 1e-4, values, torch.inf).rsqrt()).float()
    if len(nodes) * len(landmarks) > _LARGE_SKETCH:
        sample = to_landmarks(nodes[:: max(1, len(nodes) // _ROWS)]) @ whitening
        leading = torch.linalg.eigh((sample.T @ sample).double()).eigenvectors.float()
        whitening = whitening @ leading[:, -math.ceil(len(landmarks) * _LEADING_SHARE) :]
    factor = whitening.new_empty(len(nodes), whitening.shape[1])
    for rows, into in zip(nodes.split(_ROWS), factor.split(_ROWS), strict=True):
        torch.mm(to_landmarks(rows), whitening, out=into)
    return factor
