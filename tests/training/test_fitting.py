from functools import partial

import pytest
import torch
from graphs import small_graph
from hydra.utils import instantiate
from torch import nn
from torch.nn.functional import cross_entropy
from torch.testing import assert_close
from torch_geometric import nn as pyg

from graphward import GraphwardError
from graphward.defenses import GDC, SVD
from graphward.graph.randomness import seeded
from graphward.models import GAT, GCN, SGC, GNNGuard
from graphward.training import Recipe, accuracy, fit, predict


@pytest.fixture(scope="module")
def data():
    return small_graph(300)


@pytest.mark.parametrize("kind", [GCN, GAT, SGC, GNNGuard])
def test_each_epoch_is_that_of_a_plain_loop(kind, data):
    losses = []
    with seeded(3):
        model = kind(60, 3)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
        for _ in range(8):
            optimizer.zero_grad()
            cross_entropy(model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]).backward()
            optimizer.step()
            losses.append(float(cross_entropy(predict(model, data)[data.val_mask], data.y[data.val_mask])))
    history = fit(kind, data, Recipe(epochs=8, input_step=None), seed=3).history
    assert [epoch.val_loss for epoch in history] == pytest.approx(losses, rel=1e-4)


@pytest.mark.parametrize("monitor", ["accuracy", "loss", "either"])
def test_the_best_validation_epoch_is_kept(monitor, data):
    result = fit(GCN, data, Recipe(lr=0.05, epochs=60, monitor=monitor))
    _, losses, accuracies, _ = zip(*result.history, strict=True)
    expected = {
        "accuracy": max(range(60), key=lambda epoch: (accuracies[epoch], -losses[epoch])),
        "loss": losses.index(min(losses)),
        "either": max(losses.index(min(losses)), accuracies.index(max(accuracies))),
    }[monitor]
    assert result.best_epoch == expected < 59
    logits = predict(result.model, data)
    assert float(cross_entropy(logits[data.val_mask], data.y[data.val_mask])) == pytest.approx(losses[expected])
    assert not result.model.training


def test_patience_counts_from_the_best_epoch(data):
    result = fit(GCN, data, Recipe(epochs=500, patience=7))
    assert len(result.history) == result.best_epoch + 8


def test_the_graph_and_the_random_state_are_left_alone(data):
    before, state = data.clone(), torch.get_rng_state()
    fit(GCN, data, Recipe(epochs=2))
    assert torch.equal(state, torch.get_rng_state())
    assert data.keys() == before.keys() and torch.equal(data.y, before.y) and torch.equal(data.x, before.x)


def test_slurm_and_a_stray_checkpoint_are_ignored(data, tmp_path, monkeypatch):
    expected = fit(GCN, data, Recipe(epochs=3)).model.state_dict()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("another job's")
    for name, value in {"NTASKS": "4", "JOB_NAME": "sweep", "JOB_ID": "7", "PROCID": "2", "LOCALID": "2"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert_close(fit(GCN, data, Recipe(epochs=3)).model.state_dict(), expected, atol=0, rtol=0)
    assert [path.name for path in tmp_path.iterdir()] == ["hpc_ckpt_1.ckpt"]


def test_a_model_can_add_to_its_loss(data):
    class Pinned(GCN):
        def training_loss(self, supervised, x, edge_index):
            return supervised(self(x, edge_index)) + 100 * (self.first.bias - 1).square().sum()

    result = fit(Pinned, data, Recipe(epochs=1))
    assert result.history[0].train_loss > 1600
    assert_close(result.model.first.bias.data, torch.full((16,), 0.01))


def test_input_step_slows_only_the_weights_that_read_many_features():
    model, x = GCN(500, 3), torch.ones(10, 500)
    usual, slow = Recipe(lr=0.01, input_step=0.5).make_optimizer(model, x).param_groups
    assert (slow["lr"], usual["lr"]) == pytest.approx((0.001, 0.01))
    assert [weight.shape for weight in slow["params"]] == [(500, 16)]
    for recipe, features in ((Recipe(input_step=None), x), (Recipe(), x / 500)):
        assert [group["lr"] for group in recipe.make_optimizer(model, features).param_groups] == [0.01]


def test_mistakes_name_their_key(data):
    with pytest.raises(GraphwardError, match=r"model\.training\.lr"):
        fit(GCN, data, Recipe(lr=1e30, input_step=None))
    with pytest.raises(GraphwardError, match=r"model\.training\.epochs"):
        fit(GCN, data, trainer={"max_epochs": 5})
    with pytest.raises(GraphwardError, match="gradient_clip_val"):
        fit(GCN, data, trainer={"gradient_clip_val": 1})
    with pytest.raises(GraphwardError, match=r"model\.training\.monitor"):
        Recipe(monitor="test")


def from_config(name, **options):
    return instantiate(
        {"_target_": f"torch_geometric.nn.{name}", "hidden_channels": 16, "num_layers": 2, **options}, _partial_=True
    )


class TakesNoWeights(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = pyg.GCNConv(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


@pytest.mark.parametrize(
    "purify", [lambda data: data, GDC(alpha=0.15, k=16), SVD(rank=60)], ids=["plain", "gdc", "svd"]
)
def test_a_pyg_model_trains(data, purify):
    graph = purify(data)
    model = fit(from_config("GCN"), graph, Recipe(epochs=25)).model
    assert accuracy(predict(model, graph), data.y, data.test_mask) > 0.6


def test_a_pyg_model_trains_without_features(data):
    bare = data.clone()
    bare.num_nodes, bare.x = 300, None
    history = fit(from_config("GCN"), bare, Recipe(epochs=5)).history
    assert history[-1].train_loss < history[0].train_loss


@pytest.mark.parametrize("make", [from_config("GraphSAGE"), from_config("GAT"), TakesNoWeights])
def test_a_model_that_ignores_weights_is_refused_on_a_weighted_graph(data, make):
    model, weighted = fit(make, data, Recipe(epochs=1)).model, GDC(alpha=0.15, k=16)(data)
    for use in (partial(fit, make), partial(predict, model)):
        with pytest.raises(GraphwardError, match="ignores edge weights"):
            use(weighted)


def test_a_cached_pyg_layer_still_sees_a_changed_graph(data):
    model, changed = fit(from_config("GCN", cached=True), data, Recipe(epochs=1)).model, data.clone()
    changed.edge_index = data.edge_index[:, :50]
    assert not torch.allclose(predict(model, data), predict(model, changed))
