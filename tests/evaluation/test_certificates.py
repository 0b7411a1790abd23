"""Certified accuracy and the line to beat, in evaluations, records and predictions."""

from functools import partial

import pandas as pd
import pytest
import torch
from commands import TINY, command, records
from graphs import small_graph
from torch import nn

import graphward
from graphward import Budget, Classifier, Goal, GraphwardError, Threat, evaluate
from graphward.attacks import DICE, SGA, Suite
from graphward.graph.edges import degrees, pairs_of
from graphward.models import GCN, Ballot, Distilled
from graphward.training import Recipe

DATA = small_graph(150, split="inductive")
DATA.test_mask |= ~(DATA.train_mask | DATA.val_mask) & (torch.arange(150) % 4 == 0)
SUITE = Suite(epochs=5, effort=1)
INDUCTIVE = ("split=inductive", "inductive=true", "rate_of=test_edges", "threat=evasion")


@pytest.fixture(scope="module")
def ballot():
    recipe = Recipe(epochs=30, lr=0.03)
    fitted = Classifier(partial(Ballot, teachers=1), recipe=recipe).fit(DATA, without=DATA.test_mask)
    return Classifier.trained(fitted.models[0])


@pytest.mark.parametrize(
    "threat",
    [
        Threat(constraint=Budget(flips=12)),
        Threat(constraint=Budget(flips=40, local=0.5)),
        Threat(goal=Goal(targets=8), constraint=Budget(flips_per_target="degree")),
    ],
    ids=["global", "local", "targeted"],
)
def test_no_member_of_the_suite_goes_below_the_certificate(ballot, threat):
    found = evaluate(ballot, DATA, SUITE, threat)
    ran = [member.accuracy for member in found.members if member.error is None]
    assert len(ran) >= 3 and found.certified_accuracy <= min(ran) + 1e-9
    assert found.certified_accuracy <= found.accuracy + 1e-9 < found.clean_accuracy


def test_a_budget_for_each_node_spares_those_that_need_more_flips(ballot):
    def safe(most):
        kept = (ballot.certify(DATA) > most) & (ballot.predict(DATA).argmax(1) == DATA.y)
        return pytest.approx(float(kept[DATA.test_mask].double().mean()))

    local = Threat(constraint=Budget(flips=300, local=0.5))
    assert evaluate(ballot, DATA, DICE(), local).certified_accuracy == safe(degrees(pairs_of(DATA), 150) // 2)
    targeted = Threat(goal=Goal(targets=DATA.test_mask.nonzero().flatten()), constraint=Budget(flips_per_target=2))
    assert evaluate(ballot, DATA, SGA(), targeted).certified_accuracy == safe(2)


class Oracular(nn.Module):
    """Always right, and certain of that for fewer flips than a node's number."""

    def forward(self, x, edge_index, edge_weight=None):
        return torch.eye(3)[DATA.y]

    def certify(self, x, edge_index):
        return torch.arange(len(x))


def test_certificates_add_up_only_where_a_model_declares_it():
    found = evaluate(Classifier.trained(Oracular()), DATA, DICE(), Threat(constraint=Budget(flips=70)))
    assert found.certified_accuracy == int(DATA.test_mask[71:].sum()) / int(DATA.test_mask.sum())


def test_no_certificate_is_made_up():
    weighted = DATA.clone()
    weighted.edge_weight = torch.full([DATA.num_edges], 0.5)
    for model, graph, reason in [(Oracular(), weighted, "takes no edge_weight"), (GCN(60, 3), DATA, "no certificate")]:
        assert evaluate(Classifier.trained(model), graph, DICE(), rate=0.1).certified_accuracy is None
        with pytest.raises(GraphwardError, match=reason):
            Classifier.trained(model).certify(graph)
    student = Classifier(partial(Distilled, teachers=1), recipe=Recipe(epochs=3))
    assert evaluate(student, DATA, DICE(), Threat(stage="poisoning"), rate=0.1).certified_accuracy is None


def test_an_audit_without_test_labels_has_no_line_to_beat():
    data = DATA.clone()
    data.y[data.test_mask] = -1
    assert graphward.audit(Classifier.trained(lambda graph: graph.x[:, :3]), data, rate=0).distilled_score is None


def test_an_audit_shows_what_distilled_scores_in_the_same_protocol(tmp_path):
    common = (*TINY[:3], *INDUCTIVE, "defense=none", "attack=suite", "attack.epochs=2", "attack.risk=false")
    ended = command(tmp_path, *common, "model=distilled", "attack.rate=0.25", "attack.effort=1")
    assert ended.status == 0, ended.err
    (record,) = records(tmp_path).values()
    metrics = record["metrics"]
    assert metrics["distilled_accuracy"] == metrics["test_accuracy"] == metrics["certified_accuracy"]
    assert f"to beat   {metrics['distilled_accuracy']:.1%}" in ended.out
    assert f"certified {metrics['certified_accuracy']:.1%}" in ended.out
    assert {member["status"] for member in record["attack"]["members"]} == {"ok", "failed"}


def test_predictions_carry_each_nodes_certificate(tmp_path, ballot):
    nodes = pd.DataFrame(DATA.x.int().numpy()).add_prefix("word").assign(id=range(150), label=DATA.y.numpy())
    edges = pd.DataFrame(pairs_of(DATA).T.numpy(), columns=["source", "target"])
    known = nodes.id < 120
    for name, rows in (("today", nodes[known]), ("tomorrow", nodes[:0:-1])):
        (tmp_path / name).mkdir()
        rows.to_csv(tmp_path / name / "nodes.csv", index=False)
        edges[edges.isin(rows.id.tolist()).all(axis=1)].to_csv(tmp_path / name / "edges.csv", index=False)
    teaching = ("+defense@model.purifier=jaccard", "model.teacher._target_=graphward.models.GCN", "model.teachers=1")
    train = ("dataset=file", "dataset.path=today", "attack=none", "defense=none", "model=ballot", "name=spam")
    ended = command(tmp_path, *train, *teaching, "model.training.epochs=20")
    assert ended.status == 0, ended.err
    assert "  ballot_taught_by_jaccard" in command(tmp_path, "outputs/spam", module="report").out
    ended = command(tmp_path, "classifier=outputs/spam", "dataset.path=tomorrow", "out=out.csv", module="predict")
    assert ended.status == 0, ended.err
    flips = pd.read_csv(tmp_path / "out.csv").set_index("id").certified_flips.sort_index()
    assert (flips.loc[:119] == float("inf")).all() and flips.loc[120:].min() < 5
    tomorrow = DATA.edge_subgraph((DATA.edge_index > 0).all(0))
    tomorrow.x = DATA.x * (torch.arange(150) > 0)[:, None]
    assert flips.tolist() == Classifier.load(tmp_path / "outputs/spam").certify(tomorrow)[1:].tolist()


def test_a_teachers_misspelt_setting_is_named(tmp_path):
    ended = command(tmp_path, *TINY, "model=ballot", "+model.teacher.hiden=3")
    assert ended.status == 1 and "model.teacher.hiden is not a setting of APPNP" in ended.err
