"""Feature attacks and injection beside GRB and plain PyG loops. It needs `pip install --no-deps grb==0.1.0`.

Both sides take the same number of steps on a trained GCN of one size, whose training is not timed. The accuracy is
that of another GCN.
"""

import contextlib
import io
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from measure import compare, in_fresh_process, peak_gigabytes, run_cases, timed
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.nn.models import GCN as PyGGCN
from torch_geometric.utils import to_scipy_sparse_matrix

import graphward
from graphward import Budget, Classifier, Threat
from graphward.attacks import AGIA, TDGIA, FeaturePGD, InjectionPGD, Perturbation, Siege
from graphward.models import GCN
from graphward.training import Recipe, fit

GRB = Budget(injected=60, edges_each=20, bounds="matrix")


@cache
def setting(name: str, hidden: int) -> tuple[Data, Classifier, nn.Module]:
    """The graph, the victim and our surrogate."""
    data, model = graphward.load(name), partial(GCN, hidden=hidden)
    victim = Classifier(model).fit(data, without=data.test_mask if name == "grb_cora" else None)
    return data, victim, fit(model, data, seed=1).model


def trained(model: nn.Module, data: Data, graph: Tensor) -> nn.Module:
    adam = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(100):
        adam.zero_grad()
        cross_entropy(model(data.x, graph)[data.train_mask], data.y[data.train_mask]).backward()
        adam.step()
    return model.eval()


@cache
def pyg_gcn(name: str, hidden: int) -> nn.Module:
    data = setting(name, hidden)[0]
    torch.manual_seed(0)
    model = PyGGCN(data.num_features, hidden, 2, int(data.y.max()) + 1, dropout=0.5)
    return trained(model, data, data.edge_index).requires_grad_(False)


