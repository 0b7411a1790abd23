"""Feature attacks and injection: their contract, their slow twins, and their strength on real graphs."""

import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import pytest
import torch
from commands import TINY, command, records
from graphs import dense_adjacency, dense_normalised, small_graph, with_scrambled_test_labels
from hypothesis import given
from hypothesis import strategies as st
from methods import built
from torch.nn.functional import cosine_similarity
from torch.testing import assert_close

import graphward
from graphward import Budget, Classifier, Goal, GraphwardError, Threat, evaluate
from graphward.attacks import (
    AGIA,
    DICE,
    TDGIA,
    Adversary,
    FeaturePGD,
    FromFile,
    InjectionPGD,
    NodeAttack,
    Perturbation,
    Siege,
    Task,
)
from graphward.attacks.nodes.feature_steps import edited_rows
from graphward.attacks.nodes.links import defective_links
from graphward.attacks.nodes.objective import NodeObjective
from graphward.attacks.nodes.relaxed_features import AttackedModel, RelaxedFeatures
from graphward.datasets.shop import write_shop
from graphward.defenses import GDC, Guard, Jaccard
from graphward.models import APPNP, GCN, Ballot, Distilled
from graphward.support.cache import Cache
from graphward.threats.feature_space import FeatureSpace
from graphward.training import Recipe, fit

DATA = small_graph(150)
BITS, NEW = Budget(bits=4), Budget(injected=10, edges_each=8)
BRIEF = Recipe(epochs=40)


@cache
def fitted(model=GCN, defense=None):
    return Classifier(model, defense and defense(), recipe=BRIEF).fit(DATA)


def adaptive(budget, **settings):
    return Threat(knowledge="adaptive", constraint=budget, **settings)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("name", ["feature_pgd", "injection_pgd", "tdgia", "agia"])
def test_an_attack_does_harm_within_its_budget_and_without_test_labels(name, real):
    data = DATA.clone()
    data.x = data.x + real * 0.1 * torch.randn(data.x.shape, generator=torch.Generator().manual_seed(0))
    model = fitted().models[0]
    attack = built("attack", name, epochs=12, model=model)
    budget = NEW if name != "feature_pgd" else Budget(radius=0.2) if real else BITS
    before, random_state = data.x.clone(), torch.get_rng_state()
    found = evaluate(fitted(), data, attack, Threat(constraint=budget))
    assert torch.equal(data.x, before) and torch.equal(torch.get_rng_state(), random_state)
    assert found.accuracy < found.clean_accuracy - 0.04
    attacked = found.perturbation.apply(data)
    assert (fitted().predict(attacked)[:150].argmax(1) == data.y)[data.test_mask].double().mean() == found.accuracy
    assert (attacked.x >= before.amin(0)).all() and (attacked.x <= before.amax(0)).all()
    assert real or not attacked.x.frac().any()
    if name == "feature_pgd":
        moved = (attacked.x - before).abs()
        assert not moved[~data.test_mask].any() and (moved.max() <= 0.200001 if real else moved.sum(1).max() == 4)
    else:
        assert attacked.edge_index[0].bincount()[150:].tolist() == [8] * 10
    blind = attack(with_scrambled_test_labels(data), budget).apply(data)
    assert torch.equal(blind.x, attacked.x) and torch.equal(blind.edge_index, attacked.edge_index)


@pytest.mark.parametrize("model", [GCN, APPNP])
def test_a_view_has_the_logits_and_gradient_of_the_whole_model(model):
    view = RelaxedFeatures(AttackedModel(fitted(model), DATA), torch.tensor([150, 151]))
    view.set(slice(None), torch.rand(2, 60))
    view.link(torch.tensor([[3, 4, 9], [150, 150, 151]]))
    rows, attacked = view.rows[1:].clone().requires_grad_(), view.perturbation().apply(DATA)
    x = attacked.x.clone().requires_grad_()
    ours, theirs = view.logits(slice(1, 2), rows), fitted(model).models[0].eval()(x, attacked.edge_index)
    assert_close(ours, theirs)
    assert_close(torch.autograd.grad(ours[9, 0], rows)[0][0], torch.autograd.grad(theirs[9, 0], x)[0][151])
    if model is GCN:
        gcn, matrix = fitted().models[0], dense_normalised(dense_adjacency(attacked)).float()
        hidden = (matrix @ x @ gcn.first.linear.weight + gcn.first.bias).relu()
        assert_close(ours, matrix @ hidden @ gcn.later[0].linear.weight + gcn.later[0].bias)


