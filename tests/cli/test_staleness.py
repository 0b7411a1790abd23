"""An edit to the user's code or data never leaves an old result standing."""

import importlib
import json
import sqlite3
import sys
import uuid
from contextlib import closing

import pytest
from commands import TINY, command, records

from graphward.runs import stamp
from graphward.support import outside

ATTACK = """
import importlib, json, runpy
from dataclasses import dataclass
import torch
from graphward.attacks import Attack
{at_import}

@dataclass(kw_only=True)
class Mine(Attack):
    def search(self, data, budget):
        with open("searches.txt", "a") as notes:
            print(1, file=notes)
        {in_search}
        return torch.stack([torch.arange(count), torch.arange(count) + 60])
"""
WAYS = {
    "at the top": ("import {helper}", "count = {helper}.COUNT"),
    "by name, late": ("", "count = importlib.import_module('{helper}').COUNT"),
    "by path": ("", "count = runpy.run_path('mine/{helper}.py')['COUNT']"),
    "a file read at import": ("COUNT = json.load(open('count.json'))", "count = COUNT"),
    "a folder listed": ("import pathlib", "count = len(list(pathlib.Path('rules').glob('*.txt')))"),
    "a file read late": ("", "count = json.load(open('count.json'))"),
}
QUICK = ("--config-dir", "mine", TINY[-1], "baselines=false", "save_classifier=false", "name=s")


@pytest.fixture
def afresh(tmp_path):
    """Runs a command with the user's modules forgotten, as a new process would."""

    def run(*arguments, **options):
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]
        outside._seen.clear()
        stamp._method.cache_clear()
        importlib.invalidate_caches()
        ended = command(tmp_path, *arguments, **options)
        assert ended.status == 0, ended.err
        return ended.out

    yield run
    outside._seen.clear()


def own_attack(folder, way):
    """Returns the function that sets how many flips it makes."""
    helper = f"own_{uuid.uuid4().hex}"
    at_import, in_search = (line.format(helper=helper) for line in WAYS[way])
    (folder / "mine/attack").mkdir(parents=True)
    (folder / "mine/own_attack.py").write_text(ATTACK.format(at_import=at_import, in_search=in_search))
    (folder / "mine/attack/mine.yaml").write_text("_target_: own_attack.Mine\nrate: 0.1\n")

    def edit(count):
        (folder / f"mine/{helper}.py").write_text(f"COUNT = {count}")
        (folder / "count.json").write_text(json.dumps(count))
        (folder / "rules").mkdir(exist_ok=True)
        for rule in range(count):
            (folder / f"rules/{rule}.txt").touch()

    edit(3)
    return edit


def flips(folder):
    return sorted(record["attack"]["flips"] for record in records(folder).values())


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_to_what_a_plug_in_uses_reruns_its_cells(tmp_path, afresh, way):
    edit, sweep = own_attack(tmp_path, way), ("-m", *QUICK, *TINY, "attack=mine", "defense=none", "seed=0,1")
    afresh(*sweep)
    assert (tmp_path / "searches.txt").read_text() == "1\n"  # the cells of one sweep share the attack
    assert "2 finished earlier" in afresh(*sweep)
    edit(12)
    assert "2 to run" in afresh(*sweep)
    assert flips(tmp_path) == [12, 12] and not list(tmp_path.glob("outputs/s/.shared-*"))


def test_no_command_reuses_the_work_of_the_users_attack(tmp_path, afresh):
    own_attack(tmp_path, "at the top")
    for _ in range(2):
        afresh(*QUICK, *TINY, "attack=mine", "defense=none")
    assert (tmp_path / "searches.txt").read_text() == "1\n1\n"


def test_victims_of_an_edited_attack_are_not_compared_with_those_of_the_old_one(tmp_path, afresh):
    edit, sweep = own_attack(tmp_path, "at the top"), ("-m", *QUICK, *TINY, "attack=mine")
    afresh(*sweep, "defense=none")
    edit(12)
    afresh(*sweep, "defense=jaccard", "defense.threshold=0.01")
    afresh("outputs/s", "--max-figures", 0, module="report")
    new, old = (tmp_path / "outputs/s/report/tables/accuracy.md").read_text().splitlines()[4:6]
    assert "| mine | poisoning, transfer | 10 | 12 | missing |" in new
    assert "| mine (earlier version) | poisoning, transfer | 10 | 3 |" in old and old.endswith("| missing |")


def test_a_plug_in_dataset_is_compared_by_its_graph_wherever_that_comes_from(tmp_path, afresh):
    (tmp_path / "mine/dataset").mkdir(parents=True)
    (tmp_path / "mine/dataset/stored.yaml").write_text("_target_: own_dataset.load\n")
    (tmp_path / "mine/own_dataset.py").write_text(
        "import sqlite3, graphward\n"
        "def load():\n"
        "    (nodes,) = sqlite3.connect('graph.db').execute('pragma user_version').fetchone()\n"
        "    return graphward.load('synthetic', nodes=nodes, features=30)\n"
    )
    told = []
    for nodes in (100, 100, 110):
        with closing(sqlite3.connect(tmp_path / "graph.db")) as database:
            database.execute(f"pragma user_version = {nodes}")
        told.append("1 to run" in afresh("-m", *QUICK, "dataset=stored", "defense=none"))
    assert told == [True, False, True]
    assert [record["graph"]["nodes"] for record in records(tmp_path).values()] == [110]


def test_the_baselines_of_the_users_model_follow_an_edit_to_its_helper(tmp_path, afresh):
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/own.yaml").write_text("_target_: own_model.Model\ntraining: {epochs: 20}\n")
    (tmp_path / "mine/own_model.py").write_text(
        "import own_width\nfrom graphward.models import GCN\n"
        "def Model(in_channels, out_channels):\n    return GCN(in_channels, out_channels, hidden=own_width.WIDTH)\n"
    )
    clean = []
    for width in (1, 32):
        (tmp_path / "mine/own_width.py").write_text(f"WIDTH = {width}")
        afresh("--config-dir", "mine", *TINY[:-1], "model=own", "defense=none", "name=s")
        clean += [record["metrics"]["clean_accuracy"] for record in records(tmp_path).values()]
    assert clean[0] < clean[1]
