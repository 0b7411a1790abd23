"""The baselines beside DeepRobust's, one fit each on Cora; and GNNGuard beside our GCN on Photo."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from measure import compare, run_cases, seconds, timed
from torch_geometric.data import Data

import graphward
from graphward import models
from graphward.defenses import SVD, DeepRobustJaccard, Jaccard
from graphward.graph.deeprobust import contained, import_deeprobust, to_deeprobust
from graphward.graph.labels import class_count
from graphward.training import Recipe, accuracy, fit, predict

# Pro-GNN's first epochs are our slowest: they all need a full decomposition.
PROGNN_EPOCHS = 3


def scored(model: Any, data: Data) -> float:
    return accuracy(predict(model, data), data.y, data.test_mask)


def beside_deeprobust(work: str, ours: Callable, theirs: Callable, recipe: Recipe, repeats: int = 3) -> None:
    """For a model that the bridge offers: both sides get the same graph and recipe."""
    data = graphward.load("cora")
    import_deeprobust()
    fit(models.GCN, data, Recipe(epochs=1))  # the first fit pays for imports
    times, fits = zip(*(timed(lambda: fit(ours, data, recipe)) for _ in range(repeats)), strict=True)
    peer = theirs(data.num_features, class_count(data))
    their_seconds, _ = timed(lambda: peer.fit_itself(data, recipe.lr, recipe.weight_decay, recipe.epochs))
    note = f"accuracy {scored(fits[0].model, data):.3f} and {scored(peer, data):.3f}"
    compare(work, median(times), "DeepRobust", their_seconds, note)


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
    beside_deeprobust("RobustGCN, Cora", models.RobustGCN, theirs, Recipe(weight_decay=0))


def mediangcn() -> None:
    beside_deeprobust("MedianGCN, Cora", models.MedianGCN, models.DeepRobustMedianGCN, Recipe(monitor="loss"))


def prognn() -> None:
    theirs, recipe = partial(models.DeepRobustProGNN, options={"lambda_": 1e-3}), Recipe(lr=5e-4, epochs=PROGNN_EPOCHS)
    beside_deeprobust(f"Pro-GNN, first {PROGNN_EPOCHS} epochs, Cora", models.ProGNN, theirs, recipe, repeats=1)


def gnnguard() -> None:
    data = graphward.load("photo")
    plain = seconds(lambda: fit(models.GCN, data))
    for variant in ("code", "paper"):
        guarded = seconds(partial(fit, partial(models.GNNGuard, variant=variant), data), warm_up=False)
        print(f"GNNGuard ({variant}), Photo: {guarded:.3g} s; {guarded / plain:.1f} times our GCN's {plain:.3g} s")


if __name__ == "__main__":
    run_cases(svd, jaccard, robustgcn, mediangcn, prognn, gnnguard)