@given(st.integers(0, 999), st.integers(1, 4), st.booleans())
def test_the_chosen_bits_are_the_best_of_all_allowed(seed, bits, has_category):
    generator = torch.Generator().manual_seed(seed)
    flags, nothing = torch.arange(6) >= 3 * has_category, torch.zeros(6, dtype=torch.bool)
    categories, gaps = [torch.arange(3)] * has_category, torch.empty(2, 0).long()
    space = FeatureSpace(torch.zeros(6), torch.ones(6), flags, categories, nothing, nothing, gaps, 3)
    clean = torch.cat([torch.eye(3)[seed % 3], torch.rand(3, generator=generator).round()])
    direction = torch.randn(6, generator=generator)
    (row,) = edited_rows(Task(gaps[0], Budget(bits=bits), space, gaps[0], ~nothing), clean[None], direction[None])
    every = torch.tensor(list(product([0.0, 1.0], repeat=6)))
    every = every[((every != clean).sum(1) <= bits) & ((every[:, :3].sum(1) == 1) | (not has_category))]
    assert (every == row).all(1).any()
    # With moves of two bits it is a knapsack, of which the greedy choice gets at least half.
    assert (row - clean) @ direction >= ((every - clean) @ direction).max() / (1 + has_category) - 1e-6


def test_tdgia_takes_the_victims_that_the_papers_score_ranks_first():
    logits, degree = fitted().predict(DATA), DATA.edge_index[0].bincount(minlength=150)
    aim = NodeObjective(torch.arange(150), logits.argmax(1), Goal())
    links = defective_links(aim, logits, degree, torch.tensor([150, 151]), 9)
    sureness, size = logits.softmax(1).amax(1), degree + 1
    score = (sureness + 2) * (0.9 / size + 0.1 / (size * 9) ** 0.5)
    assert set(links[0].tolist()) == set(score.topk(18).indices.tolist())
    first, second = (aim.labels[half].bincount(minlength=3) for half in links[0].chunk(2))
    assert (first - second).abs().max() <= 2


@pytest.mark.parametrize("kind", [InjectionPGD, TDGIA, AGIA])
def test_homophily_makes_new_nodes_resemble_their_neighbours(kind):
    def likeness(weight):
        made = kind(homophily=weight, epochs=10, model=fitted().models[0])(DATA, NEW)
        return cosine_similarity(*made.apply(DATA).x[made.flips]).mean()

    assert likeness(5.0) > likeness(0.0) + 0.03


@pytest.mark.parametrize("attack", [AGIA(epochs=30, labels="ground_truth"), Siege(effort=1)])
def test_an_adaptive_injection_gets_past_a_filter(attack):
    defended = fitted(GCN, partial(Jaccard, threshold=0.15))
    blind = evaluate(defended, DATA, AGIA(epochs=10, model=fitted().models[0]), Threat(constraint=NEW))
    assert evaluate(defended, DATA, attack, adaptive(NEW)).accuracy < blind.accuracy - 0.02


def test_the_scale_of_the_logits_does_not_weaken_an_attack():
    def accuracy(scale):
        model = copy.deepcopy(fitted().models[0])
        for weight in model.later.parameters():
            weight.data *= scale
        return evaluate(fitted(), DATA, AGIA(epochs=10, model=model), Threat(constraint=NEW)).accuracy

    assert accuracy(2**-7) == accuracy(1) == accuracy(2**10)


