import gc
import math
from collections import deque
from dataclasses import replace
from itertools import islice

import pytest
import torch
from graphs import dense_adjacency, dense_normalised, graph_of, small_graph
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy
from torch_geometric.contrib.nn import PRBCDAttack

from graphward import Budget, GraphwardError, Threat
from graphward.attacks import DICE, GRBCD, PGD, PRBCD, Metattack, MinMax, Random
from graphward.attacks.base import Problem
from graphward.attacks.degree_test import DegreeTest
from graphward.attacks.gradient.gcn_gradient import gcn_gradient, on_plain_gcn
from graphward.attacks.gradient.rbcd import block_gradient
from graphward.attacks.gradient.relaxation import RelaxedGraph, budget_shift
from graphward.attacks.meta.meta_gradient import meta_gradient
from graphward.graph.adjacency import gcn_adjacency
from graphward.graph.deeprobust import contained, from_deeprobust, to_deeprobust
from graphward.graph.edges import degrees, pairs_of, with_pairs
from graphward.models import GAT, GCN, MLP
from graphward.support.cache import Cache
from graphward.training import Recipe, accuracy, fit, predict


def run_with_cache(attack, data, budget, cache):
    return attack.run(None, data, Threat(constraint=Budget(flips=budget)), cache)[0]


def all_pairs(nodes):
    return torch.triu_indices(nodes, nodes, 1)


def assert_same(ours, theirs):
    assert (ours - theirs).abs().max() <= 1e-4 * theirs.abs().max()


def our_meta_gradient(attack, data):
    problem = attack.inner_problem(data, data.y)
    weights = attack.initial_weights(problem, (attack.seed, 0))
    return meta_gradient(problem, gcn_adjacency(data.edge_index, None, data.num_nodes), *weights), weights


@pytest.mark.parametrize("train_weight", [0, 0.5, 1])
def test_the_meta_gradient_equals_autograd_through_dense_training(train_weight):
    data = small_graph(80)
    gradient, weights = our_meta_gradient(Metattack(train_weight=train_weight, steps=30, rescale_features=False), data)
    matrix = dense_adjacency(data).requires_grad_()
    propagated = torch.linalg.matrix_power(dense_normalised(matrix), 2) @ data.x.double()
    weights, velocities, train = [each.double().requires_grad_() for each in weights], [0, 0], data.train_mask

    def loss(nodes):
        return cross_entropy((propagated @ weights[0] @ weights[1])[nodes], data.y[nodes])

    for _ in range(30):
        steps = torch.autograd.grad(loss(train), weights, create_graph=True)
        velocities = [0.9 * velocity + step for velocity, step in zip(velocities, steps, strict=True)]
        weights = [weight - 0.1 * velocity for weight, velocity in zip(weights, velocities, strict=True)]
    (dense,) = torch.autograd.grad(train_weight * loss(train) + (1 - train_weight) * loss(~train), matrix)
    assert_same(gradient.on_pairs(all_pairs(80)), (dense + dense.T)[tuple(all_pairs(80))])


def test_the_meta_gradient_equals_deeprobusts(deeprobust, cora_part):
    data, nodes = cora_part, cora_part.num_nodes
    gradient, weights = our_meta_gradient(Metattack(rescale_features=False), data)
    surrogate = deeprobust.defense.GCN(1433, 16, int(data.y.max()) + 1, with_relu=False, with_bias=False, device="cpu")
    peer = deeprobust.global_attack.Metattack(surrogate, nodes, device="cpu", lambda_=0)
    peer.sparse_features = False
    peer._initialize = lambda: [theirs.data.copy_(ours) for theirs, ours in zip(peer.weights, weights, strict=True)]
    normalised = deeprobust.utils.normalize_adj_tensor(peer.get_modified_adj(dense_adjacency(data).float()))
    inputs = (data.x, normalised, data.train_mask, ~data.train_mask, data.y)
    with contained(0):
        peer.inner_train(*inputs)
        theirs, _ = peer.get_meta_grad(*inputs, data.y)
    assert_same(gradient.on_pairs(all_pairs(nodes)), theirs[tuple(all_pairs(nodes))])


