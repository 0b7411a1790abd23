"""The methods that neither PyG nor DeepRobust offers, beside their papers' formulas in plain PyTorch and PyG, on Cora.

The plain code keeps features dense, as PyG's examples do, and the graph sparse. It normalises the graph once. Each line
ends with how far the two results differ.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from bench_training import plain_loop
from measure import compare, run_cases, seconds, timed
from scipy.sparse.linalg import svds
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, cross_entropy, dropout, elu, normalize, softplus
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import (
    degree,
    negative_sampling,
    scatter,
    softmax,
    to_dense_adj,
    to_dense_batch,
    to_scipy_sparse_matrix,
    to_undirected,
)

import graphward
from graphward import models
from graphward.defenses import GARNET, GDC, GPRGAE, Guard, Jaccard2, Mend
from graphward.defenses.gprgae import Autoencoder
from graphward.training import Recipe, fit, predict

EPOCHS = 30


def normalised(edge_index: Tensor, nodes: int, weight: Tensor | None = None, loops: bool = True) -> Tensor:
    edges, values = gcn_norm(edge_index, weight, nodes, add_self_loops=loops)
    return torch.sparse_coo_tensor(edges.flip(0), values, (nodes, nodes), check_invariants=False).coalesce()


class Plain(nn.Module):
    """Runs a formula on the weights of one of our models, and on none of its code."""

    def __init__(self, kind: Any, formula: Callable[..., Tensor], data: Data, features: int, classes: int) -> None:
        super().__init__()
        self.model, self.formula, self.edges = kind(features, classes), formula, data.edge_index
        graph = (self.edges, data.num_nodes, data.get("edge_weight"))
        self.looped, self.bare = normalised(*graph), normalised(*graph, loops=False)
        self.unit_x, self.degree = normalize(data.x, p=1), degree(self.edges[0], data.num_nodes)[:, None] + 1
        self.cosines = cosine_similarity(*data.x[self.edges]) if formula is gnnguard else None

    def forward(self, x: Tensor, _: Tensor) -> Tensor:
        return self.formula(self, x)

    def drop(self, h: Tensor, share: float = 0.5) -> Tensor:
        return dropout(h, share, self.training)

    def perceptron(self, x: Tensor) -> Tensor:
        return affine(self.model.mlp.later[0], self.drop(affine(self.model.mlp.first, x).relu()))

    def two_layers(self, x: Tensor, aggregate: Callable[[Tensor], Tensor]) -> Tensor:
        first, second = self.model.first, self.model.later[0]
        hidden = (aggregate(x @ first.linear.weight) + first.bias).relu()
        return aggregate(self.drop(hidden) @ second.linear.weight) + second.bias


def affine(layer: Any, h: Tensor) -> Tensor:
    return torch.addmm(layer.bias, h, layer.linear.weight)


def gprgnn(net: Plain, x: Tensor) -> Tensor:
    powers = [net.perceptron(net.drop(x))]
    for _ in range(10):
        powers.append(net.looped @ powers[-1])
    return sum(gamma * power for gamma, power in zip(net.model.gamma, powers, strict=True))


def evennet(net: Plain, x: Tensor) -> Tensor:
    powers = [net.perceptron(net.drop(x))]
    for _ in range(5):
        powers.append(net.bare @ (net.bare @ powers[-1]))
    return sum(gamma * power for gamma, power in zip(net.model.gamma, powers, strict=True))


def midgcn(net: Plain, _: Tensor) -> Tensor:
    def band(h: Tensor) -> Tensor:
        low = h + net.bare @ h
        return net.model.alpha * low - net.bare @ low

    hidden = band(net.drop(net.unit_x, 0.6) @ net.model.first.weight).relu()
    return band(net.drop(hidden, 0.6) @ net.model.second.weight) + net.model.bias


def elastic(net: Plain, x: Tensor) -> Tensor:
    (u, v), scale = net.edges[:, net.edges[0] < net.edges[1]], net.degree.rsqrt()
    f = h = net.perceptron(net.drop(x))
    gamma, dual, pull = 1 / (1 + net.model.lambda2), 0, 0
    for _ in range(10):
        y = gamma * h + (1 - gamma) * (net.looped @ f)
        ends = scale * (y - pull)
        dual = (dual + (ends[u] - ends[v]) / (2 * gamma)).renorm(2, 0, net.model.lambda1)
        pull = gamma * scale * (scatter(dual, u, 0, len(x)) - scatter(dual, v, 0, len(x)))
        f = y - pull
    return f


def rung(net: Plain, x: Tensor) -> Tensor:
    (u, v), scale, fidelity = net.edges, net.degree.rsqrt(), net.model.fidelity
    f = h = net.perceptron(x)
    for _ in range(10):
        ends = scale * f
        distance = (ends.detach()[u] - ends.detach()[v]).norm(dim=1, keepdim=True).clamp(min=0.01)
        w = (1 / distance - 1 / net.model.gamma).relu() / 2
        heard, total = scatter(w * ends[v], u, 0, len(x)), scatter(w, u, 0, len(x))
        f = (scale * heard + fidelity * h) / (total / net.degree + fidelity)
    return f


def gnnguard(net: Plain, x: Tensor) -> Tensor:
    edges, h = net.edges, x
    for layer in (net.model.first, net.model.second):
        cosines = net.cosines if h is x else cosine_similarity(*h.detach()[edges])
        edges, cosines = edges[:, cosines >= 0.1], cosines[cosines >= 0.1]
        shares = (cosines / scatter(cosines, edges[1], 0, len(x))[edges[1]]).exp()
        loops, own = torch.arange(len(x)).expand(2, -1), (1 / (degree(edges[1], len(x)) + 1)).exp()
        matrix = normalised(torch.cat([edges, loops], dim=1), len(x), torch.cat([shares, own]), loops=False)
        out = matrix @ ((h if h is x else net.drop(h)) @ layer.linear.weight) + layer.bias
        h = out.relu()
    return out


def soft_mean(matrix: Tensor, costs: Tensor, h: Tensor) -> Tensor:
    (row, col), weight = matrix.indices(), matrix.values()
    tilted = softmax(weight.log() - costs, row) * scatter(weight, row)[row]
    return scatter(tilted[:, None] * h[col], row)


def softmedian(net: Plain, x: Tensor) -> Tensor:
    (row, col), weight = net.looped.indices(), net.looped.values().double()
    totals = scatter(weight, row)

    def aggregate(h: Tensor) -> Tensor:
        # One sort of each channel's entries, by row and then by value. The median is where half the weight is reached.
        ranks = h.detach().T.argsort(1).argsort(1)
        order = (row * len(h) + ranks[:, col]).argsort(1)
        halves = (totals.cumsum(0) - totals / 2 - 1e-9).expand(h.shape[1], -1).contiguous()
        median = h.gather(0, col[order.gather(1, torch.searchsorted(weight[order].cumsum(1), halves))].T)
        distances = (median[row] - h[col]).norm(dim=1)
        return soft_mean(net.looped, distances / (0.5 * h.shape[1] ** 0.5), h)

    return net.two_layers(x, aggregate)


def softmedoid(net: Plain, x: Tensor) -> Tensor:
    """Each node's 64 heaviest neighbours compete."""
    (row, col), weight = net.looped.indices(), net.looped.values()
    weights, order = to_dense_batch(weight, row)[0].sort(dim=1, descending=True, stable=True)
    weights, near = weights[:, :64], to_dense_batch(col, row)[0].gather(1, order[:, :64])

    def aggregate(h: Tensor) -> Tensor:
        points = h[near]
        costs = (torch.cdist(points, points) @ weights[:, :, None]).squeeze(2)
        shares = (weights.log() - costs / 0.5).softmax(1) * scatter(weight, row)[:, None]
        return (shares[:, None] @ points).squeeze(1)

    return net.two_layers(x, aggregate)


