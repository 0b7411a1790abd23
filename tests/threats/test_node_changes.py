"""Changed features and new nodes as perturbations: applying, saving, and the rules that they must keep."""

import numpy as np
import pytest
import torch
from graphs import edge_set, graph_of, small_graph

from graphward import Budget, GraphwardError, Threat
from graphward.threats import Perturbation
from graphward.threats.node_rules import NodeRules

DATA = small_graph(60, features=20)
# Two flags, a category of three values, and a number with a flag for gaps.
TABLE = graph_of(
    [(0, 1), (1, 2), (2, 3)],
    4,
    x=torch.tensor([[0, 0, 1, 0, 0, 0.5, 0], [1, 0, 0, 1, 0, -1, 0], [0, 1, 0, 0, 1, 0, 1], [0, 0, 1, 0, 0, 2, 0]]),
    test_mask=torch.tensor([True, False, True, False]),
    schema={
        "features": ["a", "b", "country", "age"],
        "encoders": {"country": {"kind": "category", "values": list("xyz")}, "age": {"kind": "number", "gaps": True}},
    },
)


def an_edit(data=DATA):
    return Perturbation.of_features(data, torch.tensor([7, 3, 9]), data.x[[8, 4, 9]])


def an_injection(data=DATA):
    return Perturbation.of_injection(data, data.x[:2], torch.tensor([[60, 5, 60], [1, 61, 61]]))


def test_an_edit_changes_its_rows_and_nothing_else():
    data = DATA.clone()
    data.x = data.x.double() + 1e-12
    data.x[:, 0] = 0.1  # which single precision cannot hold
    before = data.x.clone()
    attacked = an_edit(data).apply(data)
    assert torch.equal(data.x, before) and attacked.edge_index is data.edge_index
    assert (attacked.x != before).any(1).nonzero().flatten().tolist() == [3, 7]
    assert torch.equal(attacked.x[7].float(), before[8].float()) and (attacked.x[:, 0] == 0.1).all()


def test_new_nodes_have_no_label_and_are_in_no_part_of_the_split():
    data = DATA.clone()
    data.edge_weight, data.names = torch.full((data.num_edges,), 2.0), list(map(str, range(60)))
    attacked = an_injection(data).apply(data)
    assert attacked.validate() and torch.equal(attacked.x, torch.cat([data.x, data.x[:2]]))
    assert attacked.y[60:].tolist() == [-1, -1] and len(attacked.names) == 62
    assert not (attacked.train_mask | attacked.val_mask | attacked.test_mask)[60:].any()
    assert edge_set(attacked) - edge_set(data) == {(1, 60), (60, 1), (5, 61), (61, 5), (60, 61), (61, 60)}
    assert torch.equal(attacked.edge_weight == 1, (attacked.edge_index >= 60).any(0))
    assert an_injection().inserted(DATA).all() and not an_injection().nothing


@pytest.mark.parametrize("make", [an_edit, an_injection])
def test_they_are_saved_as_version_3_and_refused_on_other_features(tmp_path, make):
    make().save(path := tmp_path / "saved.npz")
    with np.load(path) as stored:
        assert stored["graphward_format"] == 3
    loaded, expected = Perturbation.load(path, DATA).apply(DATA), make().apply(DATA)
    assert torch.equal(loaded.x, expected.x) and edge_set(loaded) == edge_set(expected)
    other = DATA.clone()
    other.x = 2 * other.x
    for use in (lambda: Perturbation.load(path, other), lambda: make().apply(other)):
        with pytest.raises(GraphwardError, match="other features"):
            use()
    with pytest.raises(GraphwardError, match="cannot hold"):
        make().save_adjacency(path, DATA)


@pytest.mark.parametrize(
    ("nodes", "rows", "message"),
    [
        ([1, 1], torch.ones(2, 20), "twice"),
        ([60], torch.ones(1, 20), "outside"),
        ([1], torch.ones(1, 19), "rows of 20"),
        ([1], torch.full((1, 20), torch.nan), "NaN"),
        ([1, 2], torch.ones(1, 20), "one node number"),
    ],
)
def test_a_malformed_edit_is_refused(nodes, rows, message):
    with pytest.raises(GraphwardError, match=message):
        Perturbation.of_features(DATA, torch.tensor(nodes), rows)


