"""GPR-GNN, EvenNet and RUNG against their papers' formulas, written densely and in double precision."""

import pytest
import torch
from graphs import dense_adjacency, dense_normalised, graph_of, small_graph
from torch.linalg import matrix_power
from torch.testing import assert_close

from graphward import Budget, Classifier, GraphwardError, Threat
from graphward.attacks import GRBCD
from graphward.graph.edges import pair_keys
from graphward.models import APPNP, GPRGNN, RUNG, EvenNet


@pytest.fixture
def data():
    """Weighted, with an isolated node."""
    torch.manual_seed(0)
    whole = small_graph(60)
    data = graph_of([pair for pair in whole.edge_index.T.tolist() if 5 not in pair], 60, x=whole.x)
    data.edge_weight = (torch.rand(60 * 60) + 0.1)[pair_keys(data.edge_index, 60)].requires_grad_()
    return data


def assert_same(model, data, formula):
    """In value, and in the gradient of the model's weights and the edges'."""
    logits = model.eval()(data.x, data.edge_index, data.edge_weight)
    expected = formula(dense_adjacency(data), model.mlp(data.x, None).double())
    assert_close(logits, expected.float(), atol=1e-4, rtol=1e-4)
    direction, weights = torch.randn_like(logits), [*model.parameters(), data.edge_weight]
    ours, theirs = (torch.autograd.grad((each * direction).sum(), weights) for each in (logits, expected))
    assert_close(ours, theirs, atol=2e-3, rtol=2e-3)


def test_gprgnn(data):
    model = GPRGNN(60, 3, alpha=None)
    assert len(model.gamma) == 11 and (model.gamma < 0).any()
    assert_same(
        model, data, lambda a, h: sum(model.gamma[k] * matrix_power(dense_normalised(a), k) @ h for k in range(11))
    )


def test_gprgnn_starts_as_appnp(data):
    model, appnp = GPRGNN(60, 3, alpha=0.2).eval(), APPNP(60, 3, alpha=0.2).eval()
    appnp.mlp = model.mlp
    assert_close(model(data.x, data.edge_index), appnp(data.x, data.edge_index))


def test_evennet(data):
    model = EvenNet(60, 3, steps=7, alpha=0.2)
    assert_close(model.gamma.data, 0.2 * torch.tensor([1, 0.8**2, 0.8**4, 0.8**6]))

    def formula(a, h):
        scale = a.sum(1).clamp(min=1e-9).rsqrt()
        return sum(model.gamma[k] * matrix_power(scale[:, None] * a * scale, 2 * k) @ h for k in range(4))

    assert_same(model, data, formula)


def rung_steps(a, h, variant, gamma, detached=False):
    looped, others = a + torch.eye(len(a)), 1 - torch.eye(len(a))
    d, fidelity, f = looped.sum(1, keepdim=True), 1 / 0.9 - 1, h
    for _ in range(10):
        ends = (f / d.sqrt()).detach() if detached else f / d.sqrt()
        y = torch.linalg.vector_norm(ends[:, None] - ends, dim=2)
        z = y.clamp(min=0.01) if variant == "paper" else (y + 0.01).sqrt()
        w = (1 / (2 * z) - 1 / (2 * gamma)).clamp(min=0) * others
        f = ((w * dense_normalised(a)) @ f + fidelity * h) / ((w * looped).sum(1, keepdim=True) / d + fidelity)
        yield f, y, w


def spread_out(variant, gamma):
    """With logits so far apart that some edges are cut."""
    model = RUNG(60, 3, gamma=gamma, variant=variant)
    model.mlp.later[0].linear.weight.data *= 5
    return model


@pytest.mark.parametrize("gradient", RUNG.gradients)
@pytest.mark.parametrize(("variant", "gamma"), [("paper", 2), ("code", 1.4)])
def test_rung(data, variant, gamma, gradient):
    model = spread_out(variant, gamma)
    model.gradient = gradient

    def formula(a, h):
        *_, (f, _, w) = rung_steps(a, h, variant, gamma, detached=gradient != "exact")
        assert 0.02 < (w[a > 0] == 0).double().mean() < 0.98
        return f

    assert_same(model, data, formula)


def test_rungs_steps_lower_its_objective(data):
    """Theorem 2 of the paper."""
    a, model = dense_adjacency(data).detach(), spread_out("paper", 2).eval().requires_grad_(False)
    h, values = model.mlp(data.x, None).double(), []
    for model.steps in range(1, 6):
        f = model(data.x, data.edge_index, data.edge_weight.detach()).double()
        y = torch.cdist(*[f / (a.sum(1, keepdim=True) + 1).sqrt()] * 2).clamp(max=2)
        values.append(float((a * (y - y**2 / 4)).sum() / 2 + (f - h).square().sum() / 9))
    assert values == sorted(values, reverse=True) and values[-1] < values[0]


def test_a_gradient_attack_tries_both_of_rungs_gradients_and_keeps_the_worse(monkeypatch):
    data, found, optimise = small_graph(60), {}, GRBCD.optimise

    def noted(self, objective, *arguments):
        flips = optimise(self, objective, *arguments)
        found[objective.model.models[0].gradient] = (objective.after(flips), flips)
        return flips

    monkeypatch.setattr(GRBCD, "optimise", noted)
    torch.manual_seed(0)
    victim = Classifier.trained(spread_out("paper", 2))
    (trial,) = GRBCD(epochs=2).run(victim, data, Threat(knowledge="adaptive", constraint=Budget(flips=8)))
    assert tuple(found) == RUNG.gradients and len({loss for loss, _ in found.values()}) == 2
    assert torch.equal(trial.perturbation.flips, max(found.values(), key=lambda each: each[0])[1])
    assert victim.models[0].gradient == "exact"


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [(GPRGNN, "alpha", 2), (EvenNet, "steps", 1), (RUNG, "smoothing", 1), (RUNG, "gamma", 0), (RUNG, "variant", "l1")],
)
def test_a_wrong_setting_is_named(kind, key, value):
    with pytest.raises(GraphwardError, match=f"model.{key} must be"):
        kind(4, 2, **{key: value})
