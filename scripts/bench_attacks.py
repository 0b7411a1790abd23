"""Global attacks beside DeepRobust and PyG, and Metattack on graphs that DeepRobust cannot hold."""

import warnings
from functools import partial
from itertools import islice

import numpy as np
import psutil
import torch
from bench_training import PlainGCN, plain_loop
from measure import DEVICE, compare, in_fresh_process, on_device, peak_gigabytes, run_cases, seconds, timed, timed_warm
from torch_geometric.data import Data

import graphward
from graphward import Threat
from graphward.attacks import DICE, PGD, PRBCD, Metattack, Random
from graphward.attacks.deeprobust import DeepRobustAttack, deeprobust_surrogate
from graphward.graph.deeprobust import contained, import_deeprobust, to_deeprobust
from graphward.models import GCN
from graphward.training import accuracy, fit, predict


def poisoned_accuracy(data: Data, repeats: int = 3) -> float:
    models = (fit(GCN, data, seed=seed).model for seed in range(repeats))
    return sum(accuracy(predict(model, data), data.y, data.test_mask) for model in models) / repeats


def metattack() -> None:
    """One flip on Cora, surrogates aside. DeepRobust gets sparse features, on which it is faster."""
    data, attack = on_device("cora"), Metattack()
    with attack.problem(None, data, Threat()) as problem:
        rounds, memory, ours = attack.rounds_on(problem, data.edge_index[:, :0]), [], 0.0
        next(rounds)
        for _ in range(3):
            ours += timed(lambda: list(islice(rounds, 100)))[0] / 300
            memory.append(psutil.Process().memory_info().rss / 1e6)
    graph = to_deeprobust(data)
    unlabelled = np.setdiff1d(np.arange(data.num_nodes), graph.idx_train)
    with contained(0):
        surrogate = deeprobust_surrogate(graph, linear=True)
        surrogate.to(DEVICE).device, surrogate.output = DEVICE, surrogate.output.to(DEVICE)
        peer = import_deeprobust().global_attack.Metattack(surrogate, data.num_nodes, device=DEVICE, lambda_=0)
        inputs = (graph.features, graph.adj, graph.labels, graph.idx_train, unlabelled)
        theirs, _ = timed_warm(lambda: peer.to(DEVICE).attack(*inputs, 4, ll_constraint=False))
    note = "MB after 100, 200 and 300 flips: " + ", ".join(f"{each:.0f}" for each in memory)
    compare("Metattack, one flip", ours, "DeepRobust", theirs / 4, note)


def pgd() -> None:
    """Cora at 25% with the cross-entropy loss. Our time includes the final sampling, and theirs does not."""
    data = graphward.load("cora")
    attack = PGD(model=fit(GCN, data).model, loss="cross_entropy", temperature=1)
    ours = seconds(partial(attack, data, 1267), 3, False) / attack.epochs
    graph = to_deeprobust(data)
    with contained(0):
        peer = import_deeprobust().global_attack.PGDAttack(
            deeprobust_surrogate(graph, False), data.num_nodes, device="cpu"
        )
        peer.random_sample = peer.check_adj_tensor = lambda *_: None
        inputs = (data.x, torch.from_numpy(graph.adj.toarray()), data.y, graph.idx_test)
        theirs, _ = timed(lambda: peer.attack(*inputs, 1267, epochs=20))
    compare("PGD, one step", ours, "DeepRobust", theirs / 20)


def prbcd() -> None:
    """Cora at 25%: the same weights, block, epochs, labels and loss."""
    with warnings.catch_warnings(action="ignore"):
        from torch_geometric.contrib.nn import PRBCDAttack
    data = on_device("cora")
    plain, model = plain_loop(data, partial(PlainGCN, cached=False)).eval(), GCN(data.num_features, 7)
    for layer, source in ((model.first, plain.first), (model.later[0], plain.second)):
        layer.linear.weight.data, layer.bias.data = source.lin.weight.data.T.contiguous(), source.bias.data
    attack = PRBCD(model=model, labels="ground_truth", block_size=250_000, temperature=1)
    ours, perturbation = timed_warm(partial(attack, data, 1267))
    peer, attacked = PRBCDAttack(plain, block_size=250_000, log=False), data.clone()
    nodes = data.test_mask.nonzero().flatten()
    theirs, (attacked.edge_index, _) = timed_warm(lambda: peer.attack(data.x, data.edge_index, data.y, 1267, nodes))
    left = (accuracy(predict(model, graph), data.y, nodes) for graph in (perturbation.apply(data), attacked))
    compare("PR-BCD", ours, "PyG", theirs, "accuracy left {:.1%} and {:.1%}".format(*left))


def others() -> None:
    """Cora-ML at 25%, beside DeepRobust through our bridge."""
    data = graphward.load("cora_ml")
    budget = data.num_edges // 8
    for ours, method, options in (
        (DICE(), "DICE", {}),
        (Random(), "Random", {"type": "flip"}),
    ):
        theirs, _ = timed(partial(DeepRobustAttack(method=method, attack_options=options), data, budget))
        compare(method, seconds(partial(ours, data, budget)), "DeepRobust", theirs)


def large_run(name: str) -> str:
    data, attack = on_device(name), Metattack()
    budget = attack.budget(data, 0.05)
    took, perturbation = timed(partial(attack, data, budget))
    batch, memory = attack.resolved(data, budget)["flips_per_gradient"], peak_gigabytes()
    drop = f"{poisoned_accuracy(data):.1%} to {poisoned_accuracy(perturbation.apply(data)):.1%}"
    return f"Metattack 5% on {name}: {budget:,} flips, {batch} a gradient, {took:.0f} s, {memory:.1f} GB; GCN {drop}"


def large() -> None:
    for name in ("pubmed", "computers"):
        print(in_fresh_process(large_run, name), flush=True)


if __name__ == "__main__":
    run_cases(metattack, pgd, prbcd, others, large)
