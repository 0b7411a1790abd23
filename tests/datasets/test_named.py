import gzip
import io
import subprocess
import sys
import zipfile
from importlib import import_module
from inspect import signature

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import yaml

from graphward import GraphwardError, load
from graphward.datasets import large
from graphward.datasets.download import known_files
from graphward.datasets.files.options import FileOptions
from graphward.datasets.named import NAMES
from graphward.graph.edges import both_directions, pairs_of
from graphward.graph.homophily import edge_homophily
from graphward.graph.labels import MASKS
from graphward.support.folders import CONF

# Part of the names of its files; nodes, edges, features, classes and edge homophily.
GRAPHS = {
    "cora": ("graphs/cora.", 2485, 5069, 1433, 7, 0.80),
    "citeseer": ("graphs/citeseer.", 2110, 3668, 3703, 6, 0.74),
    "cora_ml": ("graphs/cora_ml.", 2810, 7981, 2879, 7, 0.78),
    "polblogs": ("graphs/polblogs.", 1222, 16714, 1222, 2, 0.91),
    "pubmed": ("planetoid/", 19717, 44324, 500, 3, 0.80),
    "photo": ("_photo.", 7487, 119043, 745, 8, 0.83),
    "computers": ("_computers.", 13381, 245778, 767, 10, 0.78),
    "coauthor_cs": ("_cs.", 18333, 81894, 6805, 15, 0.81),
    "coauthor_physics": ("_phy.", 34493, 247962, 8415, 5, 0.93),
}


def files_of(name):
    return [path for path in known_files() if GRAPHS[name][0] in path or f"splits/{name}_prognn" in path]


def counts(data):
    pairs = pairs_of(data)
    classes = int(data.y.max()) + 1
    return data.num_nodes, pairs.shape[1], data.x.shape[1], classes, round(edge_homophily(pairs, data.y), 2)


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs_have_the_published_counts_and_the_canonical_form(real_data, name):
    data = load(name, root=real_data(*files_of(name)))
    assert counts(data) == GRAPHS[name][1:]
    assert set(data.keys()) == {"x", "edge_index", "y", "num_nodes", "name", *MASKS} and data.name == name
    assert torch.equal(data.edge_index, both_directions(pairs_of(data), data.num_nodes))
    assert (data.x.dtype, data.y.dtype, data.train_mask.dtype) == (torch.float32, torch.long, torch.bool)
    assert [float(data[key].float().mean()) for key in MASKS] == pytest.approx([0.1, 0.1, 0.8], abs=0.002)


def test_blogcatalog_loads_as_a_users_file(real_data):
    path = real_data("graphs/blogcatalog.npz") / "graphs/blogcatalog.npz"
    assert counts(load(path)) == (5196, 171743, 8189, 7, 0.40)


@pytest.mark.parametrize("name", ["cora", "citeseer", "polblogs", "pubmed"])
def test_node_order_matches_the_published_attacks(real_data, name):
    attacked = f"prognn/meta/{name}_meta_adj_0.05.npz"
    root = real_data(attacked, *files_of(name))
    clean = set(map(tuple, pairs_of(load(name)).T.tolist()))
    flips = clean ^ set(zip(*sp.triu(sp.load_npz(root / attacked), 1).nonzero(), strict=True))
    assert len(flips) / len(clean) == pytest.approx(0.05, abs=0.005)


def test_pubmeds_features_and_labels_are_those_that_pyg_reads(real_data):
    from torch_geometric.io import read_planetoid_data

    root = real_data("planetoid/ind.pubmed.x", "planetoid/ind.pubmed.y", *files_of("pubmed"))
    ours, theirs = load("pubmed"), read_planetoid_data(str(root / "planetoid"), "pubmed")
    assert torch.equal(ours.x, theirs.x) and torch.equal(ours.y, theirs.y)


def test_the_whole_of_cora_gets_a_random_split(real_data):
    real_data(*files_of("cora"))
    assert (int(load("cora").train_mask.sum()), load("cora", largest_component=False).num_nodes) == (247, 2708)
    with pytest.raises(GraphwardError, match="largest_component=true"):
        load("cora", largest_component=False, split="prognn")
    with pytest.raises(GraphwardError, match=r"split\.seed=1 would have no effect.*split=random"):
        load("cora", split_seed=1)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(GraphwardError, match="Did you mean citeseer"):
        load("citeser")


