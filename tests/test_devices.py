"""Every method keeps its tensors on the graph's device: on a stand-in always, and on CUDA where there is one."""

from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from graphs import small_graph
from methods import built, factory, names
from second_device import DEVICE, Launches, second_device

from graphward import Classifier, evaluate
from graphward.attacks import DICE, PRBCD, Attack, Metattack, Siege
from graphward.models import GCN, SAGE
from graphward.threats import Budget, Threat
from graphward.training import Recipe, fit
from graphward.training.repeats import fit_seeds

QUICK = {"epochs": 2, "steps": 2, "targets": 2, "flips_per_target": 1, "effort": 1}
BRIEF = Recipe(epochs=4)  # a GPU records the third, and replays it for the fourth
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
OWN_TRAINING = ("prognn", "distilled", "ballot")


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


@needs_cuda
def test_cuda_gives_the_results_of_the_cpu_within_noise():
    classifier, graph = Classifier(GCN, built("defense", "talos"), repeats=5), small_graph(1000)
    here, there = (
        evaluate(classifier, graph.clone().to(device), DICE(), rate=0.2).accuracy for device in ("cpu", "cuda")
    )
    assert there == pytest.approx(here, abs=0.04)


def test_waits_for_the_device_are_noticed():
    values = torch.arange(3)
    with Launches() as launches:
        values[values], values[values > 0], values.nonzero(), int(values.sum())
    assert len(launches.waits) == 3


each_model_and_graph = pytest.mark.parametrize(
    ("name", "kind"),
    [
        (each.values[0], kind)
        for each in ours("model", but=OWN_TRAINING)
        for kind in ("bits", "weights and dense features", "no features")
        if (each.values[0], kind) != ("gnnguard", "no features")  # which it refuses
    ],
)


def graph_with(kind):
    graph = small_graph(60, degree=4, features=20).clone()
    if kind == "weights and dense features":
        graph.edge_weight, graph.x = 1 / (1 + graph.edge_index.sum(0) % 3), graph.x + 0.5
    elif kind == "no features":
        graph.num_nodes, graph.x = 60, None
    return graph


@each_model_and_graph
def test_an_epoch_can_be_replayed(name, kind, monkeypatch):
    epochs = []

    def watched(function, *_):
        def epoch(*arguments):
            with Launches() as launches:
                epochs.append(launches)
                return function(*arguments)

        return epoch

    monkeypatch.setattr("graphward.training.module.Replayed", watched)
    with second_device():
        fit(factory("model", name), graph_with(kind).to(DEVICE), BRIEF)
    assert not epochs[2].waits and epochs[2].kernels == epochs[3].kernels != []


def test_the_users_own_code_runs_in_every_epoch(data):
    calls = []

    class Counting(GCN):
        def forward(self, *inputs):
            calls.append(self.training)
            return super().forward(*inputs)

    fit(Counting, data, Recipe(epochs=6))
    assert sum(calls) == 6


def with_and_without_replay(work, monkeypatch):
    replayed = work()
    monkeypatch.setattr("graphward.support.cuda_graphs._ORDINARY_CALLS", 10**6)
    return replayed, work()


def losses(found):
    return [loss for epoch in found.history for loss in (epoch.train_loss, epoch.val_loss)]


@needs_cuda
@each_model_and_graph
def test_replayed_epochs_equal_ordinary_ones(name, kind, monkeypatch):
    make_model, graph = factory("model", name), graph_with(kind).to("cuda")
    replayed, ordinary = with_and_without_replay(lambda: losses(fit(make_model, graph, Recipe(epochs=8))), monkeypatch)
    assert replayed == pytest.approx(ordinary, rel=2e-3)


@needs_cuda
def test_replayed_meta_gradients_choose_the_same_flips(monkeypatch):
    graph = small_graph(200).clone().to("cuda")
    replayed, ordinary = with_and_without_replay(lambda: Metattack()(graph, 8).apply(graph).edge_index, monkeypatch)
    assert replayed.equal(ordinary)


@needs_cuda
def test_a_repeat_on_cuda_does_not_depend_on_the_others():
    graph, recipe = small_graph(200).clone().to("cuda"), Recipe(epochs=10)
    together = fit_seeds(GCN, graph, recipe, [0, 1, 2], {})
    assert losses(together[2]) == pytest.approx(losses(fit(GCN, graph, recipe, seed=2)), rel=1e-3)


@needs_cuda
@pytest.mark.parametrize("solver", ["exact", "sketch"])
def test_talos_scores_on_cuda_are_those_of_the_cpu(solver):
    graph, talos = small_graph(1000), built("defense", "talos", alpha=0.5, solver=solver)
    torch.testing.assert_close(talos.score(graph.clone().to("cuda")).cpu(), talos.score(graph), rtol=2e-3, atol=1e-4)
