"""Models are built as `Model(in_channels, out_channels, ...)` and map (x, edge_index, edge_weight) to logits."""

from graphward.support.exports import export_lazily

__getattr__, __dir__ = export_lazily(__name__)
