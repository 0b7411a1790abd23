"""Graphs unlike the benchmarks: heterophilous, without features, very sparse, with a hub, or of unusual types."""

import pytest
import torch
from graphs import small_graph
from torch_geometric.data import Data

from graphward import Classifier, GraphwardError, evaluate, load
from graphward.attacks import DICE, SGA, Nettack
from graphward.classifiers import Oracle
from graphward.datasets.splits import random_split
from graphward.defenses import GARNET, GDC, SVD, Jaccard, Mend, Talos
from graphward.graph.adjacency import adjacency
from graphward.graph.edges import flipped, locate, pairs_of, undirected_pairs, unordered_edges
from graphward.graph.pagerank import exact_top_rows
from graphward.graph.subgraphs import Subgraphs
from graphward.models import GCN, SGC
from graphward.training import Recipe, predict


def random_pairs(nodes, count, seed=0):
    return undirected_pairs(torch.randint(nodes, (2, count), generator=torch.Generator().manual_seed(seed)), nodes)


@pytest.mark.parametrize("defense", [Talos, Mend, Jaccard, SVD, GDC, GARNET])
def test_a_heterophilous_graph_is_left_alone(defense):
    data = load("synthetic", nodes=400, classes=4, features=60)
    pairs = random_pairs(400, 6000)
    data.edge_index = unordered_edges(pairs[:, (data.y[pairs[0]] + data.y[pairs[1]]) % 2 == 1])
    purified = defense().purify(data, tolerance=0.01)
    assert purified.settings == {"left_alone": "heterophilous"}
    assert torch.equal(purified.data.edge_index, data.edge_index) and purified.fitted(data).num_edges == data.num_edges


@pytest.mark.parametrize("defense", [Talos, Mend])
def test_so_is_one_with_few_labels(defense):
    data, pairs = load("synthetic", nodes=1000, classes=2, features=60, split=None), random_pairs(1000, 6000)
    data.edge_index = unordered_edges(pairs[:, data.y[pairs[0]] != data.y[pairs[1]]])
    assert "left_alone" in defense().purify(random_split(data, train=0.025, val=0.025)).settings


def test_without_features_the_sketch_finds_what_the_exact_solver_does(real_data):
    real_data("planetoid", "prognn")
    pubmed, flips = load("pubmed"), random_pairs(19_717, 8000)
    attacked = flipped(Data(edge_index=pubmed.edge_index, num_nodes=19_717), flips)
    kept = (pairs_of(Talos(edges_removed=8000, solver=solver)(attacked)) for solver in ("exact", "auto"))
    exact, sketch = (float((locate(pairs, flips, 19_717) < 0).float().mean()) for pairs in kept)
    assert sketch > exact - 0.01 > 0.6


def test_no_cut_among_equal_scores_depends_on_the_order_of_the_nodes():
    data, order = small_graph(), torch.randperm(200, generator=torch.Generator().manual_seed(0))
    data.x = data.x[:, :6]
    renamed = Data(x=data.x[order], edge_index=order.argsort()[data.edge_index])
    first, second = (Jaccard(edges_removed=40)(each).edge_index for each in (data, renamed))
    assert int((Jaccard().score(data) == 0).sum()) > 400 and data.num_edges - first.shape[1] == 80
    assert torch.equal(undirected_pairs(first, 200), undirected_pairs(order[second], 200))
    ring = Data(edge_index=unordered_edges(torch.stack([torch.arange(9), (torch.arange(9) + 1) % 9])), x=torch.eye(9))
    assert Jaccard(edges_removed=3)(ring).num_edges == 18


def test_svd_is_finite_on_graphs_of_many_small_components():
    for seed in range(60):
        data = Data(edge_index=unordered_edges(random_pairs(150, 85, seed)), num_nodes=150)
        assert SVD(rank=100)(data).factored.factors[0].isfinite().all()


ODD = {
    "int32": lambda data: data.update({"edge_index": data.edge_index.int()}),
    "one feature": lambda data: data.update({"x": data.y + torch.linspace(-1, 1, 200)}),
    "one class": lambda data: data.update({"y": data.y * 0}),
}


@pytest.mark.parametrize("oddity", ODD)
@pytest.mark.parametrize("method", [Talos, Mend, Nettack, SGA])
def test_unusual_types_work_or_are_refused_briefly(oddity, method):
    data = ODD[oddity](small_graph().clone())
    run = method(targets=2) if method in (Nettack, SGA) else method()
    if oddity == "one class" and method in (Nettack, SGA):
        with pytest.raises(GraphwardError, match="two classes"):
            run(data)
    else:
        assert len(run(data)) == 2 if method in (Nettack, SGA) else run(data).num_nodes == 200


@pytest.mark.parametrize("model", [GCN, SGC])
def test_beside_a_hub_one_nodes_answer_is_exact_and_takes_a_small_graph(model):
    spokes = torch.stack([torch.arange(900) % 2, torch.arange(900) // 3 * 2 + 1 + torch.arange(900) % 3])
    pairs = undirected_pairs(torch.cat([random_pairs(900, 900), spokes, torch.tensor([[0], [1]])], dim=1), 900)
    x = torch.rand(900, 30, generator=torch.Generator().manual_seed(0)).gt(0.8).float()
    data = random_split(Data(x=x, y=torch.arange(900) % 3, edge_index=unordered_edges(pairs)))
    classifier = Classifier(model, recipe=Recipe(epochs=5)).fit(data)
    oracle = Oracle(classifier, data)
    assert oracle.hops == 2
    for node in (0, 5, 6, 7, 300, 850, 899):
        flips = undirected_pairs(torch.tensor([[node, node, 400, 0], [1, 500, 401, 402]]), 900)
        whole = predict(classifier.models[0], flipped(data, flips))[node]
        assert torch.allclose(oracle.logits(torch.tensor([node]), flips)[0, 0], whole, atol=1e-5)
    sizes = [Subgraphs(data, condense=way).around(5, flips.numpy()[:, :0], 2)[0].num_nodes for way in (True, False)]
    assert 5 * sizes[0] < sizes[1]


def test_pagerank_keeps_no_small_arrays_between_its_blocks():
    rows = exact_top_rows(adjacency(small_graph().edge_index, None, 200, True), [0.1, 0.3], 8)
    assert len({values.untyped_storage().data_ptr() for values, _ in rows}) == 1


def test_a_directed_weighted_file_can_be_attacked_and_purified(tmp_path):
    data = small_graph()
    rows = [f"{v},{u},{1 + (u + v) % 3}" for u, v in pairs_of(data).T.tolist()]
    (tmp_path / "edges.csv").write_text("\n".join(["source,target,w", *rows]))
    nodes = [",".join(map(str, [node, int(data.y[node]), *data.x[node].tolist()])) for node in range(200)]
    (tmp_path / "nodes.csv").write_text("\n".join([",".join(["id", "label", *(f"f{k}" for k in range(60))]), *nodes]))
    graph = load(tmp_path, directed=True, weight_column="w")
    found = evaluate(Classifier(GCN, Talos(edges_removed=0.1), recipe=Recipe(epochs=30)), graph, DICE(), rate=0.1)
    assert (
        graph.is_directed()
        and found.accuracy > 0.5
        and set(found.classifier.in_training.data.edge_weight.tolist()) == {1, 2, 3}
    )
