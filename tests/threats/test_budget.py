import pytest
import torch
from graphs import graph_of
from hypothesis import given
from hypothesis import strategies as st

from graphward import Budget, GraphwardError
from graphward.attacks.gradient.relaxation import onto_limits
from graphward.threats import Perturbation
from graphward.threats.budget import within_limits

PAIRS = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)).filter(lambda pair: pair[0] != pair[1]), max_size=40)
LIMITS = st.lists(st.integers(0, 3), min_size=8, max_size=8)


def walk(pairs, costs, limits, budget=float("inf")):
    """LR-BCD's projection as its authors' code has it, one entry at a time."""
    left, kept = list(limits), []
    for (first, second), cost in zip(pairs, costs, strict=True):
        fits = cost <= min(left[first], left[second])
        if fits:
            left[first], left[second], budget = left[first] - cost, left[second] - cost, budget - cost
        kept.append(fits and budget >= 0)
    return kept


@given(PAIRS, LIMITS)
def test_limits_keep_what_a_walk_down_the_list_keeps(pairs, limits):
    flips = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    assert within_limits(flips, torch.tensor(limits)).tolist() == walk(pairs, [1] * len(pairs), limits)


@given(PAIRS, LIMITS, st.integers(1, 6), st.randoms())
def test_the_local_projection_is_the_published_one(pairs, limits, budget, random):
    values = sorted((random.randint(1, 96) / 64 for _ in pairs), reverse=True)
    flips, costs = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T, [min(value, 1) for value in values]
    expected = [cost * kept for cost, kept in zip(costs, walk(pairs, costs, limits, budget), strict=True)]
    assert onto_limits(flips, torch.tensor(values), budget, torch.tensor(limits)).tolist() == expected


def test_budgets_are_rounded_down_and_enforced():
    star = graph_of([(0, leaf) for leaf in range(1, 101)], 101, test_mask=torch.arange(101) > 80)
    assert Budget(rate=0.29).total(star) == 29
    assert Budget(rate=0.5, rate_of="test_edges").total(star) == 5
    budget = Budget(local=0.29)
    assert budget.node_limits(star)[:2].tolist() == [29, 0]
    with pytest.raises(GraphwardError, match="flips at node 1 exceed"):
        budget.validate(Perturbation.of(star, torch.tensor([[0], [1]])), 5, budget.node_limits(star))
