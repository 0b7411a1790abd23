"""The same small graph in every format, and the ways in which its files may lie."""

import gzip
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from scipy.io import savemat

from graphward import GraphwardError, load
from graphward.datasets.files import read_graph
from graphward.graph.edges import pairs_of

ENDS = np.array([[0, 1], [0, 2], [0, 4], [1, 2], [2, 3], [3, 4]])
X, Y = np.array([[0, 1, 1], [0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 1]]), np.array([1, 0, 1, 0, 1])
EDGES = pd.DataFrame(ENDS, columns=["source", "target"])
NODES = pd.DataFrame({"id": range(5), "label": Y, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]})


def network(label="label"):
    graph = nx.Graph()
    graph.add_nodes_from((row.pop("id"), row) for row in NODES.rename(columns={"label": label}).to_dict("records"))
    graph.add_edges_from(ENDS.tolist())
    return graph


def tables(write, suffix, stems=("edges", "nodes")):
    def save(folder):
        for table, stem in zip((EDGES, NODES), stems, strict=True):
            write(table, folder / f"{stem}{suffix}", index=False)

    return save


def workbook(folder, names=("Edges", "Nodes")):
    with pd.ExcelWriter(folder / "g.xlsx") as file:
        for table, sheet in zip((EDGES, NODES), names, strict=True):
            pd.DataFrame([["Exported in May"]]).to_excel(file, sheet_name=sheet, header=False, index=False)
            table.to_excel(file, sheet_name=sheet, startrow=2, startcol=1, index=False)
    return folder / "g.xlsx"


def with_notes(table, path, index):
    with pd.ExcelWriter(path) as file:
        pd.DataFrame([["About this export"]]).to_excel(file, sheet_name="Read me")
        table.to_excel(file, index=index)


def geom_gcn(name, cell):
    def save(folder):
        (folder / "out1_graph_edges.txt").write_text("node_id\tnode_id\n" + "".join(f"{u}\t{v}\n" for u, v in ENDS))
        rows = [f"{node}\t{','.join(map(str, cell(X[node])))}\t{Y[node]}\n" for node in range(5)]
        (folder / "out1_node_feature_label.txt").write_text(f"node_id\t{name}\tlabel\n" + "".join(rows))

    return save


def parquet_with_vectors(folder):
    EDGES.astype(float).to_parquet(folder / "edges.parquet")
    NODES[["id", "label"]].assign(embedding=X.tolist()).set_index("id").to_parquet(folder / "nodes.parquet")


def matlab(folder):
    adjacency = sp.csc_array((np.ones(6), tuple(ENDS.T)), shape=(5, 5))
    savemat(folder / "g.mat", {"Network": adjacency + adjacency.T, "Attributes": X, "Label": np.eye(2)[Y]})


SAVED = {
    "gzip": tables(pd.DataFrame.to_csv, ".csv.gz"),
    "singular names": tables(pd.DataFrame.to_csv, ".csv", ("edge", "node")),
    "own names": tables(pd.DataFrame.to_csv, ".csv", ("follows", "users")),
    "parquet": tables(pd.DataFrame.to_parquet, ".parquet"),
    "parquet with vectors": parquet_with_vectors,
    "xlsx": tables(pd.DataFrame.to_excel, ".xlsx"),
    "workbook": workbook,
    "workbook with own names": lambda folder: workbook(folder, ("Payments", "Accounts")),
    "xlsx with notes": tables(with_notes, ".xlsx"),
    "graphml.gz": lambda folder: nx.write_graphml(network(), folder / "g.graphml.gz"),
    "gml": lambda folder: nx.write_gml(network("kind"), folder / "g.gml"),
    "gexf": lambda folder: nx.write_gexf(network("kind"), folder / "g.gexf"),
    "matlab": matlab,
    "yandex": lambda folder: np.savez(folder / "g.npz", edges=ENDS, node_features=X, node_labels=Y),
    "geom-gcn": geom_gcn("feature", list),
    "geom-gcn's word numbers": geom_gcn("feature(feature_amount:2)", np.flatnonzero),
}


@pytest.mark.parametrize("layout", SAVED)
def test_every_layout_gives_the_same_graph(tmp_path, layout):
    options = {"label_column": "kind"} if layout in ("gml", "gexf") else {}
    graph = read_graph(SAVED[layout](tmp_path) or tmp_path, **options)
    assert list(graph.ids) == list("01234")
    assert (pairs_of(graph.data).T.tolist(), graph.data.x.tolist()) == (ENDS.tolist(), X.tolist())
    assert graph.data.y.tolist() == Y.tolist()


def test_an_adjacency_list_keeps_lone_nodes_and_hashes(tmp_path):
    (tmp_path / "g.adjlist").write_text("# a comment\na b c#\n\nb c#\nlone\n")
    graph = read_graph(tmp_path / "g.adjlist")
    assert (list(graph.ids), pairs_of(graph.data).tolist()) == (["a", "b", "c#", "lone"], [[0, 0, 1], [1, 2, 2]])


def test_gml_keeps_repeated_edges(tmp_path):
    edge = "edge [ source 0 target 1 w %d ]"
    (tmp_path / "g.gml").write_text(f'graph [ node [ id 0 label "a" ] node [ id 1 label "b" ] {edge % 1} {edge % 2} ]')
    graph = read_graph(tmp_path / "g.gml")
    assert (list(graph.ids), list(graph.edge_table["w"]), graph.data.y) == (["a", "b"], ["1", "2"], None)


