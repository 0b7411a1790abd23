"""200 epochs of a GCN with validation, beside a plain PyG loop and DeepRobust."""

import copy
from collections.abc import Callable
from functools import partial

import torch
from measure import compare, run_cases, seconds
from torch.nn.functional import cross_entropy, dropout
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

import graphward
from graphward.graph.deeprobust import contained, import_deeprobust, to_deeprobust
from graphward.models import GCN
from graphward.training import Recipe, accuracy, fit, predict
from graphward.training.repeats import fit_seeds


class PlainGCN(torch.nn.Module):
    def __init__(self, features: int, classes: int, cached: bool = True) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, 16, cached=cached), GCNConv(16, classes, cached=cached)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor, weight: torch.Tensor | None = None) -> torch.Tensor:
        hidden = dropout(self.first(x, edge_index, weight).relu(), 0.5, self.training)
        return self.second(hidden, edge_index, weight)


def plain_loop(data: Data, make_model: Callable[[int, int], torch.nn.Module] = PlainGCN) -> torch.nn.Module:
    """As PyG's examples write it, with the normalisation cached."""
    torch.manual_seed(0)
    model = make_model(data.num_features, int(data.y.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best, weights = -1.0, model.state_dict()
    for _ in range(200):
        optimizer.zero_grad()
        cross_entropy(model.train()(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
        with torch.no_grad():
            validation = accuracy(model.eval()(data.x, data.edge_index), data.y, data.val_mask)
        if validation > best:
            best, weights = validation, copy.deepcopy(model.state_dict())
    model.load_state_dict(weights)
    return model


def deeprobust_loop(data: Data) -> None:
    graph = to_deeprobust(data)
    model = import_deeprobust().defense.GCN(data.num_features, 16, int(data.y.max()) + 1, device="cpu")
    with contained(0):
        model.fit(graph.features, graph.adj, graph.labels, graph.idx_train, graph.idx_val, train_iters=200)


def training(name: str, repeats: int) -> None:
    data = graphward.load(name)
    models = (fit(GCN, data).model, plain_loop(data))
    note = "test accuracy {:.1%} and {:.1%}".format(
        *(accuracy(predict(m, data), data.y, data.test_mask) for m in models)
    )
    ours = seconds(partial(fit, GCN, data), 5, False)
    compare(name, ours, "plain PyG loop", seconds(partial(plain_loop, data), repeats, False), note)
    import_deeprobust()
    compare(name, ours, "DeepRobust", seconds(partial(deeprobust_loop, data), repeats if name == "cora" else 1, False))


def cora() -> None:
    training("cora", 5)


def photo() -> None:
    training("photo", 2)


def repeats() -> None:
    for name in ("cora", "pubmed", "cora_ml", "photo"):
        data = graphward.load(name)
        together = partial(fit_seeds, GCN, data, Recipe(), range(10), {})
        in_turn = seconds(lambda data=data: [fit(GCN, data, seed=seed) for seed in range(10)], 1, name == "cora")
        compare(f"{name}, ten repeats", seconds(together, 1, False), "in turn", in_turn)


if __name__ == "__main__":
    run_cases(cora, photo, repeats)