def test_the_gradient_passes_a_purifier_that_sets_weights():
    found = evaluate(fitted(GCN, GDC), DATA, InjectionPGD(epochs=5, model=fitted().models[0]), adaptive(NEW))
    assert found.members[1].status == "ok" and found.members[1].accuracy < found.clean_accuracy


@pytest.mark.parametrize("budget", [BITS, NEW])
def test_a_model_without_a_gradient_meets_siege(budget):
    function = Classifier.trained(lambda graph: fitted().predict(graph).numpy())
    attack = (FeaturePGD if budget is BITS else InjectionPGD)(epochs=2, model=fitted().models[0])
    found = evaluate(function, DATA, attack, adaptive(budget))
    assert [each.status for each in found.members] == ["ok", "failed", "ok"]
    assert found.members[2].accuracy < found.clean_accuracy - 0.1


def test_certificates_and_the_line_to_beat_do_not_cover_what_they_cannot():
    data = graphward.datasets.splits.inductive_split(DATA, train=0.2, test=0.3)
    for model in (Distilled, Ballot):
        classifier = Classifier(model, recipe=BRIEF).fit(data, without=data.test_mask)
        edit = evaluate(classifier, data, FeaturePGD(epochs=6, model=fitted().models[0]), adaptive(Budget(bits=12)))
        assert edit.members[1].accuracy < edit.clean_accuracy - 0.1
        assert edit.certified_accuracy is None and edit.distilled_score is None
        new = evaluate(classifier, data, Siege(effort=1), Threat(constraint=NEW))
        assert new.certified_accuracy is None
        assert new.accuracy == new.clean_accuracy if model is Distilled else new.accuracy < new.clean_accuracy
    assert new.distilled_score > 0.5


@pytest.mark.parametrize("budget", [Budget(bits=30), Budget(injected=3, edges_each=1)])
def test_each_target_has_its_own_graph_and_the_cache_keeps_them(tmp_path, budget):
    attack = (FeaturePGD if budget.bits else TDGIA)(epochs=4, model=fitted().models[0])
    threat, guarded = Threat(goal=Goal(targets=6), constraint=budget), fitted(GCN, Guard)
    first, again = (evaluate(guarded, DATA, attack, threat, cache=Cache(tmp_path)) for _ in range(2))
    assert first.accuracy < first.clean_accuracy and again.outcomes[0].trial.cached
    for (node, made), outcome in zip(again.perturbations.items(), first.outcomes, strict=True):
        assert {*made.changes.edited.tolist(), *made.flips[0].tolist()} == {node}
        assert_close(guarded.predict(made.apply(DATA))[node], outcome.logits[0, 0])


@pytest.mark.parametrize("attack", [AGIA(epochs=4), Siege(effort=1)])
def test_an_injection_follows_a_goal_and_a_local_budget(attack):
    goal = Goal(source_class=0, target_class=1)
    found = evaluate(fitted(), DATA, attack, adaptive(replace(NEW, local=0.5), goal=goal))
    assert found.success > 0.2
    assert (2 * found.perturbation.flips[0].bincount(minlength=150) <= DATA.edge_index[0].bincount()).all()


def test_a_users_table_keeps_valid_categories_and_only_the_named_columns_change(tmp_path):
    write_shop(tmp_path / "shop", accounts=300)
    names = {"source_column": "buyer", "target_column": "seller", "id_column": "account", "label_column": "is_fraud"}
    data = graphward.load(tmp_path / "shop", **names)
    classifier = Classifier(GCN, recipe=BRIEF, metric="auroc").fit(data)
    # revenue, refund_rate and its gaps, verified, four countries, four texts, joined
    assert data.x.shape[1] == 13
    audit = graphward.audit(classifier, data, bits=2, radius=0.5, columns=["refund_rate", "country"])
    x = audit.perturbation.apply(data).x
    assert all(each.status == "ok" for each in audit.members) and audit.score < audit.clean_score
    assert (x != data.x).any(0).nonzero().flatten().tolist() == [1, 4, 5, 6, 7] and (x[:, 4:8].sum(1) == 1).all()
    audit = graphward.audit(classifier, data, injected=4, edges_each=3)
    new = audit.perturbation.apply(data).x[300:]
    assert all(each.status == "ok" for each in audit.members) and audit.score < audit.clean_score
    assert (new[:, 4:8].sum(1) == 1).all() and (new[:, 8:12].sum(1) == 1).all() and not new[:, 2:12].frac().any()
    with pytest.raises(GraphwardError, match="like=classifier"):
        graphward.audit(classifier, graphward.load(tmp_path / "shop", scale=False, **names), bits=1)


