"""Every method keeps its tensors on the graph's device: on a stand-in always, and on CUDA where there is one."""

from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from graphs import small_graph
from methods import built, factory, names
from second_device import DEVICE, second_device

from graphward import Classifier, evaluate
from graphward.attacks import DICE, PRBCD, Attack, Siege
from graphward.models import GCN, SAGE
from graphward.threats import Budget, Threat
from graphward.training import Recipe

QUICK = {"epochs": 2, "steps": 2, "targets": 2, "flips_per_target": 1, "effort": 1}
BRIEF = Recipe(epochs=2)


def ours(group, but=()):
    return [each for each in names(group, but) if not each.values[0].startswith("deeprobust/")]


def quick(method):
    return replace(method, **{key: value for key, value in QUICK.items() if key in vars(method)})


@pytest.fixture(params=["stand-in", "cuda"])
def data(request, monkeypatch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    monkeypatch.setattr("graphward.attacks.surrogate.Recipe", lambda **settings: replace(BRIEF, **settings))
    graph = small_graph(60, degree=4, features=20).clone()
    with second_device() if request.param == "stand-in" else nullcontext(set()) as faults:
        yield graph.to(DEVICE if request.param == "stand-in" else "cuda")
    assert not sorted(faults)


def test_the_stand_in_notices_what_cuda_refuses():
    from graphward.graph.edges import locate, sorted_in_place

    with second_device() as faults:
        here, there = torch.tensor([[0], [1]]), torch.tensor([[0], [1]], device=DEVICE)
        assert (there + 1).device == DEVICE != there.cpu().device
        locate(there, there, 2), sorted_in_place(there)
        assert not faults
        locate(here, there, 2)
    assert any("searchsorted mixes devices" in fault for fault in faults)


@pytest.mark.parametrize("name", ours("model"))
def test_model(data, name):
    classifier = Classifier(factory("model", name), recipe=BRIEF).fit(data)
    assert classifier.predict(data).device == data.edge_index.device


@pytest.mark.parametrize("options", [{"repeats": 2}, {"metric": "auroc"}, {"recipe": replace(BRIEF, batch_size=4)}])
def test_training(data, options):
    assert Classifier(SAGE, **{"recipe": BRIEF} | options).fit(data).predict(data).device == data.edge_index.device


@pytest.mark.parametrize("name", ours("defense"))
def test_defense_under_an_adaptive_attack(data, name):
    classifier = Classifier(GCN, quick(built("defense", name)), recipe=BRIEF)
    found = evaluate(classifier, data, PRBCD(epochs=2, resampling_epochs=1), Threat(knowledge="adaptive"), rate=0.02)
    assert found.classifier.predict(data).device == data.edge_index.device


@pytest.mark.parametrize(
    "name", ours("attack", but=("file", "published", "published_guard", "published_nettack", "suite"))
)
def test_attack(data, name):
    attack = quick(built("attack", name))
    threat = Threat(constraint=Budget(rate=0.02)) if isinstance(attack, Attack) else Threat()
    assert 0 <= evaluate(Classifier(GCN, recipe=BRIEF), data, attack, threat).accuracy <= 1


def test_new_nodes_and_their_risk(data, monkeypatch):
    monkeypatch.setattr("graphward.evaluation.risk._MOST_FLIPS", 1)
    classifier = Classifier(GCN, recipe=BRIEF, metric="balanced_accuracy")
    assert len(evaluate(classifier, data, Siege(effort=1), Threat(inductive=True), rate=0.01).perturbation) == 1
    assert len(evaluate(classifier, data, DICE(), rate=0).risk) == 60


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_gives_the_results_of_the_cpu_within_noise():
    classifier, graph = Classifier(GCN, built("defense", "talos"), repeats=5), small_graph(1000)
    here, there = (
        evaluate(classifier, graph.clone().to(device), DICE(), rate=0.2).accuracy for device in ("cpu", "cuda")
    )
    assert there == pytest.approx(here, abs=0.04)