def test_the_pgd_gradient_equals_deeprobusts(deeprobust, cora_part):
    data, nodes = cora_part, cora_part.num_nodes
    model = fit(GCN, data, Recipe(epochs=30)).model
    surrogate = deeprobust.defense.GCN(1433, 16, int(data.y.max()) + 1, device="cpu").eval()
    for theirs, ours in ((surrogate.gc1, model.first), (surrogate.gc2, model.later[0])):
        theirs.weight.data, theirs.bias.data = ours.linear.weight.data, ours.bias.data
    peer = deeprobust.global_attack.PGDAttack(surrogate, nodes, device="cpu")
    pairs = torch.tril_indices(nodes, nodes, -1)
    p = torch.rand(pairs.shape[1]) * (torch.rand(pairs.shape[1]) < 0.02)
    peer.adj_changes.data.copy_(p)
    matrix = dense_adjacency(data).float()
    logits = surrogate(data.x, deeprobust.utils.normalize_adj_tensor(peer.get_modified_adj(matrix)))
    (theirs,) = torch.autograd.grad(peer._loss(logits[data.test_mask], data.y[data.test_mask]), peer.adj_changes)

    settings = {"model": model, "labels": "ground_truth", "loss": "cross_entropy", "temperature": 1}
    objective = PGD(**settings).objective(Problem(data, data))
    graph = RelaxedGraph(pairs_of(data), pairs[:, p > 0], nodes)
    _, gradient = gcn_gradient(objective, gcn_adjacency(graph.edge_index, graph.edge_weight(p[p > 0]), nodes))
    assert_same(gradient.on_pairs(pairs) * (1 - 2 * matrix[tuple(pairs)]), theirs)
    assert_same(objective.gradient(RelaxedGraph(pairs_of(data), pairs, nodes), p)[1], theirs)
    relaxed = PRBCD(**settings).objective(Problem(data, data))
    assert on_plain_gcn(relaxed)
    assert_same(block_gradient(relaxed, pairs_of(data), pairs, p)[1], theirs)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("batch", [1, 5])
def test_the_pruned_scan_finds_the_flips_that_a_full_one_would(seed, batch):
    data = small_graph(300, seed=seed)
    attack = Metattack(flips_per_gradient=batch, flips_per_node=None, train_weight=1)
    pairs, degree = all_pairs(300), degrees(pairs_of(data), 300)
    is_edge = dense_adjacency(data)[tuple(pairs)]
    scores = our_meta_gradient(attack, data)[0].on_pairs(pairs) * (1 - 2 * is_edge)
    scores[(is_edge == 1) & (degree[pairs] == 1).any(0)] = -torch.inf
    assert torch.equal(attack(data, batch).flips, pairs[:, scores.topk(batch).indices])


def test_a_batch_starts_with_the_best_flip_and_its_flips_share_no_node():
    data = small_graph(300)
    attack = Metattack(flips_per_gradient=8, train_weight=1)
    flips, crowded = attack(data, 8).flips, replace(attack, flips_per_node=None)(data, 8).flips
    assert len(crowded.unique()) < len(flips.unique()) == 16
    assert torch.equal(flips[:, 0], crowded[:, 0])
    gains = our_meta_gradient(attack, data)[0].on_pairs(flips) * (1 - 2 * dense_adjacency(data)[tuple(flips)])
    assert (gains > 0).all() and (gains.diff() <= 0).all()


def test_the_talos_papers_surrogate_is_wider_and_an_unknown_one_is_refused():
    data = small_graph(100)
    models = [PGD(surrogate=name).objective(Problem(data, data)).model for name in ("default", "talos")]
    assert [len(model.first.bias) for model in models] == [16, 64]
    for attack in (PGD, Metattack):
        with pytest.raises(GraphwardError, match=r"attack\.surrogate"):
            attack(surrogate="wide")


def test_pgd_takes_the_steps_of_its_dense_formula(monkeypatch):
    data, budget = small_graph(150), 20
    attack = PGD(model=fit(GCN, data).model, epochs=4, support=1000)
    objective, pairs = attack.objective(Problem(data, data)), all_pairs(150)
    graph, p = RelaxedGraph(pairs_of(data), pairs, 150), torch.zeros(pairs.shape[1])
    for step in range(4):
        p = p + 0.2 * budget / (step + 1) ** 0.5 * objective.gradient(graph, p)[1]
        p = (p - budget_shift(p, budget)).clamp(0, 1)
    ours = torch.zeros(150, 150)

    def note(candidates, values, *_):
        ours[tuple(candidates)] = values
        return candidates[:, :1]

    monkeypatch.setattr("graphward.attacks.gradient.pgd.most_damaging_sample", note)
    attack(data, budget)
    torch.testing.assert_close((ours + ours.T)[tuple(pairs)], p, atol=1e-3, rtol=0)


