"""What every attack and defense in the registry promises. A new method is tested here by being registered."""

from dataclasses import replace

import pytest
import torch
from graphs import edge_set, small_graph, with_scrambled_test_labels
from methods import built, names

from graphward.attacks import Attack
from graphward.defenses import PatchDefense

# These replay files, and have tests of their own.
REPLAYS = ("file", "published", "published_guard", "published_nettack")
# These need a classifier, and have tests of their own too.
ALWAYS_ADAPTIVE = ("siege", "suite")
# These change features or add nodes, and have their contract in attacks/test_node_attacks.py.
ON_NODES = ("feature_pgd", "injection_pgd", "tdgia", "agia")
QUICK = {"epochs": 4, "steps": 5, "targets": 3, "flips_per_target": 2}


def awkward(features):
    """With an isolated node, and binary, dense or no features."""
    data = small_graph(60, degree=4, features=20)
    data.edge_index = data.edge_index[:, (data.edge_index != 49).all(0)]
    data.x = {"binary": data.x, "dense": data.x + torch.randn(60, 20, generator=torch.Generator().manual_seed(0))}.get(
        features
    )
    return data


def assert_untouched(data, before):
    assert set(data.keys()) == set(before.keys())
    assert all(torch.equal(value, data[key]) for key, value in before if isinstance(value, torch.Tensor))


def flips_of(attack, data):
    made = [attack(data, 5)] if isinstance(attack, Attack) else attack(data).values()
    for perturbation in made:
        edges = edge_set(perturbation.apply(data))
        assert all(source != target and (target, source) in edges for source, target in edges)
        assert len(edges ^ edge_set(data)) == 2 * len(perturbation) <= 10
    return [perturbation.flips.tolist() for perturbation in made]


@pytest.mark.parametrize("features", ["binary", "dense", "none"])
@pytest.mark.parametrize("name", names("attack", but=REPLAYS + ALWAYS_ADAPTIVE + ON_NODES))
def test_attack(name, features):
    if name.startswith("deeprobust/") and features != "binary":
        pytest.skip("the peer's own code is slow, and is run on one kind of features")
    attack, data = built("attack", name), awkward(features)
    attack = replace(attack, **{key: value for key, value in QUICK.items() if hasattr(attack, key)})
    before, random_state = data.clone(), torch.get_rng_state()
    flips = flips_of(attack, data)
    assert_untouched(data, before)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert name == "none" or any(each[0] for each in flips)
    assert flips == flips_of(attack, data if attack.reads_test_labels else with_scrambled_test_labels(data))


def directed_with_attributes():
    """One-way edges and a loop, in no order, each with a weight and an attribute of its own."""
    data = awkward("binary")
    edges = data.edge_index[:, (data.edge_index[0] < data.edge_index[1]) | (data.edge_index.sum(0) % 3 == 0)]
    data.edge_index = torch.cat([edges.flip(1), torch.tensor([[7], [7]])], dim=1)
    data.edge_weight = torch.arange(data.num_edges) / 100 + 1
    data.edge_attr = torch.arange(1.0, data.num_edges + 1)[:, None].repeat(1, 2)
    return data


def by_edge(data):
    values = zip(data.edge_weight.tolist(), data.edge_attr.tolist(), strict=True)
    return dict(zip(map(tuple, data.edge_index.T.tolist()), values, strict=True))


@pytest.mark.parametrize("name", ["random", "dice", "metattack", "pgd", "prbcd", "grbcd", "sga", "nettack"])
def test_an_attack_changes_only_the_flipped_edges(name):
    attack, data = built("attack", name), directed_with_attributes()
    attack = replace(attack, **{key: value for key, value in QUICK.items() if hasattr(attack, key)})
    perturbation = attack(data, 5) if isinstance(attack, Attack) else next(iter(attack(data).values()))
    before, after = by_edge(data), by_edge(perturbation.apply(data))
    assert {frozenset(edge) for edge in before.keys() ^ after.keys()} == set(
        map(frozenset, perturbation.flips.T.tolist())
    )
    assert all(after[edge] == before.get(edge, (1, [0, 0])) for edge in after)


@pytest.mark.parametrize("name", ["talos", "jaccard", "jaccard2", "mend"])
def test_a_filter_keeps_direction_weights_and_attributes(name):
    data = directed_with_attributes()
    settings = {"neighbours": 2} if name == "mend" else {}
    before, after = by_edge(data), by_edge(built("defense", name, edges_removed=0.2, **settings)(data))
    assert (7, 7) in after and before.keys() - after.keys()
    new = {edge for edge in after if after[edge] != before.get(edge)}
    assert all(after[edge] == after[edge[::-1]] == (1, [0, 0]) for edge in new)
    assert bool(new) == (name == "mend")


@pytest.mark.parametrize("name", ["svd", "gdc", "garnet"])
def test_a_defense_that_sets_weights_keeps_the_other_attributes(name):
    data = directed_with_attributes()
    before, after = by_edge(data), by_edge(built("defense", name)(data))
    kept = before.keys() & after.keys()
    assert kept and all(before[edge][1] == after[edge][1] for edge in kept)


@pytest.mark.parametrize("features", ["binary", "dense", "none"])
@pytest.mark.parametrize("name", names("defense"))
def test_defense(name, features):
    if name.startswith("deeprobust/") and features != "binary":
        pytest.skip("the peer's own code is run on the features that it is made for")
    defense, data = built("defense", name), awkward(features)
    before, scrambled = data.clone(), with_scrambled_test_labels(data)
    if isinstance(defense, PatchDefense):
        assert torch.equal(defense.fit(data).anchors, defense.fit(scrambled).anchors)
    else:
        purified = defense(data)
        edges = edge_set(purified)
        assert edges
        assert purified.num_nodes == 60
        assert torch.equal(purified.y, data.y)
        assert torch.equal(purified.edge_index, defense(scrambled).edge_index)
        # GDC keeps the strongest entries of each row, which need not be those of each column.
        assert name == "gdc" or all((target, source) in edges for source, target in edges)
    assert_untouched(data, before)
