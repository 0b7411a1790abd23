"""Sparse smoothing: its noise, its bound, and the certificate against exact enumeration."""

import itertools
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import TINY, command, records
from graphs import graph_of, small_graph
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.stats import binomtest

from graphward import Classifier, GraphwardError
from graphward.classifiers import Smoothed, SmoothingCertificate
from graphward.classifiers.smoothing import noisy_pairs
from graphward.defenses import GDC, Guard, Talos
from graphward.graph.edges import pair_keys, pairs_of
from graphward.models import GCN, GRAND, ProGNN
from graphward.training import Recipe, accuracy


def of_votes(votes, insert, delete, confidence=0.99, bound="two_class"):
    return SmoothingCertificate(torch.tensor([0]), torch.tensor([votes]), insert, delete, confidence, bound)


@pytest.mark.parametrize(
    ("count", "noise", "most"), [(100_000, (0.01, 0.6, 0.99), (6, 18)), (10_000, (0.001, 0.4, 0.95), (2, 8))]
)
def test_the_radii_of_a_unanimous_vote(count, noise, most):
    """The first are those that the authors' demo prints."""
    certificate = of_votes([count, 0], *noise)
    assert [r for r in range(40) if certificate.holds(r, 0)] == list(range(most[0] + 1))
    assert [r for r in range(40) if certificate.holds(0, r)] == list(range(most[1] + 1))


@given(
    st.integers(0, 3),
    st.integers(0, 3),
    st.sampled_from([(0.01, 0.6), (0.2, 0.3), (0, 0.8), (0.3, 0)]),
    st.sampled_from([(999, 1, 0), (950, 30, 20), (700, 150, 150), (400, 590, 10), (0, 1000, 0)]),
    st.sampled_from(["two_class", "multi_class"]),
)
def test_the_bound_is_the_worst_classifiers(insertions, deletions, noise, votes, bound):
    """A linear programme over every outcome of the attacked pairs."""
    clean, outcomes = (
        np.arange(insertions + deletions) >= insertions,
        itertools.product([0, 1], repeat=insertions + deletions),
    )
    present = np.array(list(outcomes))
    p, q = (np.abs(1 - present - np.where(graph, 1 - noise[1], noise[0])).prod(1) for graph in (clean, ~clean))
    level = 1 - 0.01 / (3 if bound == "multi_class" else 1)
    own = binomtest(votes[0], 1000, alternative="greater").proportion_ci(level).low
    rival = binomtest(max(votes[1:]), 1000, alternative="less").proportion_ci(level).high
    least = linprog(q, A_eq=[p], b_eq=[own], bounds=(0, 1)).fun
    most = -linprog(-q, A_eq=[p], b_eq=[rival], bounds=(0, 1)).fun if bound == "multi_class" else 0.5
    assert bool(of_votes(votes, *noise, bound=bound).holds(insertions, deletions)) == (least > most)


def test_each_pair_changes_with_its_chance():
    pairs, random = pairs_of(graph_of([(0, 1), (2, 4), (3, 4)], 5)), np.random.default_rng(0)
    keys = torch.cat([pair_keys(noisy_pairs(pairs, 5, 0.1, 0.3, random), 5) for _ in range(3000)])
    expected = torch.full((5, 5), 0.1).triu(1).index_put(tuple(pairs), torch.tensor(0.7))
    torch.testing.assert_close(keys.bincount(minlength=25).view(5, 5) / 3000, expected, atol=0.03, rtol=0)


