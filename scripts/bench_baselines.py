"""The baselines beside DeepRobust's, one fit each on Cora; and GNNGuard beside our GCN on Photo."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from statistics import median
from typing import Any

import torch
from measure import compare, run_cases, seconds, timed
from torch_geometric.data import Data

import graphward
from graphward import models
from graphward.attacks import MinMax
from graphward.attacks.deeprobust import deeprobust_surrogate
from graphward.defenses import SVD, DeepRobustJaccard, Jaccard
from graphward.graph.deeprobust import contained, import_deeprobust, to_deeprobust
from graphward.graph.labels import class_count
from graphward.training import Recipe, accuracy, fit, predict

# Pro-GNN's first epochs are our slowest: they all need a full decomposition.
PROGNN_EPOCHS, WHOLE_PROGNN_EPOCHS = 3, 1000


def scored(model: Any, data: Data) -> float:
    return accuracy(predict(model, data), data.y, data.test_mask)


def beside_deeprobust(work: str, ours: Callable, theirs: Callable, recipe: Recipe, repeats: int = 3) -> float:
    """For a model that the bridge offers: both sides get the same graph and recipe. Gives DeepRobust's seconds."""
    data = graphward.load("cora")
    import_deeprobust()
    fit(models.GCN, data, Recipe(epochs=1))  # the first fit pays for imports
    times, fits = zip(*(timed(lambda: fit(ours, data, recipe)) for _ in range(repeats)), strict=True)
    peer = theirs(data.num_features, class_count(data))
    their_seconds, _ = timed(lambda: peer.fit_itself(data, recipe.lr, recipe.weight_decay, recipe.epochs))
    note = f"accuracy {scored(fits[0].model, data):.3f} and {scored(peer, data):.3f}"
    compare(work, median(times), "DeepRobust", their_seconds, note)
    return their_seconds


def svd() -> None:
    data = graphward.load("cora")

    def ours() -> float:
        purified = SVD(rank=50)(data)
        return scored(fit(models.GCN, purified).model, purified)

    graph, peer = to_deeprobust(data), import_deeprobust().defense.GCNSVD(data.num_features, 16, int(data.y.max()) + 1)
    with contained(0):
        their_seconds, _ = timed(
            lambda: peer.fit(graph.features, graph.adj, graph.labels, graph.idx_train, graph.idx_val, k=50)
        )
        note = f"accuracy {ours():.3f} and {peer.test(graph.idx_test):.3f}"
    compare("SVD of rank 50 and a GCN, Cora", seconds(ours), "DeepRobust", their_seconds, note)


def jaccard() -> None:
    data = graphward.load("cora_ml")
    ours, theirs = (seconds(partial(method(threshold=0.01), data)) for method in (Jaccard, DeepRobustJaccard))
    compare("Jaccard's filter, Cora-ML", ours, "DeepRobust", theirs)


def robustgcn() -> None:
    theirs = partial(models.DeepRobustRobustGCN, hidden=32, dropout=0.6)
    beside_deeprobust("RobustGCN, 100 epochs, Cora", models.RobustGCN, theirs, Recipe(weight_decay=0, epochs=100))


def mediangcn() -> None:
    recipe = Recipe(monitor="loss", epochs=50)
    beside_deeprobust("MedianGCN, 50 epochs, Cora", models.MedianGCN, models.DeepRobustMedianGCN, recipe)


def prognn() -> None:
    """A whole fit takes DeepRobust hours. Each of its epochs does the same work, so its first ones are scaled up."""
    theirs, recipe = partial(models.DeepRobustProGNN, options={"lambda_": 1e-3}), Recipe(lr=5e-4, epochs=PROGNN_EPOCHS)
    work = f"Pro-GNN, first {PROGNN_EPOCHS} epochs, Cora"
    an_epoch = beside_deeprobust(work, models.ProGNN, theirs, recipe, repeats=1) / PROGNN_EPOCHS
    data, recipe = graphward.load("cora"), Recipe(lr=5e-4, epochs=WHOLE_PROGNN_EPOCHS, monitor="either")
    ours, whole = timed(partial(fit, models.ProGNN, data, recipe))
    peer, note = f"DeepRobust, scaled up from {PROGNN_EPOCHS} epochs,", f"accuracy {scored(whole.model, data):.3f}"
    compare(f"Pro-GNN, {recipe.epochs} epochs, Cora", ours, peer, an_epoch * recipe.epochs, note)


class _Enough(Exception):
    pass


def minmax() -> None:
    """Cora at 25%. Our time includes the final sampling. DeepRobust's 200 steps are fixed, so it is stopped after 4."""
    data = graphward.load("cora")
    attack, graph, ends = MinMax(model=fit(models.GCN, data).model), to_deeprobust(data), []
    ours = seconds(partial(attack, data, 1267), 1, False) / attack.epochs
    with contained(0), suppress(_Enough):
        peer = import_deeprobust().global_attack.MinMax(
            deeprobust_surrogate(graph, False), data.num_nodes, device="cpu"
        )
        project = peer.projection

        def end_step(budget: int) -> None:
            project(budget)
            ends.append(time.perf_counter())
            if len(ends) == 4:
                raise _Enough

        peer.projection = end_step
        peer.attack(data.x, torch.from_numpy(graph.adj.toarray()), data.y, graph.idx_train, 1267)
    compare("MinMax, one step", ours, "DeepRobust", (ends[-1] - ends[0]) / 3)


def gnnguard() -> None:
    data, recipe = graphward.load("photo"), Recipe(epochs=100)
    plain = seconds(partial(fit, models.GCN, data, recipe), 1)
    for variant in ("code", "paper"):
        guarded, _ = timed(partial(fit, partial(models.GNNGuard, variant=variant), data, recipe))
        compare(f"Photo, {recipe.epochs} epochs of our GCN", plain, f"GNNGuard ({variant})", guarded)


if __name__ == "__main__":
    run_cases(svd, jaccard, robustgcn, mediangcn, minmax, gnnguard, prognn)
