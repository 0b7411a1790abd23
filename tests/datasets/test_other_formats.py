import os
import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from graphward import GraphwardError, load
from graphward.datasets import canonical
from graphward.datasets.files import read_graph
from graphward.datasets.planetoid import unpickle
from graphward.graph.edges import pairs_of

ADJACENCY = [[1, 2.5, 0], [0, 0, 1], [0, 1, 0]]
FEATURES = [[1, 0], [0, 2], [0, 0]]
EDGE_INDEX = torch.tensor([[0, 1, 2], [1, 2, 1]])
PAIRS = [[0, 1], [1, 2]]


class MakesFolder:
    """Leaves a trace if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def csr_parts(prefix, rows):
    matrix = sp.csr_array(np.array(rows))
    return {f"{prefix}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


@pytest.fixture
def npz(tmp_path):
    def save(**changes):
        parts = csr_parts("adj", ADJACENCY) | csr_parts("attr", FEATURES) | {"labels": [1, 0, -1]} | changes
        np.savez(tmp_path / "g.npz", **{key: value for key, value in parts.items() if value is not None})
        return tmp_path / "g.npz"

    return save


@pytest.fixture
def pt(tmp_path):
    def save(**values):
        torch.save(Data(**{"edge_index": EDGE_INDEX, "x": torch.tensor(FEATURES)} | values), tmp_path / "g.pt")
        return tmp_path / "g.pt"

    return save


def test_npz_keeps_weights_in_the_table_and_out_of_the_graph(npz):
    graph = read_graph(npz())
    assert (pairs_of(graph.data).tolist(), graph.data.x.tolist(), graph.data.y.tolist()) == (
        PAIRS,
        FEATURES,
        [1, 0, -1],
    )
    assert graph.data.x.dtype == torch.float32 and graph.data.edge_attrs() == ["edge_index"]
    assert list(graph.edge_table["weight"]) == ["1", "2.5", "1", "1"]


def test_scipys_own_npz_is_a_graph_without_features(tmp_path):
    sp.save_npz(tmp_path / "g.npz", sp.coo_array(np.array(ADJACENCY)))
    data = load(tmp_path / "g.npz")
    assert pairs_of(data).tolist() == PAIRS and data.x is None


def test_features_too_wide_to_be_dense_stay_sparse(npz):
    data = read_graph(npz(attr_shape=(3, canonical.MAX_DENSE_CELLS))).data
    assert data.x.is_sparse and (data.x.indices().tolist(), data.x.values().tolist()) == ([[0, 1], [0, 1]], [1, 2])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"adj_indptr": None}, "lacks adj_indptr"),
        ({"adj_indices": [0, 1, 2, 99]}, "damaged"),
        ({"adj_shape": (3, 4)}, "square"),
        ({"labels": [0, 1]}, "labels have shape"),
        ({"labels": [0.5, 1, 2]}, "fractional"),
        ({"attr_data": [np.nan, 1]}, "NaN"),
        (csr_parts("attr", FEATURES[:2]), "features have shape"),
    ],
)
def test_bad_npz(npz, changes, message):
    with pytest.raises(GraphwardError, match=rf"g\.npz.*{message}"):
        read_graph(npz(**changes))


def test_no_reader_runs_code_from_a_file(tmp_path, npz, pt):
    trace = tmp_path / "ran"
    assert read_graph(npz(names=np.array([MakesFolder(trace)]))).data.num_nodes == 3
    (tmp_path / "ind.pubmed.x").write_bytes(pickle.dumps(MakesFolder(trace)))
    for read, path in [
        (read_graph, npz(labels=np.array([MakesFolder(trace)] * 3))),
        (read_graph, pt(extra=MakesFolder(trace))),
        (unpickle, tmp_path / "ind.pubmed.x"),
    ]:
        with pytest.raises(GraphwardError, match=path.name):
            read(path)
    assert not trace.exists()


def test_truncated_binary_files_are_named(npz, pt):
    for path in npz(), pt():
        path.write_bytes(path.read_bytes()[:300])
        with pytest.raises(GraphwardError, match=f"{path.name} is damaged"):
            read_graph(path)


def test_pt_loads_twice_with_safe_loading(pt):
    x, y = torch.tensor(FEATURES).to_sparse(), torch.tensor([[1.0], [0], [torch.nan]])
    path = pt(x=x, y=y, edge_weight=torch.tensor([0.1, 2, 2]), edge_attr=torch.arange(6).view(3, 2))
    allowed = set(torch.serialization.get_safe_globals())
    for graph in read_graph(path), read_graph(path):
        assert (pairs_of(graph.data).tolist(), graph.data.x.tolist()) == (PAIRS, FEATURES)
        assert graph.data.y.tolist() == [1, 0, -1] and graph.data.edge_attrs() == ["edge_index"]
        assert graph.edge_table.iloc[0].to_dict() == {"edge_weight": "0.1", "edge_attr_0": "0", "edge_attr_1": "1"}
    assert set(torch.serialization.get_safe_globals()) == allowed


def test_a_loaded_graph_survives_torch_save(tmp_path):
    data = load("synthetic", nodes=50, degree=2, features=50)
    torch.save(data, tmp_path / "g.pt")
    graph = read_graph(tmp_path / "g.pt")
    assert all(torch.equal(graph.data[key], data[key]) for key in ("x", "edge_index", "y", *canonical.MASKS))
    assert list(graph.edge_table) == []


def test_one_of_several_splits_is_chosen_or_none_is_used(pt, caplog):
    part = torch.tensor([[0, 1], [1, 2], [2, 0]])
    path = pt(y=torch.zeros(3).long(), train_mask=part == 0, val_mask=part == 1, test_mask=part == 2)
    assert load(path, split_column=1).train_mask.tolist() == [False, False, True]
    assert load(path).train_mask.shape == (3,) and "dataset.split_column" in caplog.text
    with pytest.raises(GraphwardError, match="split_column must be below 2"):
        load(path, split_column=2)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"edge_index": EDGE_INDEX.T}, "two rows"),
        ({"edge_index": EDGE_INDEX + 1}, "edge 1 joins.*2 edge.*drop_unknown"),
        ({"y": torch.eye(3)}, "labels have shape"),
        ({"y": torch.arange(3), "train_mask": torch.tensor([0, 2])}, "train_mask must hold true or false"),
        ({"y": torch.arange(3), "train_mask": torch.ones(3), "val_mask": torch.ones(3)}, "more than one"),
    ],
)
def test_bad_pt(pt, values, message):
    with pytest.raises(GraphwardError, match=message):
        read_graph(pt(**values))


def test_graphml_as_networkx_writes_it(tmp_path):
    source = nx.MultiDiGraph(node_default={"flag": False})
    source.add_node("007", label="cat", size=1, flag=True)
    source.add_node("7", label="dog", size=2.5)
    source.add_node("a&b", size=3)
    source.add_edges_from([("007", "7", {"weight": 0.5}), ("007", "7", {"weight": 2}), ("a&b", "7", {})])
    nx.write_graphml(source, tmp_path / "g.graphml")
    graph = read_graph(tmp_path / "g.graphml")
    assert (list(graph.ids), pairs_of(graph.data).tolist(), graph.data.y.tolist()) == (list(source), PAIRS, [0, 1, -1])
    assert sorted(graph.data.x.T.tolist()) == [[1, 0, 0], [1, 2.5, 3]]
    assert list(graph.edge_table["weight"]) == ["0.5", "2", ""]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<edge source="a" target="z"/>', "edge 1: 'z' is not a node.*drop_unknown"),
        ('<node id="a"/>', "node 3: the id 'a' is already on node 1"),
        ('<node id="c"><data key="k"/></node>', "no <key>"),
        ('<node id="c"><graph/></node>', "nested graphs"),
        ("<edge", "damaged.*line 4"),
    ],
)
def test_bad_graphml(tmp_path, body, message):
    (tmp_path / "g.graphml").write_text(f'<graphml><graph>\n<node id="a"/><node id="b"/>\n{body}\n</graph></graphml>')
    with pytest.raises(GraphwardError, match=message):
        read_graph(tmp_path / "g.graphml")