def check(perturbation, **budget):
    NodeRules(TABLE, Threat(constraint=Budget(**budget))).validate(perturbation, None)


@pytest.mark.parametrize(
    ("node", "row", "budget", "message"),
    [
        (0, [1, 0, 0, 1, 0, 0.7, 0], {"bits": 3, "radius": 0.2}, None),
        (0, [1, 0, 0, 1, 0, 0.5, 0], {"bits": 2}, "attack.bits=2"),
        (0, [0, 0, 1, 0, 0, 0.8, 0], {"radius": 0.2}, "attack.radius"),
        (0, [0, 0, 1, 0, 0, 0.6, 0], {"bits": 2}, "does not cover"),
        (0, [0, 0, 1, 0, 0, 2.5, 0], {"radius": 9}, "range"),
        (0, [0.5, 0, 1, 0, 0, 0.5, 0], {"bits": 1}, "0 or 1"),
        (0, [0, 0, 1, 1, 0, 0.5, 0], {"bits": 1}, "two values"),
        (0, [0, 0, 1, 0, 0, 0.5, 1], {"bits": 1}, "does not cover"),
        (2, [0, 1, 0, 0, 1, 0.1, 1], {"radius": 1}, "missing"),
        (0, [0, 1, 1, 0, 0, 0.5, 0], {"bits": 1, "columns": ["a", "country"]}, "does not cover"),
        (1, [0, 0, 0, 1, 0, -1, 0], {"bits": 1}, "attack.controlled"),
        (1, [0, 0, 0, 1, 0, -1, 0], {"bits": 1, "controlled": [1]}, None),
        (0, [1, 0, 1, 0, 0, 0.5, 0], {"injected": 1}, "neither"),
    ],
)
def test_the_rules_of_an_edit(node, row, budget, message):
    edit = Perturbation.of_features(TABLE, torch.tensor([node]), torch.tensor([row]))
    if message is None:
        check(edit, **budget)
    else:
        with pytest.raises(GraphwardError, match=message):
            check(edit, **budget)


@pytest.mark.parametrize(
    ("rows", "edges", "message"),
    [
        (TABLE.x[:2], [(0, 4)], "attack.injected"),
        (TABLE.x[:1], [(0, 4), (1, 4), (2, 4)], "attack.edges_each"),
        (TABLE.x[:1], [(0, 3)], "own edges"),
        (3 * TABLE.x[:1], [(0, 4)], "range"),
        ([[1, 1, 1, 0, 0, 0, 0]], [(0, 4)], "more binary features"),
    ],
)
def test_the_rules_of_an_injection(rows, edges, message):
    check(Perturbation.of_injection(TABLE, TABLE.x[:1], torch.tensor([[0, 1], [4, 4]])), injected=1, edges_each=2)
    with pytest.raises(GraphwardError, match=message):
        check(Perturbation.of_injection(TABLE, rows, torch.tensor(edges).T), injected=1, edges_each=2)


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ({"rate": 0.1, "bits": 1}, "one kind"),
        ({"injected": 1, "columns": [0]}, "one kind"),
        ({"bits": 1.5}, "attack.bits"),
        ({"radius": -1}, "attack.radius"),
        ({"bits": 1, "controlled": "tset"}, "test"),
        ({"bits": 1, "controlled": [4]}, "lacks"),
        ({"bits": 1, "local": 0.5}, "local_budget"),
        ({"bits": 1, "columns": ["contry"]}, "Did you mean country"),
        ({"bits": 1, "columns": "age"}, "Set attack.radius"),
        ({"radius": 1, "columns": ["a"]}, "Set attack.bits"),
    ],
)
def test_a_budget_that_cannot_be_spent_is_refused(budget, message):
    with pytest.raises(GraphwardError, match=message):
        NodeRules(TABLE, Threat(constraint=Budget(**budget))).check(None)