def test_no_graph_within_the_certificate_changes_the_exact_majority():
    """The classifier tells whether a node has at least as many edges as its feature says."""
    every, needed = list(itertools.combinations(range(4), 2)), torch.tensor([0.0, 1, 2, 3])

    def logits(graph):
        degree = graph.edge_index[0].bincount(minlength=4)
        return torch.stack([graph.x[:, 0] - 0.5, degree], dim=1)

    states = torch.tensor(list(itertools.product([False, True], repeat=6)))
    graphs = [graph_of(list(itertools.compress(every, state)), 4, x=needed[:, None]) for state in states]
    on = torch.where(states, 0.6, 0.3)[:, None]
    majority = (
        torch.where(states, on, 1 - on).prod(2) @ torch.stack([logits(g).argmax(1) for g in graphs]).float() > 0.5
    )
    smoothed = Smoothed(model=Classifier.trained(logits), insert=0.3, delete=0.4, samples=30, certify_samples=300)
    proved = set()
    for start in (0, 11, 63):
        certificate = smoothed.certificate(graphs[start].x, graphs[start].edge_index)
        changed = majority != certificate.predicted.bool()
        for state, wrong in zip(states, changed, strict=True):
            added, removed = int((state & ~states[start]).sum()), int((~state & states[start]).sum())
            assert not (certificate.holds(added, removed) & wrong).any()
            assert added + removed == 0 or (certificate.flips[wrong] <= added + removed).all()
        proved |= set(certificate.flips.tolist())
    assert min(proved) == 1 and max(proved) > 3


def test_it_learns_under_noise_and_is_saved(tmp_path):
    data = small_graph(150, features=100, homophily=0.95)
    make = partial(Smoothed, model=partial(GCN, hidden=12), insert=0.003, samples=15, certify_samples=200)
    classifier = Classifier(make, recipe=Recipe(lr=0.03, epochs=30)).fit(data)
    logits = classifier.predict(data)
    assert accuracy(logits, data.y, data.test_mask) > 0.7
    torch.testing.assert_close(logits.exp().sum(1), torch.ones(150))
    certificate = classifier.models[0].certificate(data.x, data.edge_index)
    assert torch.equal(certificate.predicted, logits.argmax(1)) and certificate.holds(0, 1).any()
    classifier.save(tmp_path)
    assert torch.equal(Classifier.load(tmp_path).predict(data), logits)
    GCN(100, 3, hidden=12).load_state_dict(classifier.models[0].state_dict())


def test_the_defense_meets_each_noisy_graph_and_a_models_own_loss_is_kept(monkeypatch):
    data, seen, losses, own = small_graph(60), [], [], GRAND.training_loss
    monkeypatch.setattr(GRAND, "training_loss", lambda *given: losses.append(1) or own(*given))

    def noted(graph):
        seen.append(graph.num_edges)
        return GDC(alpha=0.3, k=5)(graph)

    Classifier(partial(Smoothed, model=GRAND, defense=noted), recipe=Recipe(epochs=2)).fit(data)
    assert len(set(seen)) > 2 and max(seen) < data.num_edges and len(losses) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"insert": 0.6}, "add up to"),
        ({"confidence": 1}, "smoothing.confidence must be"),
        ({"defense": Talos()}, "Set defense.* or use defense=none"),
        ({"defense": Guard()}, "A patch"),
        ({"model": ProGNN}, "training of its own"),
    ],
)
def test_what_it_refuses(settings, message):
    with pytest.raises(GraphwardError, match=message):
        Classifier(partial(Smoothed, **settings)).check(small_graph(60))


def test_too_much_noise_is_refused_at_once():
    with pytest.raises(GraphwardError, match="Lower it"):
        Smoothed(1, 2)(torch.ones(200_000, 1), torch.zeros(2, 0, dtype=torch.long))


def test_from_the_config(tmp_path):
    few = ("smoothing.samples=3", "smoothing.certify_samples=50", "attack=none", "name=a")
    ended = command(tmp_path, *TINY, "+smoothing=sparse", *few, "defense=gdc", "defense.alpha=0.3", "defense.k=8")
    assert ended.status == 0, ended.err
    (model,) = Classifier.load(tmp_path / "outputs/a").models
    assert (type(model), type(model.model), model.purifier.k, model.samples) == (Smoothed, GCN, 8, 3)
    assert len(records(tmp_path)) == 1


def test_the_manuals_examples():
    names = {}
    for block in re.findall(
        r"(?s)```python\n(.*?)```", (Path(__file__).parents[2] / "docs/guides/smoothing.md").read_text()
    ):
        exec(block, names)
    assert names["certificate"].holds(0, 1).any() and names["classifier"].predict(names["data"]).isfinite().all()
