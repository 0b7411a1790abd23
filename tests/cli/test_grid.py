import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from graphward.cli.grid import as_arguments, expand, narrow, parse_axes, with_references
from graphward.support.errors import GraphwardError

PAPER = [
    "dataset=cora,photo rate=0,0.25",
    [
        "defense=none model=gcn,robust",
        "defense=svd model=gcn dataset=cora rank=15",
        "defense=svd model=gcn dataset=photo rank=50",
    ],
]


def lines(cells, typed=""):
    parser = OverridesParser.create()
    return [" ".join(as_arguments(cell)) for cell in narrow(expand(cells, parser), parse_axes(typed.split(), parser))]


def test_lists_multiply_and_alternate_in_turn():
    assert lines(["a=1,2", ["b=1", ["b=2", ["c=1", "d=1"]]]]) == [
        f"a={a} {rest}" for a in (1, 2) for rest in ("b=1", "b=2 c=1", "b=2 d=1")
    ]


def test_lines_combine_only_where_they_agree():
    cells = lines(PAPER)
    assert len(cells) == 12
    assert {("cora" in cell, "rank=15" in cell) for cell in cells if "svd" in cell} == {(True, True), (False, False)}


def test_a_listed_value_selects_and_another_replaces():
    assert lines(PAPER, "dataset=photo rate=0.250 defense=svd repeats=3") == [
        "dataset=photo rate=0.25 defense=svd model=gcn rank=50 repeats=3"
    ]
    assert lines(PAPER, "model=robust dataset=cora rate=0.0") == ["dataset=cora rate=0.0 defense=none model=robust"]
    assert set(lines(PAPER, "model=robust dataset=cora rate=0.1")) == {
        "dataset=cora rate=0.1 defense=none model=robust"
    }
    assert lines(PAPER, "model=robust defense=svd") == []


def test_a_line_may_hold_spaces_inside_values():
    assert lines(["path='my graph' targets=[1, 2] seed=range(0, 2)"]) == [
        f"path='my graph' targets=[1,2] seed={seed}" for seed in (0, 1)
    ]


@pytest.mark.parametrize(("cells", "cause"), [([{"a": 1}], "holds lines"), (["a=interval(0,1)"], "optuna")])
def test_what_is_no_grid_is_refused(cells, cause):
    with pytest.raises(GraphwardError, match=cause):
        lines(cells)


def test_references_keep_their_own_defense_and_model():
    cells = [{"attack.rate": "0.1", "defense": "mine", "defense.power": "2", "+defense@defense.then": "gdc"}]
    assert with_references(cells, [{"model": "mlp"}]) == [{"attack.rate": "0.1", "model": "mlp"}]