def grand(net: Plain, _: Tensor) -> Tensor:
    """In our order, which drops features before diffusing them. The paper's is slower still."""
    first, kept = net.model.first, net.drop(torch.ones_like(net.degree)) / 2
    total = h = kept * (net.drop(net.unit_x) @ first.linear.weight)
    for _ in range(8):
        h = net.looped @ h
        total = total + h
    return affine(net.model.second, net.drop((total / 9 + first.bias).relu()))


def grand_loss(net: nn.Module, data: Data) -> Tensor:
    views = torch.stack([net(data.x, data.edge_index) for _ in range(4)])
    beliefs, train = views.softmax(2), data.train_mask
    disagreement = (beliefs - normalize(beliefs.detach().mean(0) ** 2, p=1)).square().sum(2).mean()
    return sum(cross_entropy(view[train], data.y[train]) for view in views) / 4 + disagreement


FORMULAS = {
    models.GPRGNN: gprgnn,
    models.EvenNet: evennet,
    models.MidGCN: midgcn,
    models.ElasticGNN: elastic,
    models.RUNG: rung,
    models.GNNGuard: gnnguard,
    models.SoftMedian: softmedian,
    models.SoftMedoid: softmedoid,
    models.GRAND: grand,
}


def difference(ours: Tensor, theirs: Tensor) -> str:
    return f"results differ by {float((ours - theirs).norm() / theirs.norm()):.0e}"


