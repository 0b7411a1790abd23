import numpy as np
import pytest
import torch
from commands import TINY, command, records
from graphs import small_graph
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj

from graphward import GraphwardError, load
from graphward.attacks import DICE
from graphward.threats import Perturbation


def save_as_on_a_gpu(tensor, path):
    torch.save(tensor, path, _use_new_zipfile_serialization=False)
    stored = path.read_bytes()
    assert b"X\x03\x00\x00\x00cpu" in stored
    path.write_bytes(stored.replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0"))


SAVED = {
    "edge_index.pt": torch.save,
    "gpu.pt": save_as_on_a_gpu,
    "sparse.pt": lambda edges, path: torch.save(to_dense_adj(edges, max_num_nodes=200)[0].to_sparse(), path),
    "data.pt": lambda edges, path: torch.save(Data(edge_index=edges), path),
    "dense.npy": lambda edges, path: np.save(path, to_dense_adj(edges, max_num_nodes=200)[0]),
    "rows.npy": lambda edges, path: np.save(path, edges.T.int()),
}


@pytest.mark.parametrize("name", SAVED)
def test_an_attacked_graph_is_replayed_from_any_array(tmp_path, name):
    made = DICE()(data := small_graph(), 30)
    SAVED[name](made.apply(data).edge_index, tmp_path / name)
    assert sorted(Perturbation.load(tmp_path / name, data).flips.T.tolist()) == sorted(made.flips.T.tolist())


def test_flips_alone_are_not_taken_for_the_graph(tmp_path):
    torch.save(DICE()(data := small_graph(), 30).flips, tmp_path / "flips.pt")
    with pytest.raises(GraphwardError, match="whole attacked graph"):
        Perturbation.load(tmp_path / "flips.pt", data)


def test_the_targets_of_a_file_can_be_named(tmp_path):
    data = load("synthetic", nodes=120, features=30, classes=3)
    torch.save(DICE()(data, 30).apply(data).edge_index, tmp_path / "a.pt")
    ended = command(tmp_path, *TINY, "attack=file", "attack.path=a.pt", "attack.targets=[3,17]", "defense=none")
    (record,) = records(tmp_path).values()
    assert [row["node"] for row in record["targets"]] == [3, 17], ended.err
    assert (record["attack"]["protocol"], record["attack"]["flips"]) == ("joint", 30)
