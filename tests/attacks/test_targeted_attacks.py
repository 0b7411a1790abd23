import numpy as np
import pytest
import torch
from graphs import dense_adjacency, dense_normalised, small_graph
from torch.nn.functional import cross_entropy

from graphward import GraphwardError
from graphward.attacks import FGA, IG, SGA, LocalSurrogate, Nettack
from graphward.attacks.deeprobust import deeprobust_surrogate
from graphward.attacks.targeted.fga import row_gradient
from graphward.attacks.targeted.ig import integrated_gradients
from graphward.attacks.targeted.nettack import logits_after_flips
from graphward.graph.deeprobust import contained, edges_of, to_deeprobust
from graphward.graph.edges import degrees, pairs_of
from graphward.models import GCN, LinearGCN
from graphward.training import fit, predict

ATTACKS = [SGA, FGA, IG, Nettack]
TARGET = 7


def dense_logits(matrix, evidence):
    return (torch.linalg.matrix_power(dense_normalised(matrix), 2) @ evidence)[TARGET]


def flipped(matrix, first, second):
    matrix = matrix.clone()
    matrix[first, second] = matrix[second, first] = 1 - matrix[first, second]
    return matrix


@pytest.fixture
def edited():
    """A surrogate some flips away from its graph, that graph as a matrix, and Q."""
    data, evidence = small_graph(40), torch.randn(40, 3, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    surrogate, matrix = LocalSurrogate(data.edge_index, evidence), dense_adjacency(data)
    for pair in [(TARGET, 20), (TARGET, int(surrogate.neighbours(TARGET)[0])), (20, 31), (TARGET, 31)]:
        surrogate.flip(*pair)
        matrix = flipped(matrix, *pair)
    return surrogate, matrix, evidence


@pytest.mark.parametrize("node", [TARGET, 20, 3])
def test_nettacks_closed_form_equals_recomputation(edited, node):
    surrogate, matrix, evidence = edited
    others = [other for other in range(40) if other not in (node, TARGET)]
    expected = torch.stack([dense_logits(flipped(matrix, node, other), evidence) for other in others], dim=1)
    np.testing.assert_allclose(logits_after_flips(surrogate, TARGET, node)[:, others], expected, atol=1e-10)


def test_fgas_gradient_equals_autograd(edited):
    surrogate, matrix, evidence = edited
    logits = dense_logits(matrix.requires_grad_(), evidence)
    (gradient,) = torch.autograd.grad(cross_entropy(logits, torch.tensor(1)), matrix)
    factor = (1 - logits.softmax(0)[1].item()) / np.sqrt(surrogate.looped_degree[TARGET])
    ours, theirs = factor * row_gradient(surrogate, TARGET, 1), (gradient + gradient.T)[TARGET]
    np.testing.assert_allclose(np.delete(ours, TARGET), np.delete(theirs, TARGET), atol=1e-10)


def test_integrated_gradients_equal_autograd_along_the_path(edited):
    surrogate, matrix, evidence = edited
    edge, expected = matrix[TARGET].clone(), 0
    for t in np.linspace(0, 1, 6):
        for row, signed_pairs in ((t * edge, -edge), (edge + t * (1 - edge), 1 - edge)):
            moved = matrix.clone()
            moved[TARGET] = row
            moved[TARGET, TARGET] = 0
            loss = cross_entropy(dense_logits(moved.requires_grad_(), evidence), torch.tensor(1))
            expected += signed_pairs * torch.autograd.grad(loss, moved)[0][TARGET] / 6
    ours = integrated_gradients(surrogate, TARGET, 1, 5)
    np.testing.assert_allclose(np.delete(ours, TARGET), np.delete(expected, TARGET), atol=1e-10)


def test_sga_takes_the_largest_gradient_at_fixed_degrees():
    data = small_graph()
    model, matrix = fit(LinearGCN, data).model, dense_adjacency(data).requires_grad_()
    first, second = (weight.detach().double() for weight in model.parameters())
    scale = (matrix.detach().sum(1) + 1).rsqrt()
    normalised = scale[:, None] * (matrix + torch.eye(200)) * scale
    logits = normalised @ normalised @ data.x.double() @ first @ second
    for target, made in SGA(targets=10, flips_per_target=1, model=model)(data).items():
        label = data.y[target]
        rival = logits[target].index_fill(0, label, -torch.inf).argmax()
        (gradient,) = torch.autograd.grad(logits[target, rival] - logits[target, label], matrix, retain_graph=True)
        scores = (gradient + gradient.T)[target] * (1 - 2 * matrix[target])
        scores[(data.y != rival) & (matrix[target] == 0)] = -torch.inf
        assert set(made.flips.flatten().tolist()) == {target, int(scores.argmax())}


@pytest.fixture(scope="module")
def shared_surrogate(deeprobust, cora_part):
    graph = to_deeprobust(cora_part)
    with contained(0):
        torch.manual_seed(0)
        theirs = deeprobust_surrogate(graph, linear=True)
    ours = LinearGCN(1433, int(cora_part.y.max()) + 1)
    for weight, layer in zip(ours.parameters(), (theirs.gc1, theirs.gc2), strict=True):
        weight.data = layer.weight.data
    return graph, ours, theirs


def test_nettack_picks_deeprobusts_flips(deeprobust, cora_part, shared_surrogate):
    graph, ours, theirs = shared_surrogate
    for target, made in Nettack(targets=6, flips_per_target=3, model=ours)(cora_part).items():
        peer = deeprobust.targeted_attack.Nettack(theirs, cora_part.num_nodes)
        with contained(0):
            peer.attack(graph.features, graph.adj, graph.labels, target, 3, verbose=False)
        assert made.flips.T.tolist() == [sorted(pair) for pair in peer.structure_perturbations]


def test_fga_picks_deeprobusts_flips(deeprobust, cora_part, shared_surrogate):
    graph, ours, theirs = shared_surrogate
    for target, made in FGA(targets=6, flips_per_target=2, labels="predicted", model=ours)(cora_part).items():
        peer = deeprobust.targeted_attack.FGA(theirs, cora_part.num_nodes)
        with contained(0):
            peer.attack(graph.features, graph.adj, graph.labels, graph.idx_train, target, 2)
        assert torch.equal(edges_of(peer.modified_adj), made.apply(cora_part).edge_index)


@pytest.fixture(scope="module")
def attacked_setting():
    data = small_graph(400)
    return data, fit(LinearGCN, data).model, fit(GCN, data).model


@pytest.mark.parametrize("attack", ATTACKS)
def test_each_target_is_attacked_alone_with_its_degree_and_most_fall(attack, attacked_setting):
    data, surrogate, victim = attacked_setting
    made, degree = attack(targets=30, model=surrogate)(data), degrees(pairs_of(data), 400)
    assert all(data.test_mask[node] and len(each) == max(degree[node], 1) for node, each in made.items())
    assert all((each.flips == node).any(0).all() for node, each in made.items())
    reordered = attack(targets=list(made)[::-1], model=surrogate)(data)
    assert all(torch.equal(reordered[node].flips, each.flips) for node, each in made.items())
    assert sum(predict(victim, each.apply(data))[node].argmax() == data.y[node] for node, each in made.items()) < 8


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_attacker_who_knows_the_anchors_avoids_them(attack, attacked_setting):
    data, surrogate, _ = attacked_setting
    for node, made in attack(targets=10, avoid=range(200), model=surrogate)(data).items():
        assert made.flips[made.flips != node].min() >= 200


@pytest.mark.parametrize("settings", [(SGA, {"direct": False}), (Nettack, {"influencers": 5})])
def test_an_indirect_attack_spares_the_targets_own_edges_and_still_hurts(settings, attacked_setting):
    data, surrogate, _ = attacked_setting
    attack, options = settings
    before = predict(surrogate, data).softmax(1)
    for node, made in attack(targets=8, flips_per_target=3, model=surrogate, **options)(data).items():
        assert len(made) == 3
        assert not (made.flips == node).any()
        assert predict(surrogate, made.apply(data)).softmax(1)[node, data.y[node]] < before[node, data.y[node]]


def test_nettacks_rule_takes_the_surest_and_the_least_sure(attacked_setting):
    data, surrogate, _ = attacked_setting
    targets = list(SGA(targets="margin", model=surrogate)(data))
    top = predict(surrogate, data).softmax(1).topk(2)
    right = data.test_mask & (top.indices[:, 0] == data.y)
    ranked = right.nonzero().flatten()[(top.values[:, 0] - top.values[:, 1])[right].argsort()].tolist()
    assert len(targets) == 40
    assert set(ranked[:10] + ranked[-5:]) <= set(targets) <= set(ranked)


@pytest.mark.parametrize("targets", [10_000, [400], [1, 1], 0, 0.5, "all"])
def test_impossible_targets_are_refused(targets, attacked_setting):
    with pytest.raises(GraphwardError, match=r"attack\.targets"):
        SGA(targets=targets)(attacked_setting[0])