def networks() -> None:
    """Soft Medoid runs behind GDC, as in its paper, so that the plain code's rows need no padding."""
    cora = graphward.load("cora")
    for kind, formula in FORMULAS.items():
        data = GDC(alpha=0.15, k=64)(cora) if kind is models.SoftMedoid else cora
        epochs = {models.SoftMedoid: 5, models.GNNGuard: 100, models.RUNG: 100}.get(kind, EPOCHS)
        ours = seconds(partial(fit, kind, data, Recipe(epochs=epochs)), 1)
        options = {"loss": grand_loss} if kind is models.GRAND else {}
        theirs, plain = timed(partial(plain_loop, data, partial(Plain, kind, formula, data), epochs, **options))
        note = difference(predict(plain.model, data), plain(data.x, data.edge_index).detach())
        compare(f"{kind.__name__}, {epochs} epochs", ours, "plain", theirs, note)


def beside(work: str, defense: Any, plain: Callable[[Data], Tensor]) -> None:
    """`plain` gives the purified graph's dense adjacency."""
    data = graphward.load("cora")
    purified, (theirs, expected) = defense(data), timed(partial(plain, data))
    found = to_dense_adj(purified.edge_index, edge_attr=purified.get("edge_weight"), max_num_nodes=data.num_nodes)[0]
    shared = float((found.bool() & expected.bool()).sum() / (found.bool() | expected.bool()).sum())
    theirs = min(theirs, timed(partial(plain, data))[0])
    compare(work, seconds(partial(defense, data), warm_up=False), "plain", theirs, f"{shared:.1%} of the edges agree")


def linked(embedding: Tensor, count: int) -> Tensor:
    """Each node's nearest, and those that it is among the nearest of."""
    near = torch.cdist(embedding, embedding).fill_diagonal_(torch.inf).topk(count, largest=False).indices
    links = torch.zeros(len(near), len(near), dtype=torch.bool).scatter_(1, near, True)
    return links | links.T


def garnet() -> None:
    def plain(data: Data) -> Tensor:
        s = normalised(data.edge_index, data.num_nodes, loops=False)
        u, values, vt = (
            torch.tensor(each.copy()) for each in svds(to_scipy_sparse_matrix(s.indices(), s.values()), 50)
        )
        left, right = u * values.sqrt(), vt.T * values.sqrt()
        weights = left @ right.T
        return weights * (linked(left, 30) & (weights > 3e-4))

    beside("GARNET", GARNET(k=30, features=False), plain)


def jaccard2() -> None:
    def plain(data: Data) -> Tensor:
        shared, (u, v) = data.x @ data.x.T, data.edge_index
        similarity = shared / (data.x.sum(1) + data.x.sum(1)[:, None] - shared).clamp(min=1)
        a = to_dense_adj(data.edge_index)[0].bool()
        # For each edge (u, v): a neighbour w of u that is more similar to u than v is, and too unlike v.
        is_weaker = (a[u] & (similarity[u] > similarity[u, v, None]) & (similarity[v] < 0.01)).any(1)
        a[u, v] = ~is_weaker & (similarity[u, v] >= 0.01)
        return a & a.T

    beside("Jaccard2", Jaccard2(threshold=0.01), plain)