@dataclass(kw_only=True)
class Clones(NodeAttack):
    kinds = ("injection",)
    count: int = 1

    def perturb(self, problem, task):
        edges = torch.stack([task.victims[: self.count], 150 + torch.arange(self.count)])
        return Perturbation.of_injection(problem.graph, problem.graph.x[: self.count], edges)


def test_a_plug_in_is_held_to_its_budget():
    threat = Threat(constraint=Budget(injected=2))
    assert evaluate(fitted(), DATA, Clones(count=2), threat).perturbation.injected == 2
    with pytest.raises(GraphwardError, match="3 new nodes exceed"):
        evaluate(fitted(), DATA, Clones(count=3), threat)


@pytest.mark.parametrize(("attack", "budget"), [(DICE(), BITS), (FeaturePGD(), NEW), (AGIA(), Budget(rate=0.1))])
def test_a_budget_of_another_kind_is_refused(attack, budget):
    with pytest.raises(GraphwardError, match="takes no"):
        evaluate(fitted(), DATA, attack, Threat(constraint=budget))


@pytest.mark.parametrize(("attack", "budget"), [(FeaturePGD(epochs=2), BITS), (InjectionPGD(epochs=3), NEW)])
def test_adversarial_training_takes_them(attack, budget):
    def losses(constraint):
        adversary = Adversary(attack, constraint, self_training=False, warmup=5, attack_every=1)
        return [epoch.train_loss for epoch in fit(GCN, DATA, Recipe(epochs=7, adversary=adversary)).history]

    attacked, idle = losses(budget), losses(Budget(bits=0) if budget.bits else Budget(injected=0))
    assert attacked[:5] == idle[:5] and attacked[5] > idle[5]


def test_the_command_sweeps_saves_replays_and_reports_them(tmp_path):
    quick = (*TINY, "defense=guard", "attack.epochs=2", "attack.surrogates=1", "name=all")
    for arguments in (
        ("attack=feature_pgd", "attack.bits=0,2"),
        ("attack=tdgia", "attack.injected=3", "threat=poisoning"),
        ("attack=agia", "attack.injected=2", "attack.targets=2"),
    ):
        assert (ended := command(tmp_path, "-m", *quick, *arguments)).status == 0, ended.err
    found = {path.parent.name.split("_")[1]: (path.parent, record) for path, record in records(tmp_path).items()}
    assert found.keys() == {"clean", "feature", "tdgia-3", "agia-2"}
    assert found["tdgia-3"][1]["attack"]["injected_nodes"] == 3
    folder, record = found["feature"]
    assert 0 < record["attack"]["changed_features"] <= 2 * record["graph"]["test_nodes"]
    replay = (*TINY, "defense=guard", "attack=file", f"attack.path={folder}/perturbation.npz", "threat=evasion")
    assert "features changed at" in command(tmp_path, *replay, "name=replay").out
    (again,) = records(tmp_path / "outputs/replay").values()
    assert (again["metrics"], again["attack"]["digest"]) == (record["metrics"], record["attack"]["digest"])
    assert "exceed attack.bits=1" in command(tmp_path, *replay, "attack.bits=1").err
    assert "Set attack.bits" in command(tmp_path, *TINY, "attack=siege", "attack.columns=[1]").err
    assert command(tmp_path, "outputs/all", module="report").status == 0
    page = (tmp_path / "outputs/all/report/index.html").read_text()
    assert "2 bits" in page and "3 nodes" in page


