"""The values that a node's features can take, as the clean graph shows them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.graph.features import node_features
from graphward.support.errors import GraphwardError, check_count, suggestion


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Each column is a flag, a part of a category, real, or fixed because no node differs in it.

    Attributes:
        low, high: The range of each column.
        flags: The columns of zeros and ones that are independent of each other.
        categories: Sets of such columns, of which a node has one at most.
        real: The other columns that vary.
        whole: Those of them that hold whole numbers only.
        gaps: 2 x k: a real column, and the flag that says that its value is missing. Such a flag is fixed.
        most_flags: The most flags that any node has.
    """

    low: Tensor
    high: Tensor
    flags: Tensor
    categories: list[Tensor]
    real: Tensor
    whole: Tensor
    gaps: Tensor
    most_flags: int

    @staticmethod
    def of(data: Data, bounds: str = "column") -> "FeatureSpace":
        """With `bounds="matrix"` all real columns share one range."""
        x = dense_features(data)
        low, high = x.amin(0), x.amax(0)
        whole = x.frac().abs_().amax(0) == 0
        flags = whole & (low == 0) & (high == 1)
        real = (low < high) & ~flags
        if bounds == "matrix" and real.any():
            low, high = torch.where(real, low[real].min(), low), torch.where(real, high[real].max(), high)
        categories, gaps = [], []
        encoders, everything = data.get("schema", {}).get("encoders", {}), torch.arange(len(low), device=x.device)
        for name, span in _spans(data).items() if encoders else ():
            if (encoder := encoders.get(name, {})).get("kind") == "category":
                categories += [everything[span][flags[span]]] if flags[span].any() else []
                flags[span] = False
            elif encoder.get("gaps"):
                gaps.append([span.start, span.start + 1])
                flags[span.start + 1] = False
        counts = x @ flags.float()
        if not encoders and bool((counts == 1).all()):  # one category that came encoded
            categories, flags = [everything[flags]], torch.zeros_like(flags)
        pairs = everything.new_tensor(gaps).view(-1, 2).T
        return FeatureSpace(low, high, flags, categories, real, whole & real, pairs, int(counts.max()))

    @property
    def binary(self) -> Tensor:
        """The columns that a budget of bits can change."""
        return self.flags.index_fill(0, torch.cat([self.gaps[0, :0], *self.categories]), True)

    def missing(self, rows: Tensor) -> Tensor:
        """The cells that stand for a missing value."""
        cells = torch.zeros_like(rows, dtype=torch.bool)
        cells[:, self.gaps[0]] = rows[:, self.gaps[1]] == 1
        return cells

    def validate(self, rows: Tensor) -> None:
        if (outside := ((rows < self.low) | (rows > self.high)).any(0)).any():
            column = int(outside.nonzero()[0])
            raise GraphwardError(
                f"Feature {column} leaves its range, {self.low[column]:.4g} to {self.high[column]:.4g}. "
                "attack.bounds=matrix allows the range of all real features."
            )
        if (rows.frac().ne(0).any(0) & ~self.real & (self.low < self.high)).any():
            raise GraphwardError("A binary feature must stay 0 or 1.")
        if any((rows[:, columns].sum(1) > 1).any() for columns in self.categories):
            raise GraphwardError("A node is given two values of one category.")


def dense_features(data: Data) -> Tensor:
    if data.get("x") is None:
        raise GraphwardError(
            "This graph has no node features to attack or to give to new nodes. Use an attack on edges."
        )
    return node_features(data).to_dense().view(data.num_nodes, -1)


def columns_named(data: Data, names: Sequence[int | str] | None) -> Tensor:
    """A mask of the features that come from these columns of a user's table. Other graphs' features go by number."""
    width = dense_features(data).shape[1]
    mask = torch.full((width,), names is None, device=data.edge_index.device)
    spans = _spans(data)
    for name in names or ():
        if spans and str(name) not in spans:
            raise GraphwardError(f"attack.columns names {name!r}, which is no feature.{suggestion(name, spans)}")
        if not spans and check_count("Each of attack.columns", name) >= width:
            raise GraphwardError(f"attack.columns names {name}, and the features are 0 to {width - 1}.")
        mask[spans[str(name)] if spans else int(name)] = True
    return mask


def _spans(data: Data) -> dict[str, slice]:
    """The features that each column of a user's table became."""
    if not (names := (schema := data.get("schema", {})).get("features")):
        return {}
    from graphward.datasets.files.encoders import feature_spans  # brings in pandas and pyarrow

    spans, width = feature_spans(names, schema.get("encoders", {}))
    if width != data.x.shape[-1]:
        raise GraphwardError("The graph's features no longer match its schema. Delete data.schema, or load it again.")
    return spans
