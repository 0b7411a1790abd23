"""Each model against its paper's formula, written densely and in double precision."""

import pytest
import torch
from graphs import dense_adjacency, dense_normalised, graph_of, small_graph
from torch.nn.functional import cross_entropy, elu, normalize
from torch.testing import assert_close

from graphward import models
from graphward.defenses import GDC
from graphward.graph.edges import pair_keys
from graphward.training.calling import arguments


def plain():
    data = small_graph(70)
    return graph_of([pair for pair in data.edge_index.T.tolist() if 5 not in pair], 70, x=data.x, y=data.y)


def weighted():
    data = plain()
    data.edge_weight = (torch.rand(70 * 70) + 0.1)[pair_keys(data.edge_index, 70)]
    return data


def diffused():
    return GDC(alpha=0.15, k=12)(plain())


@pytest.fixture(autouse=True)
def same_seed():
    torch.manual_seed(0)


@pytest.fixture(params=[plain, weighted])
def data(request):
    return request.param()


def built(kind, data, **options):
    model = kind(data.x.shape[1], 3, **options).eval()
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(weight, std=0.1)
    return model


def affine(layer):
    return layer.linear.weight.double(), layer.bias.double()


def perceptron(mlp, x):
    (w0, b0), (w1, b1) = affine(mlp.first), affine(mlp.later[0])
    return (x.double() @ w0 + b0).relu() @ w1 + b1


def two_layers(model, x, aggregate):
    (w0, b0), (w1, b1) = affine(model.first), affine(model.later[0])
    return aggregate((aggregate(x.double() @ w0) + b0).relu() @ w1) + b1


def assert_same(model, data, expected, tolerance=1e-4):
    """In value, and in the gradient of every weight, the edges' too if they ask for one."""
    inputs = arguments(model, data)[0]
    logits, weights = model(*inputs), [each for each in (*model.parameters(), *inputs) if each.requires_grad]
    assert_close(logits, expected.float(), atol=tolerance, rtol=tolerance)
    direction = torch.randn_like(logits)
    ours, theirs = (
        torch.autograd.grad((each * direction).sum(), weights, materialize_grads=True) for each in (logits, expected)
    )
    assert_close(ours, theirs, atol=10 * tolerance, rtol=10 * tolerance)


def test_mlp(data):
    model = built(models.MLP, data)
    assert_same(model, data, perceptron(model, data.x))


def test_sgc(data):
    model = built(models.SGC, data, steps=3)
    w, b = affine(model)
    assert_same(model, data, dense_normalised(dense_adjacency(data)).matrix_power(3) @ data.x.double() @ w + b)


def test_appnp_tends_to_personalised_pagerank(data):
    model = built(models.APPNP, data, steps=60, alpha=0.2)
    pagerank = 0.2 * torch.linalg.inv(torch.eye(70) - 0.8 * dense_normalised(dense_adjacency(data)))
    assert_same(model, data, pagerank @ perceptron(model.mlp, data.x))


def test_midgcn(data):
    model, a, eye = built(models.MidGCN, data, hidden=8, alpha=0.55), dense_adjacency(data), torch.eye(70).double()
    scale = a.sum(1).rsqrt().nan_to_num(posinf=0)
    s = scale[:, None] * a * scale
    band = (0.55 * eye - s) @ (eye + s)
    hidden = (band @ normalize(data.x.double(), p=1) @ model.first.weight.double()).relu()
    assert_same(model, data, band @ hidden @ model.second.weight.double() + model.bias)


@pytest.mark.parametrize("norm", ["l21", "l1"])
def test_elastic(data, norm):
    model, a = built(models.ElasticGNN, data, hidden=8, lambda1=0.3, lambda2=2.0, norm=norm), dense_adjacency(data)
    u, v = a.triu().nonzero().T
    b = a[u, v].sqrt()[:, None] * (torch.eye(70)[u] - torch.eye(70)[v]) / (a.sum(1) + 1).sqrt()
    assert_close(b.T @ b, torch.eye(70) - dense_normalised(a))
    gamma, dual = 1 / 3, torch.zeros(len(b), 3).double()
    f = h = perceptron(model.mlp, data.x)
    for _ in range(10):
        y = gamma * h + (1 - gamma) * dense_normalised(a) @ f
        dual = dual + b @ (y - gamma * b.T @ dual) / (2 * gamma)
        length = dual.norm(dim=1, keepdim=True) if norm == "l21" else dual.abs()
        dual = dual * 0.3 / length.clamp(min=0.3)
        f = y - gamma * b.T @ dual
    assert (length > 0.3).any() and (length < 0.3).any()
    assert_same(model, data, f)


def grand_logits(model, data, kept):
    a = dense_normalised(dense_adjacency(data))
    diffused = sum(a.matrix_power(k) for k in range(5)) / 5 @ (kept * normalize(data.x.double(), p=1))
    (w0, b0), (w1, b1) = affine(model.first), affine(model.second)
    return (diffused @ w0 + b0).relu() @ w1 + b1


