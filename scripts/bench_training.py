"""A GCN's training with validation: beside a plain PyG loop and DeepRobust, its own repeats, and slower models."""

import copy
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
from measure import DEVICE, compare, on_device, run_cases, seconds, timed, timed_warm
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

from graphward.graph.deeprobust import contained, import_deeprobust, to_deeprobust
from graphward.models import GAT, GCN, GRAND, SoftMedian
from graphward.training import Recipe, accuracy, fit, predict
from graphward.training.repeats import fit_seeds


class PlainGCN(torch.nn.Module):
    def __init__(self, features: int, classes: int, cached: bool = True) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, 16, cached=cached), GCNConv(16, classes, cached=cached)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor, weight: torch.Tensor | None = None) -> torch.Tensor:
        hidden = dropout(self.first(x, edge_index, weight).relu(), 0.5, self.training)
        return self.second(hidden, edge_index, weight)


def supervised(model: torch.nn.Module, data: Data) -> torch.Tensor:
    return cross_entropy(model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask])


def plain_loop(
    data: Data,
    make_model: Callable[[int, int], torch.nn.Module] = PlainGCN,
    epochs: int = 200,
    loss: Callable[[torch.nn.Module, Data], torch.Tensor] = supervised,
) -> torch.nn.Module:
    """As PyG's examples write it, with the normalisation cached."""
    torch.manual_seed(0)
    model = make_model(data.num_features, int(data.y.max()) + 1).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best, weights = -1.0, model.state_dict()
    for _ in range(epochs):
        optimizer.zero_grad()
        loss(model.train(), data).backward()
        optimizer.step()
        with torch.no_grad():
            validation = accuracy(model.eval()(data.x, data.edge_index), data.y, data.val_mask)
        if validation > best:
            best, weights = validation, copy.deepcopy(model.state_dict())
    model.load_state_dict(weights)
    return model


def deeprobust_loop(data: Data, epochs: int) -> None:
    graph = to_deeprobust(data)
    model = import_deeprobust().defense.GCN(data.num_features, 16, int(data.y.max()) + 1, device=DEVICE).to(DEVICE)
    with contained(0):
        model.fit(graph.features, graph.adj, graph.labels, graph.idx_train, graph.idx_val, train_iters=epochs)


def training(name: str, epochs: int, repeats: int) -> None:
    data, work = on_device(name), f"{name}, {epochs} epochs"
    train = partial(fit, GCN, data, Recipe(epochs=epochs))
    times, plain = zip(*(timed_warm(partial(plain_loop, data, epochs=epochs)) for _ in range(repeats)), strict=True)
    note = "test accuracy {:.1%} and {:.1%}".format(
        *(accuracy(predict(model, data), data.y, data.test_mask) for model in (train().model, plain[0]))
    )
    ours = seconds(train, 3, False)
    compare(work, ours, "plain PyG loop", median(times), note)
    import_deeprobust()
    compare(work, ours, "DeepRobust", seconds(partial(deeprobust_loop, data, epochs), repeats, False))


def cora() -> None:
    training("cora", 200, 3)


def photo() -> None:
    training("photo", 50, 1)


def repeats() -> None:
    for name, epochs in (("cora", 200), ("cora_ml", 100), ("pubmed", 100), ("photo", 50)):
        data, recipe = on_device(name), Recipe(epochs=epochs)
        fit(GCN, data, Recipe(epochs=1))  # the first fit pays for imports
        together, _ = timed_warm(partial(fit_seeds, GCN, data, recipe, range(10), {}))
        in_turn = sum(timed(partial(fit, GCN, data, recipe, seed=seed))[0] for seed in range(10))
        compare(f"{name}, ten repeats of {epochs} epochs", together, "in turn", in_turn)


def epoch_seconds(model: Callable[..., torch.nn.Module], data: Data, epochs: int) -> float:
    """Without what a fit costs once."""
    brief, longer = (partial(fit, model, data, Recipe(epochs=count)) for count in (1, 1 + epochs))
    once = seconds(brief, 1)
    return (timed(longer)[0] - once) / epochs


def slow_models() -> None:
    """The ratio says how many of our GCN's epochs fit into one of the model's, so a low one is good."""
    data = on_device("photo")
    gcn = epoch_seconds(GCN, data, 300)
    for name, model in (("GAT", GAT), ("Soft Median", SoftMedian), ("GRAND", partial(GRAND, normalise=False))):
        compare("Photo, an epoch of our GCN", gcn, name, epoch_seconds(model, data, 50), "the mean of 50 epochs")


if __name__ == "__main__":
    run_cases(cora, photo, repeats, slow_models)