def write_zip(path, members):
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture
def tiny_arxiv(tmp_path, monkeypatch):
    tables = {
        "raw/edge": "0,1\n2,1\n3,2\n",
        "raw/num-node-list": "4\n",
        "raw/num-edge-list": "3\n",
        "raw/node-feat": "0.5,1\n0,2\n0,3\n0,4\n",
        "raw/node-label": "1\n0\n1\n0\n",
        "raw/node_year": "2017\n2018\n2019\n2016\n",
        "split/time/train": "0\n3\n",
        "split/time/valid": "1\n",
        "split/time/test": "2\n",
    }
    members = {f"arxiv/{name}.csv.gz": gzip.compress(text.encode()) for name, text in tables.items()}
    write_zip(tmp_path / "ogb/arxiv.zip", members | {"arxiv/RELEASE_v1.txt": ""})
    monkeypatch.setitem(large.COUNTS, "arxiv", (4, 3, 2))
    return tmp_path


def test_arxiv_loads_twice_in_silence_with_its_official_split(tiny_arxiv, capsys):
    for data in load("arxiv", root=tiny_arxiv), load("arxiv", root=tiny_arxiv):
        assert pairs_of(data).tolist() == [[0, 1, 2], [1, 2, 3]]
        assert (data.x[0].tolist(), data.y.tolist()) == ([0.5, 1], [1, 0, 1, 0])
        assert [data[key].nonzero().flatten().tolist() for key in MASKS] == [[0, 3], [1], [2]]
    assert capsys.readouterr() == ("", "")
    assert [path.name for path in (tiny_arxiv / "ogb").iterdir()] == ["arxiv.zip"]
    assert sys.modules["ogb.version"].check_outdated is None


def test_an_archive_with_other_counts_is_refused(tiny_arxiv, monkeypatch):
    monkeypatch.setitem(large.COUNTS, "arxiv", (5, 3, 2))
    with pytest.raises(GraphwardError, match=r"arxiv\.zip is damaged.*\(4, 3, 2\)"):
        load("arxiv", root=tiny_arxiv)


def test_arxiv_without_ogb_says_what_to_install(tiny_arxiv, monkeypatch):
    monkeypatch.setitem(sys.modules, "ogb.nodeproppred", None)
    with pytest.raises(GraphwardError, match=r"graphward\[ogb\]"):
        load("arxiv", root=tiny_arxiv)


def test_reddit_has_standardised_features_and_its_official_split(tmp_path, monkeypatch):
    nodes, edges = io.BytesIO(), io.BytesIO()
    np.savez(nodes, feature=[[100, 7], [300, 7], [100, 7], [300, 7]], label=[0, 1, 1, 0], node_types=[1, 2, 3, 1])
    sp.save_npz(edges, sp.coo_matrix(np.eye(4, k=1) + np.eye(4, k=-1)))
    write_zip(
        tmp_path / "reddit/reddit.zip", {"reddit_data.npz": nodes.getvalue(), "reddit_graph.npz": edges.getvalue()}
    )
    monkeypatch.setitem(large.COUNTS, "reddit", (4, 6, 2))
    data = load("reddit", root=tmp_path)
    assert data.x.tolist() == [[-1, 0], [1, 0], [-1, 0], [1, 0]]
    assert pairs_of(data).tolist() == [[0, 1, 2], [1, 2, 3]]
    assert [data[key].nonzero().flatten().tolist() for key in MASKS] == [[0, 3], [1], [2]]


@pytest.mark.parametrize(
    "option", [f"dataset/{name}" for name in ("synthetic", "file", "grb_cora", *NAMES)] + ["split/*"]
)
def test_configs_have_the_defaults_of_their_functions(option):
    paths = list(CONF.glob(f"{option}.yaml"))
    assert paths
    for path in paths:
        config = yaml.safe_load(path.read_text())
        module, _, function = config.pop("_target_").rpartition(".")
        parameters = signature(getattr(import_module(module), function)).parameters
        defaults = vars(FileOptions()) | {name: parameter.default for name, parameter in parameters.items()}
        defaults |= {"name": path.stem, "root": "${paths.data}"} | ({"path": "???"} if "split" in option else {})
        assert config == {key: defaults[key] for key in config}


def test_loading_a_generated_graph_imports_no_table_or_download_library():
    code = (
        "import sys, torch_geometric; before = set(sys.modules); import graphward; graphward.load('synthetic');"
        "print(sorted({'pandas', 'pyarrow', 'networkx', 'pooch', 'ogb'} & set(sys.modules) - before))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
