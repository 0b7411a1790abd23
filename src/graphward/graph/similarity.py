"""Similarity of node features: on given pairs, in blocks of columns, or as a factorisation."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphward.graph.adjacency import inverse_power
from graphward.graph.features import Matrix, compact, dense_rows, row_norms, scale_rows
from graphward.graph.reuse import reused
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.support.errors import GraphwardError, check_choice

SIMILARITIES = ("auto", "jaccard", "cosine")

# Wide sparse features are made dense this many entries at a time.
_DENSE_ENTRIES = 2**24
# Sets are intersected this many words at a time, which stay in the processor's cache.
_WORDS = 2**16


class Cosine:
    """J = Φ Φᵀ, with Φ the unit rows of the features. A row of zeros is similar to nothing."""

    name = "cosine"

    def __init__(self, x: Matrix) -> None:
        self.factor = scale_rows(x, inverse_power(row_norms(x), 1))

    def on_pairs(self, pairs: Tensor) -> Tensor:
        return pair_products(self.factor, pairs)

    def columns(self, nodes: Tensor) -> Tensor:
        """J[:, nodes]."""
        return self.factor @ dense_rows(self.factor, nodes).T


class Jaccard:
    """J = |x_i ∩ x_j| / |x_i ∪ x_j| over the non-zero features, with 0/0 = 0."""

    name = "jaccard"

    def __init__(self, x: Tensor) -> None:
        self.x = x

    @cached_property
    def sets(self) -> Matrix:
        x = compact(self.x, wide=True)
        return x.with_values(x.values.bool().float()) if isinstance(x, SparseMatrix) else x.bool().float()

    @cached_property
    def _bits(self) -> np.ndarray:
        """Of features that are held densely: 64 to a word."""
        packed = np.packbits(self.x.bool().cpu().numpy(), axis=1)
        return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))).view(np.uint64)

    @cached_property
    def sizes(self) -> Tensor:
        if self.x.layout != torch.strided:
            return row_norms(self.sets).square().round()
        return self._counted(self._bits)

    def on_pairs(self, pairs: Tensor) -> Tensor:
        if self.x.layout != torch.strided:
            shared = pair_products(self.sets, pairs)
        else:
            blocks = (ends.numpy() for ends in pairs.cpu().split(max(1, _WORDS // self._bits.shape[1]), dim=1))
            shared = torch.cat([self._counted(np.bitwise_and(*self._bits.take(ends, axis=0))) for ends in blocks])
        return _over_union(shared, *(self.sizes.index_select(0, nodes) for nodes in pairs))

    def _counted(self, bits: np.ndarray) -> Tensor:
        return torch.from_numpy(np.bitwise_count(bits)).float().sum(1).to(self.x.device)

    def columns(self, nodes: Tensor) -> Tensor:
        """J[:, nodes]."""
        shared = self.sets @ dense_rows(self.sets, nodes).T
        return _over_union(shared, self.sizes[:, None], self.sizes[nodes])

    def to_nodes(self, nodes: Tensor) -> Callable[[Tensor], Tensor]:
        """The function from `rows` to J[rows, nodes]."""
        columns, sets = dense_rows(self.sets, nodes).T.contiguous(), self.sets

        def block(rows: Tensor) -> Tensor:
            shared = (sets.rows(rows) if isinstance(sets, SparseMatrix) else sets[rows]) @ columns
            return _over_union(shared, self.sizes[rows, None], self.sizes[nodes])

        return block


def _over_union(shared: Tensor, size: Tensor, other_size: Tensor) -> Tensor:
    return shared.div_((size + other_size).sub_(shared).clamp_(min=1))


@reused
def feature_similarity(x: Tensor, kind: str = "auto") -> Cosine | Jaccard:
    """`auto` takes cosine for dense or signed real features, of which Jaccard sees little, and else Jaccard."""
    if check_choice("defense.similarity", kind, SIMILARITIES) == "cosine":
        return Cosine(compact(x, wide=True))
    jaccard = Jaccard(x)
    if x.layout == torch.strided:
        filled = int(jaccard.sizes.sum(dtype=torch.long))
        is_dense = 2 * filled > x.numel() and int((x == 1).sum()) < filled
        if kind == "auto" and (is_dense or (x.min() < 0 and 10 * int((x < 0).sum()) > filled)):
            return Cosine(x)
        if filled == x.numel():
            raise GraphwardError(
                "No feature is ever zero, so the Jaccard similarity is 1 for every pair. Set defense.similarity=cosine."
            )
    return jaccard


def all_similarities(x: Tensor, kind: str) -> Tensor:
    """n x n."""
    return feature_similarity(x, kind).columns(torch.arange(x.shape[0], device=x.device))


def pair_products(x: Matrix, pairs: Tensor) -> Tensor:
    """x_u · x_v for each column (u, v) of `pairs`, which may come in any order."""
    nodes, width = x.shape
    pattern, order = Pattern.sorting(pairs[0], pairs[1], (nodes, nodes))
    if isinstance(x, Tensor):
        products = pattern.sampled_product(x, x)
    else:
        products = x.values.new_zeros(len(order))
        # A feature that a single node has adds nothing to any pair; without features, that is all of them.
        shared = (torch.bincount(x.pattern.col, minlength=width) > 1).nonzero().flatten()
        for columns in shared.split(max(1, _DENSE_ENTRIES // nodes)):
            block = x.T.rows(columns).T.to_dense()
            products += pattern.sampled_product(block, block)
        loops = pattern.row == pattern.col
        products[loops] = row_norms(x).square()[pattern.row[loops]]
    return torch.empty_like(products).index_copy_(0, order, products)