@given(st.lists(st.floats(-2, 5, width=32), min_size=1, max_size=50), st.integers(1, 20))
def test_the_projection_spends_the_budget_and_no_more(values, budget):
    p = torch.tensor(values)
    shift = budget_shift(p, budget)
    spent = float((p - shift).clamp(0, 1).sum())
    assert spent <= budget
    assert shift == 0 or spent == pytest.approx(budget, rel=2e-4)


@pytest.mark.parametrize(
    "attack",
    [Metattack(steps=30), MinMax(), PGD(epochs=50), PRBCD(epochs=30, resampling_epochs=20), GRBCD(epochs=10)],
    ids=repr,
)
def test_it_beats_random_flips_under_its_own_threat(attack):
    data = small_graph(400, features=200, classes=4)
    frozen = [fit(GCN, data, Recipe(epochs=60), seed=seed).model for seed in range(2)]

    def damage(attack_used):
        graph = attack_used(data, 100).apply(data)
        poisoned = (fit(GCN, graph, Recipe(epochs=60), seed=seed).model for seed in range(2))
        models = frozen if attack.threat == "evasion" else poisoned
        return sum(accuracy(predict(model, graph), data.y, data.test_mask) for model in models) / 2

    assert damage(attack) < damage(Random()) - 0.02


def test_prbcd_is_as_damaging_as_pygs():
    data = small_graph(400, features=200, classes=4)
    model = fit(GCN, data).model
    peer = PRBCDAttack(model, block_size=20_000, epochs=40, epochs_resampling=30, log=False)
    theirs = data.clone()
    torch.manual_seed(0)
    theirs.edge_index = peer.attack(data.x, data.edge_index, data.y, 60, data.test_mask.nonzero().flatten())[0]
    attack = PRBCD(
        model=model, labels="ground_truth", block_size=20_000, epochs=40, resampling_epochs=30, temperature=1
    )
    graphs = (attack(data, 60).apply(data), theirs)
    ours, pygs = (accuracy(predict(model, graph), data.y, data.test_mask) for graph in graphs)
    assert ours <= pygs + 0.02


def test_a_given_model_is_attacked_and_left_unchanged_or_refused():
    data = small_graph()
    for attack, kind in ((PRBCD(epochs=3), GAT), (MinMax(epochs=3), GCN)):
        model = fit(kind, data, Recipe(epochs=10)).model
        before = [weight.clone() for weight in model.parameters()]
        assert len(replace(attack, model=model)(data, 10)) > 0
        assert all(
            torch.equal(old, new) and new.requires_grad for old, new in zip(before, model.parameters(), strict=True)
        )
    with pytest.raises(GraphwardError, match="no gradient in its edge weights"):
        PRBCD(model=MLP(60, 3))(data, 10)


@pytest.mark.parametrize("attack", [PGD, PRBCD, GRBCD])
def test_the_last_node_is_within_reach(attack):
    x = torch.tensor([[1.0, 0]] * 5 + [[0, 9.0]])
    masks = {f"{part}_mask": torch.arange(6) == node for node, part in enumerate(("test", "train", "val"))}
    data = graph_of([(0, 1), (1, 2), (3, 4)], 6, x=x, y=x.argmax(1), **masks)
    model = GCN(2, 2, layers=1)
    model.first.linear.weight.data = torch.eye(2)
    assert attack(model=model, epochs=20)(data, 1).flips.tolist() == [[0], [5]]


@pytest.mark.parametrize("batch", [1, 4])
def test_smaller_budgets_are_prefixes_and_larger_ones_go_on(tmp_path, batch):
    data, attack, store = small_graph(), Metattack(steps=10, flips_per_gradient=batch), Cache(tmp_path)
    whole = attack(data, 14).flips
    for budget, from_store in ((6, False), (3, True), (14, False), (14, True)):
        trial = run_with_cache(attack, data, budget, store)
        assert torch.equal(trial.perturbation.flips, whole[:, :budget])
        assert trial.cached == from_store


