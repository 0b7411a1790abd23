"""The leaderboard: its preset is its protocol, and its page shows what was measured under it."""

import copy
import json
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from commands import command

from graphward.cli.sweep import Sweep
from graphward.report.leaderboard.entry import SHIPPED, Entry, read_entries, with_runs, write_entries
from graphward.report.leaderboard.page import page_text, standings
from graphward.report.leaderboard.protocol import COLUMNS, GRAPHS, SPLIT_SEEDS, VERSION, columns_of
from graphward.report.runs import find_runs
from graphward.runs.record import new_record, write_record
from graphward.support.errors import GraphwardError

OWN = ("--config-dir", "mine", "experiment=leaderboard", "defense=my_filter", "model=gcn")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaderboard")
    for name in ("mine/defense", "outputs/leaderboard"):
        (folder / name).mkdir(parents=True)
    (folder / "mine/defense/my_filter.yaml").write_text("_target_: graphward.defenses.Jaccard\nthreshold: 0.01\n")
    return folder


def with_cells(folder, act, *arguments):
    """Run the command, with `act(job)` in place of the work on each cell."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sweep, "run", lambda sweep, typed: [act(cell.job) for cell in sweep._list(typed)])
        ended = command(folder, *arguments)
    assert ended.status == 0, ended.err
    return ended


def record_of(job, accuracy=0.5):
    metrics = {"test_accuracy": accuracy, "val_accuracy": 0.5}
    return new_record(job, "ok", metrics=metrics, seconds={"train": 0}, graph={"digest": ""}, attack={"threat": ""})


@pytest.fixture(scope="module")
def jobs(folder):
    """Of a user's own defense, by graph, split and column."""
    listed = []
    with_cells(folder, listed.append, *OWN)
    places = [
        ((job.methods["dataset"], job.config["split"]["seed"], column.key), job)
        for job in listed
        for column in columns_of(record_of(job))
    ]
    assert {id(job) for _, job in places} == set(map(id, listed))
    assert Counter(place for place, _ in places) == Counter(product(GRAPHS, SPLIT_SEEDS, COLUMNS))
    return dict(places)


def test_one_command_fills_every_column_for_ones_own_defense(jobs):
    assert {(job.methods["defense"], job.methods["model"]) for job in jobs.values()} == {("my_filter", "gcn")}


@pytest.mark.parametrize(
    ("group", "key", "value"),
    [
        ("attack", "effort", 1),
        ("attack", "local_budget", 0.5),
        ("attack", "bits", 3),
        ("split", "seed", 1),
        ("split", "train", 0.5),
    ],
)
def test_a_run_under_other_settings_does_not_count(jobs, group, key, value):
    record = record_of(jobs["cora", 15, "evasion_10"])
    record["config"][group][key] = value
    assert columns_of(record) == []


def entered(tmp_path, records, entries=()):
    for index, record in enumerate(records):
        write_record(record, tmp_path / str(index))
    return with_runs(entries, find_runs([tmp_path]).runs)


def test_a_cell_is_the_mean_of_the_measured_splits_at_their_worst(tmp_path, jobs):
    measured = {(15, "clean"): 0.9, (15, "10"): 0.4, (15, "25"): 0.5, (16, "25"): 0.7}
    records = [record_of(jobs["cora", seed, f"evasion_{rate}"], value) for (seed, rate), value in measured.items()]
    records[2]["metrics"]["certified_accuracy"] = 0.3
    stray = copy.deepcopy(records[1])
    stray["config"]["attack"]["epochs"] = 1
    entries, strays = entered(tmp_path, [*records, stray])
    (standing,) = standings(entries)
    assert strays == 1 and standing.table().header == ["Contender", "Clean", "10%", "25%", "Certified at 25%"]
    text = page_text(
        [*entries, Entry("other", graphs={"cora": {"results": {"evasion_25": {"17": {"accuracy": 1}}}}})], ""
    )
    assert "| other |  |  | 100.00 (1)‡ |  |\n| my\\_filter + gcn | 90.00 (1) | 40.00 (1) | 55.00 ± " in text
    assert "(2 splits) | 30.00 (1) |" in text


def test_an_entry_never_mixes_settings_or_protocols(tmp_path, jobs):
    first, second, other = (record_of(jobs["cora", seed, "evasion_25"]) for seed in SPLIT_SEEDS)
    other["config"]["defense"]["threshold"] = 0.5
    (entry,), _ = entered(tmp_path / "a", [first])
    entered(tmp_path / "b", [second], [entry])
    assert entry.measured("cora", "evasion_25").keys() == {"15", "16"}
    old = Entry(entry.name, VERSION - 1, copy.deepcopy(entry.graphs))
    assert page_text([old], "plots") == ""
    assert entered(tmp_path / "b", [second], [old])[0][0].measured("cora", "evasion_25").keys() == {"16"}
    entered(tmp_path / "c", [other], [entry])
    assert entry.measured("cora", "evasion_25").keys() == {"17"}


def test_the_command_ends_with_a_page_beside_the_published_entries(folder):
    narrowed = ("dataset=cora", "split.seed=15", "attack.rate=0.25", "name=own")
    ended = with_cells(folder, lambda job: write_record(record_of(job), job.folder), *OWN, *narrowed)
    page = (folder / "outputs/own/leaderboard.md").read_text()
    assert "leaderboard.md" in ended.out and "| my\\_filter + gcn |" in page and "| talos + gcn |" in page
    assert (folder / "outputs/own/plots/cora_evasion.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((folder / "outputs/own/entries/my_filter+gcn.json").read_text())["protocol"] == VERSION


def test_an_entry_stays_in_its_folder_and_a_damaged_one_is_named(tmp_path):
    entries = [Entry("../../x"), Entry("<b>|y")]
    write_entries(entries, tmp_path)
    assert {each.name for each in read_entries(tmp_path)} == {each.name for each in entries}
    (tmp_path / "bad.json").write_text("{}")
    with pytest.raises(GraphwardError, match=r"bad\.json"):
        read_entries(tmp_path)


def test_the_manual_shows_the_entries():
    """If not, run scripts/leaderboard.py."""
    text = page_text(read_entries(SHIPPED), "leaderboard")
    assert text and text in (Path(__file__).parents[2] / "docs/results/leaderboard.md").read_text("utf-8")