def race(work: str, name: str, hidden: int, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> None:
    data, victim, _ = setting(name, hidden)
    times, left = [], []
    for attack in (ours, theirs):
        took, made = min((timed(attack) for _ in range(2)), key=lambda each: each[0])
        right = victim.predict(made.apply(data))[: data.num_nodes].argmax(1) == data.y
        times.append(took)
        left.append(f"{right[data.test_mask].double().mean():.1%}")
    compare(work, times[0], peer, times[1], f"accuracy {' and '.join(left)}")


def features() -> None:
    for name, hidden, budget in (("cora", 16, Budget(bits=3)), ("grb_cora", 64, Budget(radius=0.1))):
        data, _, surrogate = setting(name, hidden)
        attack = FeaturePGD(model=surrogate)
        loop = partial(plain_features, pyg_gcn(name, hidden), data, budget, attack.epochs)
        race(f"feature_pgd on {name}", name, hidden, partial(attack, data, budget), "a PyG loop", loop)


def plain_features(model: nn.Module, data: Data, budget: Budget, steps: int) -> Perturbation:
    """Sign steps, or the bits with the largest summed gradient."""
    test, labels = data.test_mask.nonzero().flatten(), model(data.x, data.edge_index).argmax(1)
    clean, (low, high) = data.x[test], data.x.aminmax(dim=0)
    rows, total = clean.clone(), torch.zeros_like(clean)
    for _ in range(steps):
        logits = model(data.x.index_copy(0, test, rows.requires_grad_()), data.edge_index)
        (slope,) = torch.autograd.grad(cross_entropy(logits[test], labels[test]), rows)
        if budget.radius:
            moved = (rows.detach() + budget.radius / 4 * slope.sign() - clean).clamp(-budget.radius, budget.radius)
            rows = (clean + moved).clamp(low, high)
        else:
            chosen = (total.add_(slope) * (1 - 2 * clean)).topk(budget.bits).indices
            rows = clean.scatter(1, chosen, 1 - clean.gather(1, chosen))
    return Perturbation.of_features(data, test, rows)


def injection() -> None:
    from grb.attack import pgd, tdgia
    from grb.model.torch import GCN as GRBGCN
    from grb.utils import adj_preprocess
    from grb.utils.normalize import GCNAdjNorm

    data, _, surrogate = setting("grb_cora", 64)
    matrix = to_scipy_sparse_matrix(data.edge_index)  # as COO, the one form that GRB takes with a recent SciPy
    torch.manual_seed(0)
    model = trained(GRBGCN(data.num_features, 7, 64), data, adj_preprocess(matrix, GCNAdjNorm))
    limits = {"n_inject_max": 60, "n_edge_max": 20, "verbose": False}
    limits |= {"feat_lim_min": float(data.x.min()), "feat_lim_max": float(data.x.max())}

    def in_grb(attack: Any) -> Perturbation:
        with contextlib.redirect_stdout(io.StringIO()):
            adjacency, rows = attack.attack(model, matrix, data.x, data.test_mask, GCNAdjNorm)
        edges = torch.stack([torch.from_numpy(ends).long() for ends in adjacency.tocsr().nonzero()])
        return Perturbation.of_injection(data, rows, edges[:, (edges[1] >= data.num_nodes) & (edges[0] < edges[1])])

    # GRB's steps are made as long as ours, since its own 0.01 is meant for ten times as many.
    for name, ours, theirs in (
        ("injection_pgd", InjectionPGD(model=surrogate), pgd.PGD(0.1, 100, loss=cross_entropy, **limits)),
        ("tdgia", TDGIA(model=surrogate), tdgia.TDGIA(0.2, 50, inject_mode="tdgia", **limits)),
    ):
        race(name, "grb_cora", 64, partial(ours, data, GRB), "GRB", partial(in_grb, theirs))
    attack = AGIA(model=surrogate)
    loop = partial(plain_agia, pyg_gcn("grb_cora", 64), data, attack.epochs, attack.rounds)
    race("agia", "grb_cora", 64, partial(attack, data, GRB), "a PyG loop", loop)


def plain_agia(model: nn.Module, data: Data, steps: int, rounds: int) -> Perturbation:
    """As in the paper: each pair of a new node and a test node has a weight."""
    test, labels = data.test_mask.nonzero().flatten(), model(data.x, data.edge_index).argmax(1)
    new, low, high = data.num_nodes + torch.arange(60), data.x.min(), data.x.max()
    rows, chosen = torch.zeros(60, data.num_features), torch.rand(60, len(test)).topk(20).indices

    def links(places: Tensor) -> Tensor:
        return torch.stack([test[places].flatten(), new.repeat_interleave(places.shape[1])])

    def loss(rows: Tensor, pairs: Tensor, weight: Tensor | None = None) -> Tensor:
        weights = None if weight is None else torch.cat([torch.ones(data.num_edges), weight.flatten().repeat(2)])
        logits = model(torch.cat([data.x, rows]), torch.cat([data.edge_index, pairs, pairs.flip(0)], 1), weights)
        return cross_entropy(logits[test], labels[test])

    for turn in range(rounds + 1):
        if turn:
            weight = torch.zeros(60, len(test)).scatter(1, chosen, 1)
            adam, every = torch.optim.Adam([weight.requires_grad_()], 0.1), links(torch.arange(len(test)).repeat(60, 1))
            for _ in range(steps // 2):
                adam.zero_grad()
                (weight.mean() - loss(rows, every, weight)).backward()
                adam.step()
                weight.data.clamp_(0, 1)
            chosen = weight.topk(20).indices
        for _ in range(steps):
            (slope,) = torch.autograd.grad(loss(rows.requires_grad_(), links(chosen)), rows)
            rows = (rows.detach() + 0.1 * slope.sign()).clamp(low, high)
    return Perturbation.of_injection(data, rows, links(chosen))


def _at_scale() -> None:
    data = graphward.load("synthetic", nodes=200_000, features=100)
    victim = Classifier(GCN, recipe=Recipe(epochs=30)).fit(data)
    threat, model = Threat(constraint=Budget(injected=500, edges_each=100)), victim.models[0]
    for attack in (InjectionPGD(model=model), TDGIA(model=model), AGIA(model=model), Siege()):
        took, found = timed(partial(graphward.evaluate, victim, data, attack, threat))
        print(
            f"{type(attack).__name__} on 200,000 nodes: {took:.0f} s, {peak_gigabytes():.1f} GB so far; "
            f"accuracy {found.clean_accuracy:.1%} to {found.accuracy:.1%}",
            flush=True,
        )


def scale() -> None:
    """500 new nodes of 100 edges, made against the victim's own GCN."""
    in_fresh_process(_at_scale)


if __name__ == "__main__":
    run_cases(features, injection, scale)
