"""GraphML, GML, GEXF and adjacency lists, as a table of nodes and one of edges, so that the rules for tables apply."""

import io
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from graphward.datasets.files.content import FileContent
from graphward.datasets.files.options import NODE_SETTINGS, FileOptions
from graphward.datasets.files.table import TextTable, text_column
from graphward.datasets.files.table_files import read_bytes, read_text, suffix_of
from graphward.datasets.files.tabular import from_tables
from graphward.support.collector import collector_paused
from graphward.support.errors import GraphwardError
from graphward.support.files import reading

GRAPH_SUFFIXES = (".graphml", ".xml", ".gml", ".gexf", ".adjlist")

# The ids of a node or edge, and its attributes.
Rows = Sequence[tuple[Sequence[Any], Mapping[str, Any]]]


def read_graph_format(path: Path, options: FileOptions) -> FileContent:
    options.refuse_all_but([*NODE_SETTINGS, "encoding"], path)
    is_graphml = suffix_of(path) in (".graphml", ".xml")
    with reading(path, f"a {'GraphML' if is_graphml else suffix_of(path)} file"), collector_paused():
        nodes, edges = _graphml(path) if is_graphml else _by_networkx(path, options.encoding)
    return from_tables(
        _table(path, "edge", ["source", "target"], edges), (0, 1), _table(path, "node", ["id"], nodes), 0, options
    )


def _table(path: Path, unit: str, id_names: list[str], rows: Rows) -> TextTable:
    names = list(dict.fromkeys(name for _, values in rows for name in values))
    columns = [[str(ids[index]) for ids, _ in rows] for index in range(len(id_names))]
    columns += [[str(values.get(name, "")) for _, values in rows] for name in names]
    return TextTable(path, id_names + names, list(map(text_column, columns)), np.arange(len(rows)) + 1, unit=unit)


def _by_networkx(path: Path, encoding: str) -> tuple[Rows, Rows]:
    import networkx as nx  # slow to import

    suffix = suffix_of(path)
    if suffix == ".gexf":
        graph = nx.read_gexf(io.BytesIO(read_bytes(path)))
    elif suffix == ".gml":
        # Without this key, NetworkX refuses a repeated edge.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", read_text(path, encoding), count=1)
        graph = nx.parse_gml(text, label=None)
    else:
        # NetworkX would end a line at the # inside an id, and fails on an empty one.
        lines = [
            line.partition(" # ")[0]
            for line in read_text(path, encoding).splitlines()
            if line.strip() and not line.startswith("#")
        ]
        graph = nx.parse_adjlist(lines, comments="\0", create_using=nx.MultiDiGraph)
    # In GML and GEXF, `label` is as a rule a node's name. GML's own ids are only numbers, so there it is the id.
    names = [values.get("label") for values in graph.nodes.values()]
    are_names = len(set(map(str, names))) == len(names)
    counts = Counter(map(str, names))
    for node, values in graph.nodes.items() if suffix == ".gexf" and not are_names else ():
        if values.get("label") == node and counts[node] == 1:  # as NetworkX writes a node without one
            del values["label"]
    ids = dict(zip(graph, names if are_names and suffix == ".gml" and None not in names else graph, strict=True))
    drawing = {"viz", "graphics", "LabelGraphics", "spells", *(["label"] if are_names else [])}

    def data_of(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in drawing}

    defaults = graph.graph.get("node_default", {})
    nodes = [([ids[node]], defaults | data_of(values)) for node, values in graph.nodes.items()]
    return nodes, [([ids[source], ids[target]], values) for source, target, values in graph.edges(data=True)]


def _parsed(path: Path) -> tuple[ElementTree.Element, dict[ElementTree.Element, dict[str, str]]]:
    """The tree, and apart from it the texts of each node and edge by key: as elements they take far more memory."""
    contents = {}
    for _, element in ElementTree.iterparse(io.BytesIO(read_bytes(path))):
        if element.tag.endswith(("node", "edge")):
            data = f"{element.tag[:-4]}data"
            own = (each for each in element if each.tag == data)
            contents[element] = {sys.intern(each.get("key", "")): each.text or "" for each in own}
            element[:] = [each for each in element if each.tag != data]
    return element, contents  # the root ends last


def _graphml(path: Path) -> tuple[Rows, Rows]:
    """NetworkX would reorder the edges, respell the values, and invent the nodes that the file does not declare."""
    root, contents = _parsed(path)
    space, _, tag = root.tag.rpartition("}")
    space += "}" * bool(space)
    graphs = list(root.iter(f"{space}graph"))
    if tag != "graphml":
        raise GraphwardError(f"{path}: this is <{tag}>, not GraphML.")
    if len(graphs) != 1 or graphs[0].find(f"{space}hyperedge") is not None:
        raise GraphwardError(f"{path}: hyperedges, nested graphs and several graphs in one file are not supported.")
    # Keys without a name hold an editor's drawing instructions.
    keys = root.findall(f"{space}key")
    names = {key.get("id"): key.get("attr.name", "") for key in keys}

    def rows(kind: str, *id_names: str) -> Rows:
        defaults = {
            name: default
            for key in keys
            if key.get("for", "all") in (kind, "all") and (name := names[key.get("id")])
            if (default := key.findtext(f"{space}default")) is not None
        }
        found = []
        for element in graphs[0].iterfind(space + kind):
            values = {name: text for key, text in contents.pop(element).items() if (name := names[key])}
            found.append(([element.get(name, "") for name in id_names], defaults | values))
        return found

    try:
        return rows("node", "id"), rows("edge", "source", "target")
    except KeyError as error:
        raise GraphwardError(f"{path}: no <key> declares the data key {error}.") from error
