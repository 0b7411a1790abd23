"""Attacks map a graph and a budget to a `Perturbation`."""

from graphward.support.exports import export_lazily

__getattr__, __dir__ = export_lazily(__name__)
