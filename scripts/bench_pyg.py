"""Beside PyG: its models in a plain loop, its GDC and GR-BCD, and its readers. On Cora-ML, which we did not tune on."""

import warnings
from collections.abc import Callable
from functools import partial

from bench_training import PlainGCN, plain_loop
from measure import compare, on_device, run_cases, seconds, timed_warm
from torch import Tensor, nn
from torch.nn.functional import dropout
from torch_geometric import nn as layers
from torch_geometric import transforms
from torch_geometric.data import Data
from torch_geometric.io import read_npz

import graphward
from graphward import models
from graphward.attacks import GRBCD
from graphward.defenses import GDC
from graphward.support.folders import data_folder
from graphward.training import Recipe, fit

GRAPH, EPOCHS = "cora_ml", 50


class Perceptron(nn.Module):
    def __init__(self, features: int, classes: int, hidden: int, then: nn.Module | None = None) -> None:
        super().__init__()
        self.mlp, self.then = layers.MLP([features, hidden, classes], dropout=0.5, norm=None), then

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.mlp(x) if self.then is None else self.then(self.mlp(dropout(x, 0.5, self.training)), edge_index)


class Attention(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = layers.GATConv(features, 8, 8, dropout=0.5), layers.GATConv(64, classes, dropout=0.5)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        hidden = nn.functional.elu(self.first(dropout(x, 0.5, self.training), edge_index))
        return self.second(dropout(hidden, 0.5, self.training), edge_index)


PEERS: dict[Callable, Callable[[int, int], nn.Module]] = {
    models.GAT: Attention,
    models.SAGE: lambda features, classes: layers.GraphSAGE(features, 16, 2, classes, dropout=0.5),
    models.SGC: partial(layers.SGConv, K=2, cached=True),
    models.APPNP: partial(Perceptron, hidden=64, then=layers.APPNP(10, 0.1, cached=True)),
    partial(models.MLP, hidden=64): partial(Perceptron, hidden=64),
}


def networks() -> None:
    """With validation, at equal widths."""
    data = on_device(GRAPH)
    for ours, theirs in PEERS.items():
        name = getattr(ours, "func", ours).__name__
        took = seconds(partial(fit, ours, data, Recipe(epochs=EPOCHS)), 1)
        compare(f"{name}, {EPOCHS} epochs", took, "PyG", timed_warm(partial(plain_loop, data, theirs, EPOCHS))[0])


def gdc() -> None:
    data = graphward.load(GRAPH)
    kept = {"method": "topk", "k": 64, "dim": 0}
    peer = transforms.GDC(diffusion_kwargs={"method": "ppr", "alpha": 0.15}, sparsification_kwargs=kept)
    theirs = seconds(lambda: peer(Data(edge_index=data.edge_index, num_nodes=data.num_nodes)))
    compare("GDC", seconds(partial(GDC(alpha=0.15, k=64), data)), "PyG", theirs)


def grbcd() -> None:
    """5%, in 125 rounds on blocks of 250,000, each against its own GCN."""
    with warnings.catch_warnings(action="ignore"):
        from torch_geometric.contrib.nn import GRBCDAttack
    data = on_device(GRAPH)
    budget, nodes = data.num_edges // 40, data.test_mask.nonzero().flatten()
    ours, _ = timed_warm(partial(GRBCD(model=fit(models.GCN, data).model), data, budget))
    peer = GRBCDAttack(plain_loop(data, partial(PlainGCN, cached=False)).eval(), block_size=250_000, log=False)
    compare("GR-BCD", ours, "PyG", timed_warm(lambda: peer.attack(data.x, data.edge_index, data.y, budget, nodes))[0])


def loading() -> None:
    """To the largest component of an undirected graph."""
    for name, file in ((GRAPH, "cora_ml"), ("coauthor_cs", "ms_academic_cs")):
        path = data_folder(None) / f"graphs/{file}.npz"
        theirs = seconds(lambda path=path: transforms.LargestConnectedComponents()(read_npz(path)))
        compare(f"Loading {name}", seconds(partial(graphward.load, name, split=None)), "PyG", theirs)


if __name__ == "__main__":
    run_cases(networks, gdc, grbcd, loading)
