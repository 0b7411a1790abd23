"""Reading a user's own files.

`formats` picks a reader, each reader returns a `FileContent`, and `source_graph` makes a `Data` of that. Importing
this package brings in pandas and pyarrow, so the other layers import it only when they need it.
"""

from graphward.datasets.files.source_graph import SourceGraph, read_graph

__all__ = ["SourceGraph", "read_graph"]
