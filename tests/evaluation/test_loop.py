import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

import pytest
import torch
from graphs import edge_set, small_graph, with_scrambled_test_labels
from torch_geometric.data import Data
from users_models import HalfWeighted, Noisy, Plain, Weighted, trained

import graphward
from graphward import Budget, Classifier, Goal, GraphwardError, Threat, evaluate
from graphward.attacks import DICE, GRBCD, LRBCD, PGD, PRBCD, Attack, Metattack, MinMax, Nettack, Random, Siege, Suite
from graphward.defenses import GDC, SVD, Jaccard, Mend, Talos
from graphward.graph.edges import degrees, pairs_of
from graphward.models import GCN
from graphward.training import Recipe, accuracy

DATA = small_graph(300, features=200, classes=4)
QUICK = Recipe(epochs=60)
BLOCKS = {"epochs": 20, "block_size": 20_000, "labels": "ground_truth"}
SUITE = Suite(epochs=4, block_size=3000, effort=1)


def threat(flips=40, **settings):
    return Threat(constraint=Budget(flips=flips), **settings)


def same_weights(first, second):
    return all(map(torch.equal, *(each.classifier.models[0].parameters() for each in (first, second))))


@pytest.mark.parametrize("stage", ["poisoning", "evasion"])
def test_scrambled_test_labels_change_the_score_and_nothing_else(stage):
    classifier = Classifier(GCN, Talos(), recipe=QUICK)
    first, second = (
        evaluate(classifier, each, Random(), threat(200, stage=stage))
        for each in (DATA, with_scrambled_test_labels(DATA))
    )
    assert torch.equal(first.outcomes[0].logits, second.outcomes[0].logits)
    assert first.accuracy != second.accuracy
    assert not classifier.is_fitted


def test_evasion_keeps_the_clean_weights_and_poisoning_trains_anew():
    clean, evaded, poisoned = (
        evaluate(Classifier(GCN, recipe=QUICK), DATA, DICE(), each)
        for each in (threat(0), threat(200, stage="evasion"), threat(200))
    )
    assert same_weights(clean, evaded) and not same_weights(clean, poisoned)


@pytest.mark.parametrize("stage", ["poisoning", "evasion"])
def test_the_score_is_what_the_classifier_predicts_on_the_attacked_graph(stage):
    result = evaluate(Classifier(GCN, Mend(), recipe=QUICK), DATA, DICE(), threat(200, stage=stage))
    logits = result.classifier.predict(result.perturbation.apply(DATA))
    assert result.accuracy == accuracy(logits, DATA.y, DATA.test_mask)


def test_an_inductive_victim_learns_nothing_from_test_nodes():
    other = DATA.clone()
    other.x[DATA.test_mask] = 1
    other.edge_index = DATA.edge_index[:, ~DATA.test_mask[DATA.edge_index].any(0)]
    inductive = threat(5, stage="evasion", inductive=True)
    assert same_weights(*(evaluate(Classifier(GCN, Talos()), each, Random(), inductive) for each in (DATA, other)))


@pytest.mark.parametrize(
    "defense",
    [Jaccard(edges_removed=0.3), Talos(edges_removed=0.3), Mend(), GDC(alpha=0.15, k=16)],
    ids=lambda defense: type(defense).__name__,
)
def test_gradients_through_a_stand_in_do_more_harm_than_transferred_ones(defense):
    attack = PRBCD(resampling_epochs=15, **BLOCKS)
    transferred, adaptive = evaluate(
        Classifier(GCN, defense, recipe=QUICK), DATA, attack, threat(60, knowledge="adaptive")
    ).members
    assert adaptive.accuracy < transferred.accuracy - 0.01


def test_so_do_gradients_through_svds_stand_in(real_data):
    """On a graph with hubs. In a generated one a truncation treats all nodes alike, and there is little to exploit."""
    cora = graphward.load("cora", root=real_data("graphs/cora.npz", "prognn"))
    attack = GRBCD(epochs=10, labels="ground_truth")
    transferred, adaptive = evaluate(
        Classifier(GCN, SVD(rank=50)), cora, attack, threat(250, knowledge="adaptive")
    ).members
    assert adaptive.accuracy < transferred.accuracy - 0.02


def test_metattack_through_a_filter_inserts_edges_that_pass_it():
    classifier = Classifier(GCN, Jaccard(threshold=0.08), recipe=QUICK).fit(DATA)
    passing = []
    for knowledge in ("transfer", "adaptive"):
        made = Metattack(steps=20).run(classifier, DATA, threat(30, knowledge=knowledge))[0].perturbation
        inserted = made.flips[:, made.inserted(DATA)]
        passing.append(float((Jaccard().pair_scores(DATA, inserted) >= 0.08).float().mean()))
    assert passing[0] < 0.7 and passing[1] == 1


