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
@pytest.mark.parametrize("name", names("attack", but=REPLAYS))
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


def test_a_directed_graph_is_attacked_as_undirected():
    data = awkward("binary")
    one_way = data.clone()
    one_way.edge_index = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    attack = built("attack", "metattack", steps=5)
    assert edge_set(attack(one_way, 5).apply(one_way)) == edge_set(attack(data, 5).apply(data))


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
