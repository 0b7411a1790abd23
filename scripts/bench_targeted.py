"""Targeted attacks beside DeepRobust, and GUARD at scale."""

import tempfile
from functools import partial
from pathlib import Path

from measure import command, compare, run_cases, timed
from torch_geometric.utils import k_hop_subgraph

import graphward
from graphward.attacks import FGA, IG, SGA, Nettack
from graphward.attacks.deeprobust import deeprobust_surrogate
from graphward.datasets.splits import random_split
from graphward.defenses import Guard
from graphward.graph.deeprobust import contained, import_deeprobust, to_deeprobust
from graphward.models import LinearGCN
from graphward.training import Recipe, fit

FLIPS = 3


def per_target() -> None:
    """Three flips a target on Cora, surrogates aside. IG runs on a part, as DeepRobust's is cubic in the nodes."""
    cora, peers = graphward.load("cora"), import_deeprobust()
    part = random_split(cora.subgraph(k_hop_subgraph(0, 3, cora.edge_index)[0][:300]))
    for method, data, peer_targets in ((Nettack, cora, 10), (FGA, cora, 3), (SGA, cora, 50), (IG, part, 1)):
        attack = method(targets=100, flips_per_target=FLIPS, model=fit(LinearGCN, data).model)
        ours, made = timed(partial(attack, data))
        graph = to_deeprobust(data)
        inputs = (graph.features, graph.adj, graph.labels, *([graph.idx_train] if method in (FGA, IG) else []))
        with contained(0):
            if method is SGA:
                surrogate = peers.defense.SGC(nfeat=data.num_features, nclass=7, K=2, device="cpu")
                surrogate.fit([data])
            else:
                surrogate = deeprobust_surrogate(graph, linear=True)
            kind = getattr(peers.targeted_attack, {SGA: "SGAttack", IG: "IGAttack"}.get(method, method.__name__))
            peer = kind(surrogate, data.num_nodes, attack_features=False)
            times = []
            for target in list(made)[: peer_targets + (method is not IG)]:
                if method is Nettack:  # it remembers its first target
                    peer = kind(surrogate, data.num_nodes)
                times.append(timed(partial(peer.attack, *inputs, target, FLIPS))[0])
        # The first call compiles DeepRobust's Numba kernels.
        compare(
            f"{method.__name__}, {data.num_nodes} nodes",
            ours / 100,
            "DeepRobust",
            sum(times[-peer_targets:]) / peer_targets,
        )


def pubmed() -> None:
    """The whole command, start-up and training included, on an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        settings = "dataset=pubmed attack=sga attack.targets=1000 defense=guard defense.k=500"
        took, _ = command(Path(folder), "graphward", *settings.split())
    print(f"Pubmed, 1,000 targets attacked with SGA and judged with and without GUARD: {took:.1f} s", flush=True)


def arxiv_size() -> None:
    data = graphward.load("synthetic", nodes=170_000, degree=14.2, features=128, classes=40)
    surrogate = fit(LinearGCN, data, Recipe(epochs=100)).model
    anchors, _ = timed(lambda: Guard(k=10_000, weights="victim").fit(data, surrogate))
    attack, _ = timed(lambda: SGA(targets=100, model=surrogate)(data))
    print(f"{data.num_edges // 2:,} edges: anchors {anchors:.2f} s; SGA on 100 targets {attack:.1f} s")


if __name__ == "__main__":
    run_cases(per_target, pubmed, arxiv_size)
