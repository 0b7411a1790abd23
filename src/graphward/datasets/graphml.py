"""GraphML, read as a table of nodes and a table of edges, so that its values follow the rules for CSV."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

import numpy as np

from graphward.datasets.content import FileContent
from graphward.datasets.options import NODE_SETTINGS, FileOptions
from graphward.datasets.table import TextTable, text_column
from graphward.datasets.tabular import from_tables
from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.memory import require_memory

_MEMORY_PER_FILE_BYTE = 10
_ID_ATTRIBUTES = {"node": ["id"], "edge": ["source", "target"]}


def read_graphml(path: Path, options: FileOptions) -> FileContent:
    options.refuse_all_but(NODE_SETTINGS, path)
    require_memory(_MEMORY_PER_FILE_BYTE * path.stat().st_size, f"Reading {path}", "CSV and .npz need far less.")
    document = _Document(path)
    with reading(path, "a GraphML file"), path.open("rb") as file:
        document.parser.ParseFile(file)
    return from_tables(document.table("edge"), (0, 1), document.table("node"), 0, options)


@dataclass
class _Key:
    """A declared attribute. Those without a name hold an editor's drawing instructions."""

    name: str
    scope: str
    default: str | None = None


@dataclass
class _Element:
    line: int
    ids: list[str]
    values: dict[str, str] = field(default_factory=dict)


class _Document:
    """Expat, unlike NetworkX, keeps line numbers, the text of values, and edges to nodes that were never declared."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keys: dict[str, _Key] = {}
        self.elements: dict[str, list[_Element]] = {"node": [], "edge": []}
        self.open: list[tuple[str, dict[str, str]]] = []
        self.text: list[str] = []
        self.has_graph = False
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self.text.append
        self.parser.EntityDeclHandler = lambda *_: self._refuse("XML entities are not supported")

    def table(self, kind: str) -> TextTable:
        elements, names = self.elements[kind], list(_ID_ATTRIBUTES[kind])
        columns = [text_column([element.ids[index] for element in elements]) for index in range(len(names))]
        used = {key for element in elements for key in element.values}
        for key, declared in self.keys.items():
            if declared.name and (key in used or (declared.scope in (kind, "all") and declared.default is not None)):
                cells = [element.values.get(key, declared.default or "") for element in elements]
                if declared.name in names[len(_ID_ATTRIBUTES[kind]) :]:
                    # NetworkX declares a name once for each type that its values have.
                    position = len(names) - 1 - names[::-1].index(declared.name)
                    earlier = columns[position].to_pylist()
                    merged = [element.values.get(key, old) for element, old in zip(elements, earlier, strict=True)]
                    columns[position] = text_column(merged)
                else:
                    names.append(declared.name)
                    columns.append(text_column(cells))
        return TextTable(self.path, names, columns, np.array([element.line for element in elements], np.int64))

    def _refuse(self, cause: str) -> NoReturn:
        raise GraphwardError(f"{self.path}, line {self.parser.CurrentLineNumber}: {cause}.")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(" ")[2]
        parent = self.open[-1][0] if self.open else None
        if parent is None and tag != "graphml":
            self._refuse(f"this is <{tag}>, not GraphML")
        if tag == "hyperedge" or (tag == "graph" and self.has_graph):
            self._refuse("hyperedges, nested graphs and several graphs in one file are not supported")
        if tag == "graph":
            self.has_graph = True
        elif (parent, tag) == ("graphml", "key"):
            self.keys[attributes.get("id", "")] = _Key(attributes.get("attr.name", ""), attributes.get("for", "all"))
        elif parent == "graph" and tag in self.elements:
            ids = [attributes.get(attribute, "") for attribute in _ID_ATTRIBUTES[tag]]
            self.elements[tag].append(_Element(self.parser.CurrentLineNumber, ids))
        self.open.append((tag, attributes))
        self.text.clear()

    def _end(self, _: str) -> None:
        tag, attributes = self.open.pop()
        parent, parent_attributes = self.open[-1] if self.open else ("", {})
        if (parent, tag) == ("key", "default"):
            self.keys[parent_attributes.get("id", "")].default = "".join(self.text)
        elif tag == "data" and parent in self.elements:
            if (key := attributes.get("key", "")) not in self.keys:
                self._refuse(f"no <key> declares the data key {key!r}")
            self.elements[parent][-1].values[key] = "".join(self.text)
