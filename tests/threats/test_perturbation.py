import numpy as np
import pytest
import torch
from graphs import edge_set, graph_of, small_graph
from scipy.sparse import load_npz
from torch_geometric.data import Data

import graphward
from graphward import Budget, Classifier, GraphwardError, Threat, evaluate
from graphward.attacks import DICE, FromFile, Perturbation, Published, Random

PATH = graph_of([(0, 1), (1, 2)], 4)


def test_a_flip_inserts_or_deletes_both_directions():
    perturbation = Perturbation.of(PATH, torch.tensor([[3, 1], [0, 0]]))
    assert edge_set(perturbation.apply(PATH)) == {(1, 2), (2, 1), (0, 3), (3, 0)}
    assert perturbation.inserted(PATH).tolist() == [True, False]
    perturbation.flips.zero_()
    assert perturbation.prefix(1).flips.tolist() == [[0], [3]]


@pytest.mark.parametrize(
    ("flips", "cause"),
    [([[0], [4]], "outside"), ([[2], [2]], "itself"), ([[0, 1], [1, 0]], "twice"), ([[0, 0, 0], [1, 2, 3]], "budget")],
)
def test_illegal_flips_are_refused(flips, cause):
    with pytest.raises(GraphwardError, match=cause):
        Perturbation.of(PATH, torch.tensor(flips), budget=2)


def test_both_saved_forms_read_back_and_refuse_another_graph(tmp_path):
    data = small_graph()
    made = DICE()(data, 40)
    made.save(tmp_path / "flips.npz")
    made.save_adjacency(tmp_path / "adjacency.npz", data)
    assert torch.equal(Perturbation.load(tmp_path / "flips.npz", data).flips, made.flips)
    assert load_npz(tmp_path / "adjacency.npz").nnz == made.apply(data).num_edges
    replay = FromFile(path=tmp_path / "adjacency.npz")
    assert edge_set(replay(data, replay.budget(data, None)).apply(data)) == edge_set(made.apply(data))
    with pytest.raises(GraphwardError, match="over the budget"):
        replay(data, 39)
    with pytest.raises(GraphwardError, match="another graph"):
        Perturbation.load(tmp_path / "flips.npz", small_graph(seed=1))
    with pytest.raises(GraphwardError, match="200 x 200"):
        Perturbation.load(tmp_path / "adjacency.npz", PATH)


def test_format_1_opens(tmp_path):
    """Written out in full, so that a change to the format or to the graph's digest cannot go unseen."""
    np.savez(
        tmp_path / "old.npz", graphward_format=1, flips=[[0], [3]], nodes=4, graph="1947388277a81d8baacfd5007733068d"
    )
    assert Perturbation.load(tmp_path / "old.npz", PATH).flips.tolist() == [[0], [3]]


def test_a_truncated_or_pickled_file_is_named(tmp_path):
    Random()(PATH, 2).save(tmp_path / "cut.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "cut.npz").read_bytes()[:200])
    np.savez(tmp_path / "pickled.npz", graphward_format=np.array([{}]))
    for name in ("cut.npz", "pickled.npz"):
        with pytest.raises(GraphwardError, match=f"{name} is damaged"):
            Perturbation.load(tmp_path / name, PATH)


def test_dice_deletes_inside_classes_and_connects_across():
    data = small_graph()
    made = DICE()(data, 200)
    first, second = data.y[made.flips]
    assert torch.equal(made.inserted(data), first != second)
    assert 70 < made.inserted(data).sum() < 130


def test_dice_and_random_can_fill_a_tiny_graph():
    data = graph_of([(0, 1), (1, 2)], 4, y=torch.tensor([0, 0, 1, 1]))
    assert len(DICE(insert_share=0)(data, 6)) == 4
    assert len(Random()(data, 6)) == 6


def test_a_published_attack_refuses_another_split_and_lists_its_rates(real_data):
    real_data("graphs/cora.npz", "prognn")
    data, published = graphward.load("cora"), Published()
    assert len(published(data, published.budget(data, 0.25))) == 1267
    with pytest.raises(GraphwardError, match=r"0\.05, 0\.1, 0\.15, 0\.2, 0\.25"):
        published.budget(data, 0.3)
    with pytest.raises(GraphwardError, match="split=prognn"):
        published(graphward.load("cora", split="random"), 1267)


def test_directed_flips_change_one_direction_and_read_back(tmp_path):
    data = Data(edge_index=torch.tensor([[0, 1, 1], [1, 0, 2]]), num_nodes=4)
    made = Perturbation.of(data, torch.tensor([[1, 2, 3], [0, 1, 0]]), directed=True)
    assert made.inserted(data).tolist() == [False, True, True]
    made.save(tmp_path / "flips.npz")
    for each in (made, FromFile(path=tmp_path / "flips.npz")(data, 3)):
        assert edge_set(each.apply(data)) == {(0, 1), (1, 2), (2, 1), (3, 0)}
    pairs = Perturbation.of(data, torch.tensor([[0, 1, 0], [1, 2, 3]]))
    assert len(pairs.by_direction(data)) == 5
    assert edge_set(pairs.by_direction(data).apply(data)) == edge_set(pairs.apply(data)) == {(0, 3), (3, 0)}


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    data = small_graph()
    (made := Random()(data, 5)).save("~/flips.npz")
    assert (tmp_path / "home/flips.npz").exists()
    assert torch.equal(FromFile(path="~/flips.npz")(data, 5).flips, made.flips)


def test_a_file_beyond_the_local_budget_is_refused_and_not_cut(tmp_path):
    data = small_graph()
    Random()(data, 200).save(tmp_path / "flips.npz")
    classifier, threat = Classifier.trained(lambda graph: graph.x[:, :3]), Threat(constraint=Budget(local=0.5))
    with pytest.raises(GraphwardError, match=r"exceed attack\.local_budget"):
        evaluate(classifier, data, FromFile(path=tmp_path / "flips.npz"), threat)