@pytest.mark.parametrize("diffuse_first", [False, True])
def test_grand(data, diffuse_first):
    model = built(models.GRAND, data, steps=4, node_dropout=0.3, diffuse_first=diffuse_first)
    assert_same(model, data, grand_logits(model, data, 0.7))


def test_grand_loss(data):
    options = {"steps": 4, "views": 3, "dropout": 0, "input_dropout": 0, "consistency": 7.0, "temperature": 0.3}
    model = built(models.GRAND, data, **options).train()
    model.first.linear.weight.data *= 100
    torch.manual_seed(1)
    views = torch.stack([grand_logits(model, data, torch.full((70, 1), 0.5).bernoulli()) for _ in range(3)])
    target = normalize(views.softmax(2).mean(0) ** (1 / 0.3), p=1).detach()
    expected = sum(cross_entropy(z[:9], data.y[:9]) + 7 * (z.softmax(1) - target).square().sum(1).mean() for z in views)
    torch.manual_seed(1)
    loss = model.training_loss(lambda logits: cross_entropy(logits[:9], data.y[:9]), *arguments(model, data)[0])
    assert_close(loss, expected.float() / 3)
    assert_close(*(torch.autograd.grad(each, model.second.bias) for each in (loss, expected / 3)))


def guarded(a, h, variant):
    """The weights of one GNNGuard layer, and the edges that pass."""
    cosines = (normalize(h) @ normalize(h).T).detach()
    passed = a * (cosines >= 0.1 if variant == "code" else cosines > 0)
    shares, count = normalize(passed * cosines, p=1), passed.sum(1)
    if variant == "code":
        return passed * shares.exp() + (1 / (count + 1)).exp().diag(), passed
    return shares * (count / (count + 1))[:, None] + (1 / (count + 1)).diag(), a


@pytest.mark.parametrize("variant", ["code", "paper"])
def test_gnnguard(data, variant):
    def symmetric(matrix):
        return matrix / (matrix.sum(1)[:, None] * matrix.sum(1)).sqrt()

    model = built(models.GNNGuard, data, variant=variant)
    (w0, b0), (w1, b1) = affine(model.first), affine(model.second)
    first, a = guarded(dense_adjacency(data), data.x.double(), variant)
    h = (symmetric(first) @ data.x.double() @ w0 + b0).relu()
    second, _ = guarded(a, h, variant)
    if variant == "paper":
        second = model.memory.sigmoid() * first + (1 - model.memory.sigmoid()) * second
    assert_same(model, data, symmetric(second) @ h @ w1 + b1)


def normalised_rows(data):
    a = dense_adjacency(data)
    return a if a.diagonal().all() else dense_normalised(a)  # GDC's rows have loops and sum to 1 already


def median_of(weights, h):
    values, order = h.sort(0)
    reached = weights[:, order].cumsum(1) >= weights.sum(1)[:, None, None] / 2
    return values.gather(0, reached.int().argmax(1))


def soft_mean(a, costs, h):
    tilted = costs.neg().masked_fill(a == 0, -torch.inf).softmax(1) * a
    return tilted / tilted.sum(1, keepdim=True) @ h


@pytest.mark.parametrize("make", [plain, weighted])
def test_mediangcn(make):
    data = make()
    model, votes = built(models.MedianGCN, data), dense_adjacency(data) + torch.eye(70)
    assert_same(model, data, two_layers(model, data.x, lambda h: median_of(votes, h)))


@pytest.mark.parametrize("make", [plain, weighted, diffused])
def test_softmedian(make):
    data = make()
    if make is weighted:
        data.edge_weight.requires_grad_()
    model, a = built(models.SoftMedian, data, hidden=8, temperature=0.2), normalised_rows(data)

    def aggregate(h):
        distances = (median_of(a, h)[:, None] - h).norm(dim=2) / h.shape[1] ** 0.5
        return a.sum(1, keepdim=True) * soft_mean(a, distances / 0.2, h)

    assert_same(model, data, two_layers(model, data.x, aggregate))


@pytest.mark.parametrize(("make", "neighbours"), [(plain, 64), (weighted, 4), (diffused, 64)])
def test_softmedoid(make, neighbours):
    data = make()
    model, a = built(models.SoftMedoid, data, hidden=8, neighbours=neighbours), normalised_rows(data)
    top = a * (a >= a.topk(neighbours).values[:, -1:])

    def aggregate(h):
        return a.sum(1, keepdim=True) * soft_mean(top, top @ (h[:, None] - h).norm(dim=2) / 0.5, h)

    assert_same(model, data, two_layers(model, data.x, aggregate))


def test_robustgcn(data):
    model, a = built(models.RobustGCN, data, gamma=0.4), dense_adjacency(data)
    looped = a + torch.eye(70)
    mean = variance = data.x.double()
    for for_mean, for_variance in (model.first.weight.chunk(2, 1), (model.mean.weight, model.variance.weight)):
        mean, variance = elu(mean @ for_mean.double()), (variance @ for_variance.double()).relu()
        attention = (-0.4 * variance).exp()
        mean = dense_normalised(a) @ (mean * attention)
        variance = looped / looped.sum(1) / looped.sum(1)[:, None] @ (variance * attention**2)
    assert_same(model, data, mean)
