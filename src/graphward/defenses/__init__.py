"""Defenses are PyG transforms from a graph to a purified one."""

from graphward.support.exports import export_lazily

__getattr__, __dir__ = export_lazily(__name__)