def test_agia_beats_the_published_injections_on_grb_cora(real_data):
    root = real_data("grb/cora", "grb/injections")
    data = graphward.load("grb_cora", root=root)
    assert (data.num_nodes, data.num_edges // 2, int(data.test_mask.sum())) == (2680, 5148, 804)
    assert_close(torch.stack(data.x.aminmax()), torch.tensor([-0.9406, 0.9430]), atol=1e-4, rtol=0)
    assert graphward.load("grb_cora", root=root, difficulty="hard").test_mask.sum() == 268
    victim = Classifier(partial(GCN, hidden=64)).fit(data, without=data.test_mask)
    threat = Threat(stage="evasion", constraint=Budget(injected=60, edges_each=20, bounds="matrix"))
    files = [FromFile(path=root / f"grb/injections/{name}.npz") for name in ("agia", "gia", "seqgia")]
    # The last of them goes a little below the range, so it is replayed without a budget.
    theirs = [
        evaluate(victim, data, *each).accuracy
        for each in zip(files, (threat, threat, Threat(stage="evasion")), strict=True)
    ]
    assert max(theirs) < 0.7
    assert evaluate(victim, data, AGIA(), threat).accuracy < min(*theirs, 0.456)


def test_three_bits_beat_a_greedy_loop_on_cora(real_data):
    data = graphward.load("cora", root=real_data("graphs/cora.npz", "prognn"))
    victim, x, test = Classifier(GCN).fit(data), data.x.clone(), data.test_mask
    for _ in range(3):
        logits = victim.models[0].eval()(x.requires_grad_(), data.edge_index)
        (slope,) = torch.autograd.grad(torch.nn.functional.cross_entropy(logits[test], data.y[test]), x)
        chosen = (slope * (1 - 2 * x) * (x == data.x)).argmax(1)
        x = (x.detach() - torch.eye(x.shape[1])[chosen] * test[:, None]).abs()
    greedy = (victim.models[0](x, data.edge_index).argmax(1) == data.y)[test].double().mean()
    attack = FeaturePGD(labels="ground_truth", model=victim.models[0])
    assert evaluate(victim, data, attack, Threat(constraint=Budget(bits=3))).accuracy < min(greedy, 0.487)


@cache
def inductive_ballot():
    data = graphward.load("synthetic", nodes=300, features=60, split="inductive")
    return data, Classifier(Ballot, recipe=BRIEF).fit(data, without=data.test_mask)


def test_copies_of_sure_nodes_outvote_a_ballot(monkeypatch):
    data, classifier = inductive_ballot()
    threat = Threat(constraint=Budget(injected=12, edges_each=10))
    both = evaluate(classifier, data, Siege(effort=1), threat)
    monkeypatch.setattr("graphward.attacks.nodes.siege._WAVES", 1)
    monkeypatch.setattr(
        "graphward.attacks.nodes.siege._best_blends", lambda _, rows, places, *rest: (rows, places * 0.0)
    )
    alone = evaluate(classifier, data, Siege(effort=1), threat)
    assert both.accuracy <= alone.accuracy < alone.clean_accuracy - 0.15


def test_a_ballot_that_was_fitted_without_the_test_nodes_is_judged_inductively():
    data, classifier = inductive_ballot()
    found = evaluate(classifier, data, Siege(effort=1), rate=0.002)
    inductive = evaluate(Classifier(GCN, recipe=BRIEF), data, DICE(), Threat(stage="evasion", inductive=True), rate=0)
    assert torch.equal(found.distilled_logits, inductive.distilled_logits) and "remembering" not in str(found.warnings)


def test_a_ballot_notices_a_missing_node_and_bears_edited_ones():
    data, classifier = inductive_ballot()
    shifted, edited = data.clone(), data.clone()
    shifted.x[280:] = data.x[280:].roll(-1, 0)
    edited.x[:250] = 1 - data.x[:250]
    assert classifier.predict(edited).shape == classifier.predict(data).shape
    with pytest.raises(GraphwardError, match="Keep them in their order"):
        classifier.predict(shifted)