def test_metattack_keeps_no_tensors_from_flip_to_flip():
    data, attack = small_graph(60), Metattack(steps=3)
    with attack.problem(None, data, Threat()) as problem:
        rounds, alive = attack.rounds_on(problem, data.edge_index[:, :0]), []
        for flips in (10, 50):
            deque(islice(rounds, flips), maxlen=0)
            gc.collect()
            alive.append(sum(type(each) is torch.Tensor for each in gc.get_objects()))
    assert alive[1] <= alive[0]


def test_an_attack_that_finds_no_flip_says_so(caplog):
    triangle = graph_of([[0, 1], [1, 2], [0, 2]], 3, y=torch.arange(3))
    assert len(DICE()(triangle, 1)) == 0
    assert "found no flip" in caplog.text


def test_an_interrupted_attack_resumes(tmp_path, monkeypatch):
    data, attack, store = small_graph(), Metattack(steps=10), Cache(tmp_path)
    whole, calls = attack(data, 8).flips, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return meta_gradient(*arguments)

    monkeypatch.setattr("graphward.attacks.base._SECONDS_BETWEEN_SAVES", -1)
    monkeypatch.setattr("graphward.attacks.meta.metattack.meta_gradient", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_with_cache(attack, data, 8, store)
    assert torch.equal(run_with_cache(attack, data, 8, store).perturbation.flips, whole)
    assert len(calls) == 6 + 3


def test_metattack_is_stable_on_any_feature_scale_or_says_that_it_diverged():
    data = small_graph()
    attack, flips = Metattack(train_weight=1), []
    for scale in (64, 4096):
        scaled = data.clone()
        scaled.x = data.x * scale
        flips.append(attack(scaled, 5).flips)
    assert torch.equal(*flips)
    scaled.x = torch.rand(200, 60) * 100
    with pytest.raises(GraphwardError, match="diverged"):
        replace(attack, rescale_features=False)(scaled, 5)


@pytest.mark.parametrize("batch", [1, 10])
def test_metattack_isolates_no_node_and_can_keep_the_degree_distribution(batch):
    data = small_graph(degree=3)
    attacked = Metattack(steps=10, degree_test=True, flips_per_gradient=batch)(data, 40).apply(data)
    before, after = (degrees(pairs_of(graph), 200) for graph in (data, attacked))
    assert (after[before > 0] > 0).all()

    def likelihood(sequence):
        """As in Nettack's paper. DeepRobust adds the last term, so its statistic is another one."""
        tail = sequence[sequence >= 2].double()
        exponent = 1 + len(tail) / (tail / 1.5).log().sum()
        return (exponent.log() + exponent * math.log(2) - (exponent + 1) * tail.log()).sum()

    assert 2 * (likelihood(before) + likelihood(after) - likelihood(torch.cat([before, after]))) < 0.004
    assert not DegreeTest(before).allows(before + 1, before[0], before[1], 1)


def test_what_cannot_fit_is_refused_at_once():
    data = small_graph()
    huge = with_pairs(graph_of([(0, 1)], 2_000_000), pairs_of(data))
    huge.y, huge.val_mask = torch.zeros(2_000_000, dtype=torch.long), torch.arange(2_000_000) % 10 == 1
    huge.train_mask = huge.val_mask.roll(1)
    for attack in (Metattack(), PGD(), MinMax()):
        with pytest.raises(GraphwardError, match=r"GB.*attack=prbcd"):
            attack(huge, 10)


def test_graphs_convert_to_deeprobust_and_back():
    data = small_graph()
    back = from_deeprobust(to_deeprobust(data))
    assert all(
        torch.equal(back[key], data[key]) for key in ("x", "edge_index", "y", "train_mask", "val_mask", "test_mask")
    )


def test_the_cache_tells_given_models_apart_by_their_weights(tmp_path):
    data, cache = small_graph(), Cache(tmp_path)
    first, second = (fit(GCN, data, Recipe(epochs=5), seed=seed).model for seed in range(2))
    attacks = [GRBCD(model=model, epochs=2, block_size=2000) for model in (first, second, first)]
    assert [run_with_cache(attack, data, 5, cache).cached for attack in attacks] == [False, False, True]
