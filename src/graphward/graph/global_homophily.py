"""The entries of M J M on a graph's edges: what each edge adds to the global homophily <M, J>."""

from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from graphward.graph.adjacency import adjacency
from graphward.graph.edges import both_directions
from graphward.graph.features import Matrix
from graphward.graph.similarity import Cosine, Jaccard
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.graph.walks import Walks
from graphward.support.progress import progress

# A block of this many columns stays in the processor's cache.
_BLOCK = 64


class EdgeHomophily:
    """Each method gives one row of scores for each α·ρ(A), with a column for each pair, in O(n·block) memory."""

    def __init__(self, pairs: Tensor, num_nodes: int, alphas: Sequence[float]) -> None:
        self.pairs = pairs
        self.pattern = Pattern(pairs[0], pairs[1], (num_nodes, num_nodes))
        self.alphas = alphas
        self.walks = Walks(adjacency(both_directions(pairs, num_nodes), None, num_nodes), alphas)
        self.nodes = torch.arange(num_nodes, device=pairs.device)

    def exact(self, similarity: Cosine | Jaccard) -> Tensor:
        """O(m·n) for Jaccard: [M J M]_kl is the sum, over blocks B of columns, of (M J[:, B])_k · M[l, B]."""
        if isinstance(similarity, Cosine):
            return self._gram(_column_blocks(similarity.factor), similarity.factor.shape[1])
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
        scores = (
            self._gram(_column_blocks(factor), factor.shape[1]) + direct - self.pattern.sampled_product(factor, factor)
        )
        on_nodes = (similarity.sizes > 0).float() - factor.norm(dim=1).square()
        if 2 * int(direct.count_nonzero()) < len(direct):  # as without features; the first order alone would tie
            return scores + self._probed(on_nodes.clamp(min=0), 2 * landmarks)
        return scores + factor.new_tensor(self.alphas)[:, None] / self.walks.radius * on_nodes[self.pairs].sum(0)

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

    def _gram(self, blocks: Iterable[Tensor], width: int) -> Tensor:
        """For J = Φ Φᵀ the score is (MΦ)_k · (MΦ)_l."""
        scores = self._zeros()
        for block in progress(blocks, "Talos scores", total=-(-width // _BLOCK), unit="block"):
            for row, walked in zip(scores, self.walks(block), strict=True):
                row += self.pattern.sampled_product(walked, walked)
        return scores

    def _zeros(self) -> Tensor:
        return torch.zeros(len(self.alphas), self.pairs.shape[1], device=self.pairs.device)


def _column_blocks(matrix: Matrix) -> Iterator[Tensor]:
    for columns in torch.arange(matrix.shape[1]).split(_BLOCK):
        if isinstance(matrix, SparseMatrix):
            yield matrix.T.rows(columns.to(matrix.values.device)).to_dense().T.contiguous()
        else:
            yield matrix[:, columns[0] : columns[-1] + 1].clone(memory_format=torch.contiguous_format)


def _nystrom(similarity: Jaccard, landmarks: Tensor) -> Tensor:
    """Φ = J[:, L] J[L, L]^(-1/2), built in place to hold one n x landmarks array."""
    factor = similarity.sizes.new_empty(len(similarity.sizes), len(landmarks))
    for start in range(0, len(landmarks), _BLOCK):
        factor[:, start : start + _BLOCK] = similarity.columns(landmarks[start : start + _BLOCK])
    values, vectors = torch.linalg.eigh(factor[landmarks].double())
    whitening = (vectors * torch.where(values > 1e-4, values, torch.inf).rsqrt()).float()
    for rows in factor.split(2**14):
        rows.copy_(rows @ whitening)
    return factor
