"""From a user's files or checkpoint to a saved classifier, and from that to tomorrow's predictions."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import users_models
from commands import command, in_subprocess, records
from graphs import small_graph

import graphward
from graphward import Classifier
from graphward.graph.edges import pairs_of
from graphward.models import GCN
from graphward.training import accuracy

DATA = small_graph()
IDS = [f"{node:03}" for node in range(200)]
TRAIN = (
    "dataset=file",
    "dataset.path=today",
    "attack=none",
    "name=spam",
    "baselines=false",
    "model.training.epochs=40",
)


def tables():
    nodes = pd.DataFrame(DATA.x.int().numpy()).add_prefix("word").assign(id=IDS)
    nodes["label"] = [("ham", "spam", "=bot")[label] for label in DATA.y]
    return nodes, pd.DataFrame([[IDS[end] for end in pair] for pair in pairs_of(DATA).T], columns=["source", "target"])


def write(folder, nodes, edges):
    folder.mkdir()
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges.to_csv(folder / "edges.csv", index=False)


def predicted(folder, graph, *arguments):
    ended = command(
        folder, "classifier=outputs/spam", f"dataset.path={graph}", f"out={graph}.csv", *arguments, module="predict"
    )
    assert ended.status == 0, ended.err
    return pd.read_csv(folder / f"{graph}.csv", dtype={"id": str}).set_index("id")


@pytest.mark.parametrize("case", ["defense=talos", "defense=mend", "defense=guard", "featureless"])
def test_tomorrows_files_may_have_new_nodes_other_orders_and_no_labels(tmp_path, case):
    nodes, edges = tables()
    nodes = nodes[["id", "label"]] if case == "featureless" else nodes
    write(tmp_path / "today", nodes, edges)
    assert command(tmp_path, *TRAIN, "defense=none" if case == "featureless" else case).status == 0
    today = predicted(tmp_path, "today")
    assert list(today) == ["predicted", "probability_=bot", "probability_ham", "probability_spam"]
    test = graphward.load(tmp_path / "today").test_mask.numpy()
    (record,) = records(tmp_path).values()
    assert (today.predicted.to_numpy() == nodes.label.to_numpy())[test].mean() == record["metrics"]["test_accuracy"]
    assert pd.read_csv(tmp_path / "today_for_spreadsheets.csv").predicted.str.startswith("'").all()

    shuffled = nodes.drop(columns="label").iloc[::-1, ::-1]
    write(tmp_path / "shuffled", shuffled if case == "featureless" else shuffled.assign(note="text"), edges[::-1])
    pd.testing.assert_frame_equal(predicted(tmp_path, "shuffled").loc[IDS], today, atol=1e-3)
    new_edge = pd.DataFrame([["new", "000"]], columns=edges.columns)
    write(tmp_path / "tomorrow", pd.concat([shuffled[-1:].assign(id="new"), shuffled]), pd.concat([edges, new_edge]))
    tomorrow = predicted(tmp_path, "tomorrow")
    assert tomorrow.index[0] == "new" and (tomorrow.predicted[IDS] == today.predicted).mean() > 0.95


def test_in_python_columns_are_matched_by_name_too(tmp_path):
    nodes, edges = tables()
    write(tmp_path / "today", nodes, edges)
    write(tmp_path / "reversed", nodes.iloc[:, ::-1], edges)
    today, other = (graphward.load(tmp_path / name) for name in ("today", "reversed"))
    classifier = Classifier(GCN).fit(today)
    assert torch.equal(classifier.predict(other), classifier.predict(today))
    classifier.save(tmp_path / "outputs/spam")
    assert set(predicted(tmp_path, "reversed").predicted) == {"ham", "spam", "=bot"}


def test_mistakes_are_named_and_nothing_is_overwritten(tmp_path):
    nodes, edges = tables()
    write(tmp_path / "today", nodes, edges)
    write(tmp_path / "lacking", nodes.drop(columns="word7"), edges)
    assert command(tmp_path, *TRAIN).status == 0
    for arguments, cause in (
        ("dataset.path=lacking out=new.csv", "no column 'word7'"),
        ("dataset.path=today out=today/nodes.csv", "overwrite=true"),
        ("dataset.path=today out=today/nodes.csv overwrite=true", "is the input"),
        ("dataset.path=today out=new.csv classifier=today", "classifier.npz does not exist"),
    ):
        ended = command(tmp_path, "classifier=outputs/spam", *arguments.split(), module="predict")
        assert ended.status == 1 and cause in ended.err
    assert pd.read_csv(tmp_path / "today/nodes.csv").shape == nodes.shape


def test_a_checkpoint_of_a_model_py_beside_the_config_folder_is_attacked_as_it_is_and_deployed(tmp_path):
    write(tmp_path / "today", *tables())
    data = graphward.load(tmp_path / "today")
    model = users_models.trained(users_models.Cached, data)
    torch.save(
        {"epoch": 3, "state_dict": {f"net.{key}": value for key, value in model.state_dict().items()}},
        tmp_path / "weights.pt",
    )
    shutil.copy(users_models.__file__, tmp_path / "model.py")
    (tmp_path / "conf/model").mkdir(parents=True)
    (tmp_path / "conf/model/mine.yaml").write_text("_target_: model.Cached\n")
    own = ("--config-dir", "conf", "model=mine", "checkpoint=weights.pt", "defense=none", "attack=siege", "name=spam")
    ended = in_subprocess(tmp_path, *own, *TRAIN[:2])
    assert ended.status == 0, ended.err
    (record,) = records(tmp_path).values()
    logits = model.eval()(data.x, data.edge_index)
    assert record["metrics"]["clean_accuracy"] == accuracy(logits, data.y, data.test_mask)
    assert record["metrics"]["test_accuracy"] < record["metrics"]["clean_accuracy"] - 0.05

    line = ("classifier=outputs/spam", "dataset.path=today", "out=out.csv")
    assert "--config-dir" in command(tmp_path, *line, module="predict").err
    subprocess.run(
        [Path(sys.executable).with_name("graphward-predict"), "--config-dir", "conf", *line], cwd=tmp_path, check=True
    )
    assert torch.allclose(
        torch.tensor(pd.read_csv(tmp_path / "out.csv").iloc[:, 2:].to_numpy()).float(), logits.softmax(1), atol=1e-5
    )


def test_a_checkpoint_that_does_not_fit_or_holds_a_pickle_is_refused(tmp_path):
    torch.save(GCN(300, 5, hidden=4).state_dict(), tmp_path / "narrow.pt")
    torch.save(GCN(300, 5), tmp_path / "whole.pt")
    assert "narrow.pt does not fit GCN" in command(tmp_path, "checkpoint=narrow.pt").err
    assert "could run code" in command(tmp_path, "checkpoint=whole.pt").err


def test_an_optimiser_can_be_named_in_the_config(tmp_path):
    still = "+model.training.optimizer={_target_:torch.optim.SGD,lr:0}"
    assert command(tmp_path, still, "attack=none", "defense=none", "dataset.nodes=300").status == 0
    assert next(iter(records(tmp_path).values()))["metrics"]["test_accuracy"] < 0.4
