from functools import partial

import pytest
import torch
from graphs import graph_of, small_graph, with_scrambled_test_labels
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from omegaconf import OmegaConf
from torch.testing import assert_close

from graphward import GraphwardError, models
from graphward.defenses import GDC
from graphward.support.folders import CONF
from graphward.training import Recipe, accuracy, fit, predict

pytestmark = pytest.mark.usefixtures("deeprobust")


@pytest.fixture(scope="module")
def data():
    return small_graph(120, features=100, homophily=0.95)


@pytest.mark.parametrize("name", sorted(path.stem for path in (CONF / "model/deeprobust").glob("*.yaml")))
def test_learns_from_config_without_test_labels_or_litter(name, data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with initialize_config_dir(config_dir=str(CONF), version_base="1.3"):
        config = OmegaConf.to_container(compose("config", [f"model=deeprobust/{name}"]).model)
    recipe = Recipe(**config.pop("training") | {"epochs": 30, "lr": 0.02})
    make = instantiate(config, _partial_=True, _convert_="all")
    model, again = (fit(make, graph, recipe).model for graph in (data, with_scrambled_test_labels(data)))
    logits = predict(model, data)
    assert accuracy(logits, data.y, data.test_mask) > 0.55
    assert_close(logits, predict(again, data), atol=0, rtol=0)
    assert not list(tmp_path.iterdir()) and not capsys.readouterr().out

    edgeless = graph_of([], 120, x=data.x)
    if name == "prognn":
        with pytest.raises(GraphwardError, match="threat=poisoning"):
            predict(model, edgeless)
    else:
        assert not torch.allclose(predict(model, edgeless), logits)


def test_its_gcn_is_ours_on_a_weighted_graph(data):
    graph = data.clone()
    graph.edge_weight = torch.rand(data.num_edges)
    theirs, ours = fit(models.DeepRobustGCN, graph, Recipe(epochs=2)).model, models.GCN(100, 3)
    for layer, conv in ((ours.first, theirs.peer.model.gc1), (ours.later[0], theirs.peer.model.gc2)):
        layer.linear.weight, layer.bias = conv.weight, conv.bias
    assert_close(predict(theirs, graph), predict(ours, graph).log_softmax(1))


def test_refusals(data):
    with pytest.raises(GraphwardError, match="ignores edge weights"):
        fit(models.DeepRobustMedianGCN, GDC(alpha=0.15, k=8)(data))
    with pytest.raises(GraphwardError, match=r"model\.options"):
        fit(partial(models.DeepRobustGCN, options={"with_rellu": False}), data)
    with pytest.raises(GraphwardError, match=r"attack=siege"):
        models.DeepRobustGCN(100, 3)(data.x, data.edge_index, torch.ones(data.num_edges, requires_grad=True))
    with pytest.raises(GraphwardError, match="GB"):
        models.DeepRobustRobustGCN(100, 3).check(graph_of([], 10**6))
