"""`Distilled` and `Ballot`: the certificate against brute force, and what is fitted against dense formulas."""

from functools import cache, partial
from itertools import combinations

import pytest
import torch
from graphs import graph_of, small_graph
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from graphward import Classifier, GraphwardError
from graphward.defenses import SVD, Guard, Jaccard, Mend
from graphward.evaluation.certificates import survivors
from graphward.graph.edges import flipped, pairs_of
from graphward.graph.randomness import seeded
from graphward.graph.reuse import fixed_inputs
from graphward.models import GCN, MLP, Ballot, Distilled, ProGNN
from graphward.models.votes import fewest_flips, totals
from graphward.training import Recipe, accuracy
from graphward.training.distillation import ridge
from graphward.training.trust import worst_margins

DATA = small_graph(300, split="inductive")
DATA.test_mask |= ~(DATA.train_mask | DATA.val_mask) & (torch.arange(300) % 4 == 0)
NEW = DATA.test_mask
QUICK = Recipe(epochs=30, lr=0.03)


@cache
def fitted(model=Ballot, repeats=1, **options):
    return Classifier(partial(model, teachers=1, **options), recipe=QUICK, repeats=repeats).fit(DATA, without=NEW)


@st.composite
def elections(draw, nodes, decimals=7):
    """A ballot with random priors, trust and votes, and a graph of known and new nodes."""
    classes, known, node = draw(st.integers(2, 3)), draw(st.integers(0, nodes - 2)), st.integers(0, nodes - 1)
    with seeded(draw(st.integers(0, 9999))):
        model = Ballot(classes, classes).eval()
        model.scale, model.linear = torch.ones(classes), torch.eye(classes)  # so that the features are the prior
        x = torch.rand(nodes, classes).round(decimals=decimals)
        model.trust.layers[-1].weight.normal_(std=0.5)
        model.remember(x[:known], torch.randn(known, classes), torch.randint(2 * classes, (known,)))
    return model, graph_of(draw(st.lists(st.tuples(node, node), max_size=2 * nodes)), nodes, x=x)


def every_attack(model, graph):
    """For each set of pairs: its size, and whose class it changes."""
    pairs = torch.combinations(torch.arange(graph.num_nodes)).T
    sets = [list(each) for size in range(pairs.shape[1] + 1) for each in combinations(range(pairs.shape[1]), size)]
    graphs = (flipped(graph, pairs[:, each]) for each in sets)
    with fixed_inputs():
        classes = torch.stack([model(graph.x, each.edge_index, each.get("edge_weight")).argmax(1) for each in graphs])
    return torch.tensor([float(len(each)) for each in sets]), classes != classes[0]


@settings(max_examples=15)
@given(elections(5))
def test_the_certificate_is_what_trying_every_graph_finds(election):
    model, graph = election
    sizes, changed = every_attack(model, graph)
    fewest = model.certify(graph.x, graph.edge_index)
    assert torch.equal(fewest, torch.where(changed, sizes[:, None], torch.inf).amin(0))
    for budget in range(11):
        assert survivors(fewest, budget, True) == (~changed[sizes <= budget]).sum(1).min()


@given(elections(4, decimals=1), st.integers(0, 99))
def test_the_certificate_is_sound_with_ties_weights_loops_and_one_way_or_repeated_edges(election, seed):
    model, graph = election
    with seeded(seed):
        graph.edge_index, graph.edge_weight = torch.randint(4, (2, 9)), 2 * torch.rand(9)
    sizes, changed = every_attack(model, graph)
    fewest = model.certify(graph.x, graph.edge_index, graph.edge_weight)
    assert (fewest <= torch.where(changed, sizes[:, None], torch.inf).amin(0)).all()


@given(st.integers(0, 999))
def test_counting_votes_by_kind_agrees_with_sorting_each_flip(seed):
    with seeded(seed):
        prior, trust = 3 * torch.rand(30, 4), torch.rand(30, 4) ** 2
        linked, unlinked = torch.randint(4, (2, 30, 4, 2)).float()
    scores, plenty = prior + trust * totals(linked), torch.full_like(linked, 40)
    found = fewest_flips(scores, trust, linked, unlinked)
    for node, own in enumerate(scores.argmax(1).tolist()):
        needed = [torch.inf]
        for rival in {0, 1, 2, 3} - {own}:
            steps = (trust[node, [own, rival], None] * torch.tensor([1, 0.5])).flatten()
            each = steps.repeat_interleave(torch.cat([linked[node, own], unlinked[node, rival]]).long())
            enough = each.sort(descending=True).values.cumsum(0) > scores[node, own] - scores[node, rival]
            needed += (enough.nonzero().flatten() + 1).tolist()
        assert found[node] == min(needed)
    margins = worst_margins(prior, trust, linked, scores.argmax(1), torch.arange(40.0))
    assert torch.equal((margins > 0).sum(1).float(), fewest_flips(scores, trust, linked, plenty).clamp(max=40))


def test_an_edge_between_new_nodes_counts_at_one_end():
    classifier, alone = fitted(), graph_of([], 300, x=DATA.x)
    pair = NEW.nonzero().flatten()[:2]
    moved = classifier.predict(graph_of([pair.tolist()], 300, x=DATA.x)) != classifier.predict(alone)
    less_sure = pair[classifier.predict(alone, pair).amax(1).argmin()]
    assert moved.any(1).nonzero().flatten().tolist() == [less_sure]