@pytest.mark.parametrize(
    "attack",
    [PRBCD(**BLOCKS), GRBCD(**BLOCKS), PGD(epochs=20), MinMax(epochs=20), Metattack(steps=20), DICE()],
    ids=lambda attack: type(attack).__name__,
)
def test_gradient_attacks_keep_to_each_nodes_budget_and_still_spend_it(attack):
    limited = Threat(constraint=Budget(flips=60, local=0.3))
    made = evaluate(Classifier(GCN, recipe=QUICK), DATA, attack, limited).perturbation
    assert (degrees(made.flips, 300) <= degrees(pairs_of(DATA), 300) * 3 // 10).all()
    assert len(made) >= (20 if isinstance(attack, DICE) else 54)


def test_lrbcd_has_a_limit_of_its_own_and_beats_flips_that_merely_keep_to_it():
    classifier = Classifier(GCN, recipe=QUICK).fit(DATA)
    result = evaluate(classifier, DATA, LRBCD(**BLOCKS), threat(60))
    assert (degrees(result.perturbation.flips, 300) <= degrees(pairs_of(DATA), 300) // 2).all()
    assert result.accuracy < evaluate(classifier, DATA, DICE(), result.threat).accuracy - 0.05


def test_a_gradient_attack_follows_a_goal_that_names_classes():
    classifier, aimed = Classifier(GCN, recipe=QUICK).fit(DATA), threat(80, goal=Goal(source_class=0, target_class=1))
    plain = evaluate(classifier, DATA, PRBCD(**BLOCKS), threat(80)).perturbation.apply(DATA)
    by_chance = (classifier.predict(plain).argmax(1)[DATA.test_mask & (DATA.y == 0)] == 1).double().mean()
    assert evaluate(classifier, DATA, PRBCD(**BLOCKS), aimed).success > by_chance + 0.1


@pytest.mark.parametrize(("kind", "cause"), [(Plain, "takes no edge weights"), (HalfWeighted, "missing or partial")])
def test_a_model_without_a_whole_gradient_is_attacked_without_gradients(kind, cause):
    result = evaluate(Classifier.trained(trained(kind, DATA)), DATA, PRBCD(**BLOCKS), threat(knowledge="adaptive"))
    transferred, gradient, siege = result.members
    assert cause in gradient.error and cause in result.warnings[0]
    assert result.adaptive and result.accuracy == siege.accuracy < transferred.accuracy - 0.03


def test_the_suite_keeps_the_worst_case_of_a_users_model():
    classifier = Classifier.trained(trained(Weighted, DATA))
    result = evaluate(classifier, DATA, SUITE, rate=0.05)
    assert result.warnings == [] and {member.status for member in result.members} == {"ok"}
    assert result.accuracy == min(member.accuracy for member in result.members)
    assert result.accuracy == accuracy(classifier.predict(result.perturbation.apply(DATA)), DATA.y, DATA.test_mask)


def test_the_suite_attacks_each_target_and_keeps_its_worst_case():
    result = evaluate(
        Classifier(GCN, recipe=QUICK), DATA, SUITE, Threat(goal=Goal(targets=12), constraint=Budget(flips_per_target=1))
    )
    assert {member.status for member in result.members} == {"ok"}
    assert [len(each) for each in result.perturbations.values()] == [1] * 12
    assert result.accuracy <= min(member.accuracy for member in result.members) < result.clean_accuracy


def test_under_poisoning_the_suite_retrains_on_each_members_flips():
    classifier = Classifier(GCN, Jaccard(edges_removed=0.1), recipe=QUICK)
    result = evaluate(classifier, DATA, SUITE, threat(15, stage="poisoning"))
    assert [member.status for member in result.members] == ["ok"] * 8
    attacked = result.perturbation.apply(DATA)
    assert result.accuracy == accuracy(classifier.fit(attacked).predict(attacked), DATA.y, DATA.test_mask)


def test_on_a_directed_graph_no_member_changes_more_edges_than_the_budget():
    data = DATA.clone()
    data.edge_index = DATA.edge_index[:, DATA.edge_index[0] < DATA.edge_index[1]]
    result = evaluate(Classifier.trained(trained(Weighted, data)), data, SUITE, threat(10))
    assert all(member.flips <= 10 for member in result.members)
    assert len(edge_set(result.perturbation.apply(data)) ^ edge_set(data)) == 10


def test_an_audit_needs_no_labels_and_takes_a_function_that_breaks_gradients():
    model = trained(Weighted, DATA).eval()
    classifier = Classifier.trained(lambda graph: model(graph.x, graph.edge_index, graph.edge_weight).numpy())
    graph = Data(x=DATA.x, edge_index=DATA.edge_index)
    result = graphward.audit(classifier, graph, rate=0.02)
    assert [member.status for member in result.members] == ["ok"] + ["failed"] * 5
    assert result.clean_accuracy == 1 and result.accuracy < 1 - 10 / 300


def test_a_random_classifier_and_an_unspent_budget_are_reported():
    result = evaluate(
        Classifier.trained(trained(Noisy, DATA)),
        DATA,
        Siege(effort=1),
        Threat(constraint=Budget(flips=400, local=0.12)),
    )
    assert ["random" in result.warnings[0], "spent" in result.warnings[1]] == [True, True]


def test_accuracy_that_rises_with_the_budget_is_reported_and_the_worse_part_is_kept():
    def fooled_by_few_flips(graph):
        return torch.eye(4)[(DATA.y + (0 < graph.num_edges - DATA.num_edges < 16)) % 4]

    @dataclass(kw_only=True)
    class Inserts(Attack):
        adapts: ClassVar = True
        reads_test_labels: ClassVar = True

        def search(self, data, budget):
            return DICE(insert_share=1)(data, budget).flips

    result = evaluate(Classifier.trained(fooled_by_few_flips), DATA, Inserts(), threat(8, knowledge="adaptive"))
    assert "rises with the budget" in result.warnings[0]
    assert (result.accuracy, len(result.perturbation)) == (0, 4)


def test_mistakes_are_named():
    frozen = Classifier.trained(GCN(200, 4))
    with pytest.raises(GraphwardError, match="never retrained"):
        evaluate(frozen, DATA, Metattack(), threat(stage="poisoning"))
    with pytest.raises(GraphwardError, match=r"takes no attack\.rate"):
        evaluate(frozen, DATA, Nettack(), rate=0.1)
    with pytest.raises(GraphwardError, match=r"Classifier\.trained"):
        graphward.audit(GCN(200, 4), DATA)


def test_predicting_does_not_wait_for_lightning():
    script = "import sys, graphward.runs.predict, graphward.runs.purify; assert 'pytorch_lightning' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_weights_kept_in_edge_attr_are_attacked_as_weights_are():
    class OnAttr(Weighted):
        def forward(self, x, edge_index, edge_attr):
            return super().forward(x, edge_index, edge_attr)

    data, plain, model = DATA.clone(), trained(Weighted, DATA), OnAttr(200, 4)
    data.edge_attr = torch.ones(DATA.num_edges)
    model.load_state_dict(plain.state_dict())
    results = [
        evaluate(Classifier.trained(each), graph, SUITE, threat(15)) for each, graph in ((model, data), (plain, DATA))
    ]
    assert results[0].members == results[1].members


def test_labels_and_masks_may_come_in_other_usual_forms():
    classifier, data = Classifier(GCN, recipe=QUICK).fit(DATA), DATA.clone()
    data.y, data.test_mask = DATA.y[:, None].float(), DATA.test_mask.nonzero().flatten()
    assert len({evaluate(classifier, each, DICE(), threat(stage="evasion")).accuracy for each in (data, DATA)}) == 1
    data.test_mask = DATA.test_mask[:, None].repeat(1, 10)
    with pytest.raises(GraphwardError, match="several splits"):
        evaluate(classifier, data, DICE(), threat())
    data.test_mask = torch.ones(300, dtype=torch.bool)
    with pytest.raises(GraphwardError, match="masks apart"):
        evaluate(Classifier(GCN), data, DICE(), threat())
    with pytest.raises(GraphwardError, match="gives 2 logits"):
        evaluate(Classifier.trained(GCN(200, 2)), DATA, DICE(), threat())


@pytest.mark.parametrize("attack", [Siege(effort=1), Nettack(labels="predicted")], ids=["siege", "nettack"])
def test_unlabelled_test_nodes_are_never_targets(attack):
    data = DATA.clone()
    data.y[DATA.test_mask & (torch.arange(300) % 2 == 0)] = -1
    result = evaluate(Classifier(GCN, recipe=QUICK), data, attack, Threat(goal=Goal(targets=20)))
    assert all(node % 2 for node in result.perturbations)


def test_a_classifier_that_saw_the_test_nodes_is_fitted_again_for_an_inductive_threat():
    inductive, classifier = threat(5, stage="evasion", inductive=True), Classifier(GCN, recipe=QUICK)
    assert same_weights(
        *(evaluate(each, DATA, Random(), inductive) for each in (classifier, classifier.fitted_copy(DATA)))
    )
