"""Named graphs, users' files, the generator and splits, all as PyG `Data` in one canonical form."""

from graphward.datasets.loading import load

__all__ = ["load"]