def test_ridge_leaves_each_row_out():
    with seeded(0):
        features, targets, counts = torch.randn(20, 5), torch.randn(20, 2), torch.rand(15) + 0.5
    used = torch.arange(20) < 15
    design, penalty = torch.cat([features, torch.ones(20, 1)], 1), torch.diag(torch.tensor([2.0] * 5 + [0]))
    weights, bias, predictions = ridge(features, targets, used, counts, 2.0)
    for row in range(20):
        weighted = design.T * torch.cat([counts, torch.zeros(5)]).index_fill(0, torch.tensor(row), 0)
        solution = torch.linalg.solve(weighted @ design + penalty, weighted @ targets)
        assert_close(predictions[row], design[row] @ solution, atol=1e-4, rtol=1e-4)
    assert_close(torch.cat([weights, bias[None]]), solution, atol=1e-4, rtol=1e-4)


def test_votes_beat_the_prior_which_beats_a_perceptron_and_caution_moves_between_them():
    def score(classifier):
        return accuracy(classifier.predict(DATA), DATA.y, NEW)

    bold, wary, distilled = fitted(), fitted(caution=1), fitted(Distilled)
    assert score(bold) > score(distilled) > score(Classifier(MLP).fit(DATA))
    assert wary.certify(DATA, NEW).median() > 3 * bold.certify(DATA, NEW).median()
    assert distilled.certify(DATA).isinf().all() and bold.certify(DATA, ~NEW).isinf().all()
    alone = graph_of([], 300, x=DATA.x)
    assert torch.equal(bold.predict(alone, NEW).argmax(1), distilled.predict(DATA, NEW).argmax(1))


def test_the_student_is_not_led_astray_by_edges_that_mislead_its_teacher():
    data = small_graph(400, homophily=0.33, degree=12)
    with seeded(0):
        data.x = torch.eye(3)[data.y] * torch.tensor([1, 100, 0.01]) + torch.randn(400, 3) * torch.tensor(
            [0.2, 20, 0.002]
        )
    teacher, student = (
        accuracy(Classifier(model, recipe=QUICK).fit(data).predict(data), data.y, data.test_mask)
        for model in (GCN, partial(Distilled, teacher=GCN, teachers=1))
    )
    assert teacher < 0.7 and student > 0.95


def test_nodes_held_out_of_training_are_new_wherever_they_stand():
    order = NEW.byte().argsort(stable=True)
    last = graph_of(order.argsort()[pairs_of(DATA)].T.tolist(), 300, x=DATA.x[order])
    on_the_rest = Classifier(partial(Ballot, teachers=1), recipe=QUICK).fit(DATA.subgraph(~NEW))
    assert_close(on_the_rest.predict(last), fitted().predict(DATA)[order])
    assert torch.equal(on_the_rest.certify(last), fitted().certify(DATA)[order])


def test_a_graph_that_starts_with_other_nodes_is_refused_and_drifting_features_are_not():
    for x in (DATA.x.flip(0), DATA.x[:200]):
        with pytest.raises(GraphwardError, match="knows the first 300 nodes by number"):
            fitted().predict(graph_of([], len(x), x=x))
    with seeded(0):
        assert fitted().predict(graph_of([], 300, x=DATA.x * (torch.rand_like(DATA.x) > 0.3))).isfinite().all()


@pytest.mark.parametrize(
    "teaching",
    [
        {
            "teacher": lambda in_channels, out_channels: GCN(in_channels, out_channels),
            "purifier": Mend(edges_removed=0.1, neighbours=5),
        },
        {"teacher": GCN, "purifier": SVD(rank=8)},
        {"teacher": ProGNN},
    ],
)
def test_any_teacher_serves_and_the_saved_student_needs_none(tmp_path, teaching):
    classifier = Classifier(partial(Ballot, teachers=1, **teaching), recipe=Recipe(epochs=3)).fit(DATA, without=NEW)
    classifier.save(tmp_path)
    loaded = Classifier.load(tmp_path)
    assert torch.equal(loaded.predict(DATA), classifier.predict(DATA))
    assert torch.equal(loaded.certify(DATA), classifier.certify(DATA))


def test_the_purifier_cleans_what_the_teacher_sees():
    plain, cleaned = fitted(Distilled), fitted(Distilled, purifier=lambda graph: graph.edge_subgraph(torch.arange(0)))
    assert accuracy(cleaned.predict(DATA), DATA.y, NEW) < accuracy(plain.predict(DATA), DATA.y, NEW)


def test_with_repeats_only_agreement_is_certified():
    both = fitted(repeats=2)
    classes, flips = zip(
        *((each.predict(DATA).argmax(1), each.certify(DATA)) for each in map(Classifier.trained, both.models)),
        strict=True,
    )
    agree = classes[0] == classes[1]
    assert not agree.all() and torch.equal(both.certify(DATA), torch.where(agree, torch.minimum(*flips), 1))


@pytest.mark.parametrize("defense", [Jaccard(), Guard(k=5)], ids=repr)
def test_a_defense_in_front_voids_the_certificate(defense):
    classifier = Classifier(partial(Ballot, teachers=1), defense, recipe=Recipe(epochs=3)).fit(DATA, without=NEW)
    assert classifier.predict(DATA).isfinite().all()
    with pytest.raises(GraphwardError, match="voids the model's certificate"):
        classifier.certify(DATA)


@pytest.mark.parametrize(("key", "value"), [("caution", 2), ("teacher", GCN(4, 2)), ("purifier", "mend"), ("ridge", 0)])
def test_a_wrong_setting_is_named(key, value):
    with pytest.raises(GraphwardError, match=f"model.{key} must be"):
        Ballot(4, 2, **{key: value})
