"""Loading benchmark graphs, generated graphs and your own files, each as a PyG `Data` with a split."""

from graphward.datasets.loading import load

__all__ = ["load"]