@pytest.mark.parametrize("name", ["edges.csv.gz", "edges.parquet", "edges.xlsx", "g.gml", "g.gexf", "g.mat"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"source,target\n1,2\n")[:20])
    with pytest.raises(GraphwardError, match=name):
        read_graph(tmp_path / name)


@pytest.mark.parametrize("name", ["features.csv", "target.csv", "user_labels.parquet", "features.json"])
def test_a_file_about_the_nodes_is_not_passed_over(tmp_path, name):
    EDGES.to_csv(tmp_path / "edges.csv", index=False)
    (tmp_path / name).touch()
    for path in tmp_path, tmp_path / "edges.csv":
        with pytest.raises(GraphwardError, match=f"{name}.*dataset.nodes_file"):
            read_graph(path)
    assert read_graph(edges=tmp_path / "edges.csv").data.num_nodes == 5


def test_a_second_table_of_edges_is_not_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "g.xlsx") as file:
        EDGES.to_excel(file, index=False)
        EDGES.to_excel(file, sheet_name="More", index=False, header=False)
    for name in ("edges.csv", "edges_2.csv"):
        EDGES.to_csv(tmp_path / name, index=False)
    with pytest.raises(GraphwardError, match="has the sheets Sheet1, More"):
        read_graph(tmp_path / "g.xlsx")
    (tmp_path / "g.xlsx").unlink()
    with pytest.raises(GraphwardError, match=r"both edges.csv and edges_2.csv"):
        read_graph(tmp_path)


def test_large_ids_are_the_same_as_integers_and_as_floats(tmp_path):
    (EDGES + 10**11).astype({"target": float}).assign(raw=[{"a": 1}] * 6).to_parquet(tmp_path / "edges.parquet")
    assert read_graph(tmp_path).data.num_nodes == 5


def test_files_and_columns_can_be_named(tmp_path):
    EDGES.set_axis(["b", "a"], axis=1).assign(n=7)[["n", "b", "a"]].to_csv(tmp_path / "one.csv", index=False)
    NODES.rename(columns={"id": "key", "label": "kind"}).to_csv(tmp_path / "two.csv", index=False)
    columns = {"source_column": "b", "target_column": "a", "id_column": "key", "label_column": "kind"}
    for files in (
        {"edges": tmp_path / "one.csv", "nodes_file": tmp_path / "two.csv"},
        {"name_or_path": tmp_path, "edges": "one.csv", "nodes_file": "two.csv"},
    ):
        data = load(**files, **columns)
        assert (pairs_of(data).T.tolist(), data.x.tolist(), data.y.tolist()) == (ENDS.tolist(), X.tolist(), Y.tolist())


@pytest.mark.parametrize(
    ("rows", "directed", "weights"),
    [
        ("a,b,10\nb,a,9000\na,b,25\nb,c,7\nc,c,1", True, {"ab": 35, "ba": 9000, "bc": 7}),
        ("a,b,10\nb,a,9000\na,b,25\nb,c,7\nc,c,1", False, {"ab": 9035, "ba": 9035, "bc": 7, "cb": 7}),
        ("a,b,2\nb,a,2", False, {"ab": 2, "ba": 2}),
    ],
)
def test_direction_and_weights_reach_the_graph_on_request(folder, rows, directed, weights):
    graph = read_graph(folder(edges=f"source,target,amount\n{rows}\n"), directed=directed, weight_column="amount")
    edges = ("".join(graph.ids[ends]) for ends in graph.data.edge_index.T.tolist())
    assert dict(zip(edges, graph.data.edge_weight.tolist(), strict=True)) == weights


def test_a_negative_weight_is_refused(folder):
    with pytest.raises(GraphwardError, match="edge 2: the weight '-1'"):
        read_graph(folder(edges="source,target,w\na,b,1\nb,c,-1\n"), weight_column="w")


@pytest.mark.parametrize("form", ["json", "npy folder", "one npy", "pt", "npz of masks"])
def test_a_saved_split_in_any_form(tmp_path, form):
    parts = {"train": [0, 1], "val": [2], "test": [3, 4]}
    for part, nodes in parts.items():
        np.save(tmp_path / f"idx_{part}.npy", nodes)
    (tmp_path / "s.json").write_text(json.dumps({f"idx_{part}": nodes for part, nodes in parts.items()}))
    torch.save({part.replace("val", "valid"): torch.tensor(nodes) for part, nodes in parts.items()}, tmp_path / "s.pt")
    np.savez(tmp_path / "s.npz", **{f"{part}_mask": np.isin(range(100), nodes) for part, nodes in parts.items()})
    name = {"json": "s.json", "npy folder": "", "one npy": "idx_train.npy", "pt": "s.pt", "npz of masks": "s.npz"}[form]
    data = load("synthetic", nodes=100, split=tmp_path / name)
    assert {part: data[f"{part}_mask"].nonzero().flatten().tolist() for part in parts} == parts


@pytest.mark.parametrize(
    ("name", "stem", "nodes", "edges"),
    [
        ("chameleon", "chameleon_filtered", 890, 8_854),
        ("squirrel", "squirrel_filtered", 2_223, 46_998),
        ("actor", "actor", 7_600, 26_659),
        ("minesweeper", "minesweeper", 10_000, 39_402),
        ("tolokers", "tolokers", 11_758, 519_000),
    ],
)
def test_heterophilous_graphs_have_their_published_counts_and_splits(real_data, name, stem, nodes, edges):
    masks = np.load(real_data(f"heterophilous/{stem}.npz") / f"heterophilous/{stem}.npz")["val_masks"]
    data = load(name, split_column=9)
    assert (data.num_nodes, data.num_edges, data.val_mask.tolist()) == (nodes, 2 * edges, masks[9].tolist())
