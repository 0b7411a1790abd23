import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from graphward import GraphwardError, load
from graphward.datasets.splits import auto_split, file_split, prognn_split, random_split
from graphward.graph.labels import MASKS


def labelled(y):
    return Data(y=torch.tensor(y), num_nodes=len(y), name="file")


def test_the_random_split_is_stratified_seeded_and_leaves_its_input_alone():
    data = labelled([0] * 300 + [1] * 100)
    split = random_split(data)
    assert [split.y[split[key]].bincount().tolist() for key in MASKS] == [[30, 10], [30, 10], [240, 80]]
    assert torch.equal(split.train_mask, auto_split(data).train_mask)
    assert not torch.equal(split.train_mask, random_split(data, seed=0).train_mask)
    assert torch.equal(random_split(data, seed=0).train_mask, auto_split(data, seed=0).train_mask)
    assert "train_mask" not in data


@given(
    y=st.lists(st.integers(-1, 4), min_size=1, max_size=25).filter(lambda y: max(y) >= 0), train=st.floats(0.01, 0.8)
)
def test_on_tiny_graphs_every_class_trains_and_every_labelled_node_is_in_one_part(y, train):
    split = random_split(labelled(y), train=train)
    classes = set(y) - {-1}
    assert torch.equal(sum(split[key].long() for key in MASKS), (split.y >= 0).long())
    assert set(split.y[split.train_mask].tolist()) == classes
    assert bool(split.val_mask.any()) == (sum(label >= 0 for label in y) > len(classes))
    assert set(split.y[split.test_mask].tolist()) >= {label for label in classes if y.count(label) >= 3}


def test_a_graph_without_labels_passes_through_auto_alone():
    data = Data(num_nodes=3)
    assert auto_split(data).keys() == ["num_nodes"]
    with pytest.raises(GraphwardError, match="needs labels"):
        random_split(data)


def test_auto_keeps_a_graphs_own_split_and_refuses_a_seed_for_it():
    own = random_split(labelled([0, 1] * 20), seed=3)
    assert torch.equal(auto_split(own).train_mask, own.train_mask)
    with pytest.raises(GraphwardError, match="split=random"):
        auto_split(own, seed=3)
    own.val_mask = torch.zeros(40, dtype=torch.bool)
    with pytest.raises(GraphwardError, match="no labelled validation node"):
        auto_split(own)


def test_a_split_from_a_file(tmp_path):
    path = tmp_path / "split.json"
    path.write_text(json.dumps({"idx_train": [3, 0], "idx_val": [1], "idx_test": [2]}), encoding="utf-8-sig")
    split = file_split(labelled([0, 1, 0, -1]), path)
    assert [split[key].nonzero().flatten().tolist() for key in MASKS] == [[0], [1], [2]]
    assert int(load("synthetic", split=path).train_mask.sum()) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"idx_train": [0], "idx_val": [1]', "not a split"),
        ("[[0], [1], [2]]", "no list idx_train"),
        ('{"idx_train": [0], "idx_val": [1], "idx_test": [3]}', "idx_test holds 3.*0 to 2"),
        ('{"idx_train": [true], "idx_val": [1], "idx_test": [2]}', "idx_train holds True"),
        ('{"idx_train": [0], "idx_val": [1], "idx_test": [1]}', "more than one.*node 1"),
        ('{"idx_train": [], "idx_val": [1], "idx_test": [2]}', "no labelled training node"),
    ],
)
def test_bad_split_files(tmp_path, text, message):
    (tmp_path / "split.json").write_text(text)
    with pytest.raises(GraphwardError, match=rf"split\.json.*{message}"):
        file_split(labelled([0, 1, 0]), tmp_path / "split.json")


def test_bad_settings():
    data = labelled([0, 1] * 5)
    for call, message in [
        (lambda: random_split(data, seed=-1), "split.seed"),
        (lambda: random_split(data, train=0.6, val=0.4), "no test nodes"),
        (lambda: prognn_split(data), "exists for cora"),
        (lambda: load("synthetic", split="radnom"), "split must be"),
        (lambda: load("synthetic", split="prognn", split_seed=1), "no effect"),
    ]:
        with pytest.raises(GraphwardError, match=message):
            call()
