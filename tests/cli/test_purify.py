import csv

import pytest
from commands import command, records
from graphs import small_graph

from graphward.graph.edges import pairs_of


def purify(folder, *arguments):
    return command(folder, "dataset.path=graph", "out=cleaned", *arguments, module="purify")


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_graph(folder, labelled=True):
    data = small_graph()
    (folder / "graph").mkdir()
    edges = [f"{source:03},{target:03},{source / 8}" for source, target in pairs_of(data).T.tolist()]
    (folder / "graph/edges.csv").write_text("\n".join(["source,target,weight", *edges]))
    header = ",".join(["id", *(["label"] if labelled else []), *(f"f{index}" for index in range(60))])
    nodes = [
        ",".join(
            [f"{node:03}", *([f"class {data.y[node]}"] if labelled else []), *map(str, data.x[node].int().tolist())]
        )
        for node in range(200)
    ]
    (folder / "graph/nodes.csv").write_text("\n".join([header, *nodes]))


@pytest.mark.parametrize("defense", ["talos", "jaccard", "mend"])
def test_it_writes_edges_scores_and_a_record_in_the_users_ids(tmp_path, defense):
    write_graph(tmp_path)
    assert purify(tmp_path, f"defense={defense}", "defense.edges_removed=40").status == 0
    given, edges, scores = (
        rows(tmp_path / name) for name in ("graph/edges.csv", "cleaned/edges.csv", "cleaned/scores.csv")
    )
    (record,) = records(tmp_path).values()
    removed = {(row["source"], row["target"]) for row in scores if row["removed"] == "true"}
    assert len(scores) == len(given)
    assert len(removed) == record["defense"]["edges_removed"] <= 40
    assert [float(row["score"]) for row in scores] == sorted(float(row["score"]) for row in scores)
    original = [row for row in edges if row.pop("added", "false") == "false"]
    assert original == [row for row in given if (row["source"], row["target"]) not in removed]
    assert len(edges) - len(original) == record["defense"]["edges_added"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cleaned", "graph"]


def test_without_labels_it_asks_for_an_amount(tmp_path):
    write_graph(tmp_path, labelled=False)
    assert "give a value for defense.edges_removed" in purify(tmp_path).err
    assert not (tmp_path / "cleaned").exists()
    assert purify(tmp_path, "defense.edges_removed=0.1").status == 0


def test_it_replaces_neither_its_input_nor_unasked_an_earlier_output(tmp_path):
    write_graph(tmp_path)
    given = (tmp_path / "graph/edges.csv").read_bytes()
    assert "is the input" in purify(tmp_path, "out=graph", "overwrite=true").err
    assert (tmp_path / "graph/edges.csv").read_bytes() == given
    assert purify(tmp_path).status == 0
    assert "overwrite=true" in purify(tmp_path).err
    assert purify(tmp_path, "overwrite=true").status == 0


@pytest.mark.parametrize("defense", ["svd", "guard", "none"])
def test_a_defense_without_scores_is_refused(tmp_path, defense):
    assert "scores edges" in purify(tmp_path, f"defense={defense}").err


def test_targets_are_named_and_reported_by_id(tmp_path):
    write_graph(tmp_path)
    settings = ("dataset=file", "dataset.path=graph", "attack=sga", "defense=none", "model.training.epochs=3")
    assert "no node's id" in command(tmp_path, *settings, "attack.targets=[7]").err
    assert command(tmp_path, *settings, "attack.targets=['007',150]").status == 0
    (record,) = (each for each in records(tmp_path).values() if each["status"] == "ok")
    assert [row["id"] for row in record["targets"]] == ["007", "150"]