def mend() -> None:
    def diffused(z: Tensor, edges: Tensor, step: float) -> Tensor:
        h = z
        for _ in range(6):
            h = z + step * scatter(h[edges[0]], edges[1], 0, len(z), "mean")
        return normalize(h)

    def plain(data: Data) -> Tensor:
        pairs = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
        (u, v), count = torch.cat([pairs, pairs.flip(0)], dim=1), pairs.shape[1]
        rows = normalize(data.x * (1 + ((1 + data.num_nodes) / (1 + data.x.bool().sum(0))).log()))
        left, values, _ = torch.pca_lowrank(rows, 208)
        z = normalize((left * values)[:, :96])
        agreement = torch.linalg.vecdot(*diffused(z, data.edge_index, 0.5)[pairs])
        trust = 0.7 * torch.sigmoid(2 * (agreement - agreement.quantile(0.25)) / agreement.std()).repeat(2)[:, None]
        messages = z[u]
        for _ in range(2):
            heard = z + scatter(trust * messages, v, 0, len(z))
            messages = normalize(heard[u] - trust * messages.roll(count, 0))
        scores = sum(each / each.std() for each in (agreement, torch.linalg.vecdot(*messages.chunk(2))))
        kept = to_undirected(pairs[:, scores > scores.quantile(0.1)])
        return linked(diffused(z, kept, 0.6), 20).index_put_(tuple(kept), torch.tensor(True))

    beside("mend", Mend(edges_removed=0.1, neighbours=20), plain)


class Linearised(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = (GCNConv(*each, cached=True, bias=False) for each in ((features, 16), (16, classes)))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(dropout(self.first(x, edge_index), 0.5, self.training), edge_index)


def guard() -> None:
    """The anchors, with the training of the surrogate. Each side draws its own initial weights."""
    data = graphward.load("cora")

    def plain() -> Tensor:
        model = plain_loop(data, Linearised, 100)
        evidence = data.x @ (model.second.lin.weight @ model.first.lin.weight).T
        shares = data.y[data.train_mask].bincount() / data.train_mask.sum()
        return ((evidence.amax(1) - evidence @ shares) / degree(data.edge_index[0]) ** 2).topk(200).indices

    note = f"{torch.isin(Guard(k=200).fit(data).anchors, plain()).float().mean():.0%} of the anchors agree"
    compare("GUARD", seconds(lambda: Guard(k=200).fit(data)), "plain", seconds(plain, warm_up=False), note)


def pair_logits(net: Autoencoder, x: Tensor, edges: Tensor, weight: Tensor, pairs: Tensor) -> Tensor:
    """Of each pair both ways, from its two embeddings joined."""
    matrix, powers = normalised(edges, len(x), weight, False), [affine(net.first, dropout(x, 0.5, net.training))]
    for _ in net.gamma:
        powers.append(matrix @ powers[-1])
    z = elu(torch.cat([powers[0], *torch.tensordot(net.gamma.tril(1), torch.stack(powers), 1)], dim=1))
    u, v = torch.cat([pairs, pairs.flip(0)], dim=1)
    return net.last(elu(net.source(z[u]) + net.target(z[v]))).view(2, -1)


def gprgae() -> None:
    """Training and purifying. Ours also validates, and trains on the edges among nine tenths of the nodes."""
    data = graphward.load("cora")
    pairs = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]

    @torch.no_grad()
    def purified(net: Autoencoder) -> Tensor:
        scores = torch.ones(pairs.shape[1])
        for _ in range(5):
            scores = pair_logits(net, data.x, *to_undirected(pairs, scores), pairs).sigmoid().mean(0)
        return scores

    def plain() -> Tensor:
        net = Autoencoder(data.num_features, 32, 7, 0.5)
        optimizer = torch.optim.Adam(net.parameters(), 0.01, weight_decay=1e-4)
        for _ in range(EPOCHS):
            both = torch.cat([pairs, negative_sampling(data.edge_index, data.num_nodes, 3 * pairs.shape[1] // 2)], 1)
            shown = both[:, torch.rand(both.shape[1]) >= 0.2]
            logits = pair_logits(net, data.x, *to_undirected(shown, 1 + 2 * torch.rand(shown.shape[1])), both)
            real, false = logits.tensor_split([pairs.shape[1]], dim=1)
            optimizer.zero_grad()
            (
                softplus(-real).mean() + softplus(false).mean() + logits.sigmoid().diff(dim=0).square().mean() / 5
            ).backward()
            optimizer.step()
        return purified(net.eval())

    ours, found = timed(lambda: GPRGAE(epochs=EPOCHS).purify(data))
    note = difference(found.scores, purified(found.fitted.autoencoder(found.fitted.state_, data.x)))
    compare(f"GPR-GAE, {EPOCHS} epochs", ours, "plain", timed(plain)[0], note)


if __name__ == "__main__":
    run_cases(networks, garnet, jaccard2, mend, guard, gprgae)
