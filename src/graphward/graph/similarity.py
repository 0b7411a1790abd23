"""Similarity of node features: on given pairs, in blocks of columns, or as a factorisation."""

from functools import cached_property

import torch
from torch import Tensor

from graphward.graph.adjacency import inverse_power
from graphward.graph.features import Matrix, compact, dense_rows, row_norms, scale_rows
from graphward.graph.sparse import Pattern, SparseMatrix
from graphward.support.errors import GraphwardError, check_choice

SIMILARITIES = ("auto", "jaccard", "cosine")

# Wide sparse features are made dense this many entries at a time.
_DENSE_ENTRIES = 2**24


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

    def __init__(self, x: Matrix) -> None:
        self.sets = x.with_values((x.values != 0).float()) if isinstance(x, SparseMatrix) else (x != 0).float()

    @cached_property
    def sizes(self) -> Tensor:
        return self.sets.row_sums() if isinstance(self.sets, SparseMatrix) else self.sets.sum(1)

    def on_pairs(self, pairs: Tensor) -> Tensor:
        return _over_union(pair_products(self.sets, pairs), self.sizes[pairs[0]], self.sizes[pairs[1]])

    def columns(self, nodes: Tensor) -> Tensor:
        """J[:, nodes]."""
        shared = self.sets @ dense_rows(self.sets, nodes).T
        return _over_union(shared, self.sizes[:, None], self.sizes[nodes])


def _over_union(shared: Tensor, size: Tensor, other_size: Tensor) -> Tensor:
    return shared.div_((size + other_size).sub_(shared).clamp_(min=1))


def feature_similarity(x: Tensor, kind: str = "auto") -> Cosine | Jaccard:
    """`auto` takes cosine for dense real features, on which Jaccard is nearly constant, and else Jaccard."""
    features = compact(x, wide=True)
    if check_choice("defense.similarity", kind, SIMILARITIES) == "cosine":
        return Cosine(features)
    if isinstance(features, Tensor):
        filled = int(features.count_nonzero())
        if kind == "auto" and 2 * filled > features.numel() and int((features == 1).sum()) < filled:
            return Cosine(features)
        if filled == features.numel():
            raise GraphwardError(
                "No feature is ever zero, so the Jaccard similarity is 1 for every pair. Set defense.similarity=cosine."
            )
    return Jaccard(features)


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
