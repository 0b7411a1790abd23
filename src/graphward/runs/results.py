"""The sections of a record that tell what an evaluation found, with the undefended model beside it."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor

from graphward.attacks.base import Attacker, Trial
from graphward.attacks.losses import margins
from graphward.attacks.suite import Suite
from graphward.defenses.base import NoDefense
from graphward.evaluation import Evaluation
from graphward.evaluation.detection import detection
from graphward.evaluation.referee import Referee, joined
from graphward.graph.content import content_digest
from graphward.graph.edges import degrees, pairs_of, with_pairs
from graphward.graph.labels import held_out
from graphward.graph.metrics import METRICS, RANKING_METRICS, majority_rate
from graphward.graph.subgraphs import Subgraphs
from graphward.runs.record import metric_keys
from graphward.runs.sections import defense_section, spread
from graphward.support.fingerprint import code_digest, digest, identity
from graphward.support.progress import progress
from graphward.training.weights_cache import key_covers

Section = dict[str, Any]


def result_sections(evaluation: Evaluation, attack: Attacker, ids: Any, baselines: bool) -> dict[str, Any]:
    referee, first = evaluation.referee, evaluation.outcomes[0]
    data, oracle = referee.data, first.oracle or referee.clean
    logits, labels = joined(evaluation.outcomes)
    stages = {"defended": logits}
    if baselines:
        with referee.clock("baselines"):
            stages |= _baselines(evaluation)
    with referee.clock("evaluate"):
        metric = evaluation.metric
        shown, test = dict.fromkeys(["accuracy", metric]), referee.test_nodes
        metrics = {"metric": metric, "majority_rate": majority_rate(data.y[test])}
        metrics |= spread("val", oracle.logits(data.val_mask.nonzero()[:, 0]), data.y[data.val_mask], shown)
        metrics |= spread("test", oracle.logits(test) if evaluation.is_targeted else logits, data.y[test], METRICS)
        if metrics["majority_rate"] == 1:  # one class has no ranking
            metrics |= {key: None for metric in RANKING_METRICS for key in metric_keys("test", metric)}
    for stage, values in stages.items():
        if evaluation.is_targeted:
            metrics |= spread(f"{stage}_target".removeprefix("defended_"), values, labels, shown)
        elif stage != "defended":
            metrics |= spread(stage, values, labels, shown)
    if isinstance(attack, Suite):
        with referee.clock("baselines"):
            if evaluation.distilled_logits is not None:
                metrics |= spread("distilled", evaluation.distilled_logits, labels, shown)
    if callable(getattr(evaluation.classifier.models[0], "certify", None)):
        with referee.clock("evaluate"):
            metrics["certified_accuracy"] = evaluation.certified_accuracy
    if evaluation.threat.goal.names_classes:
        metrics["goal_success"] = evaluation.success

    sections: dict[str, Any] = {
        "attack": _attack_section(evaluation, attack),
        "defense": _defense_section(evaluation),
        "metrics": metrics,
    }
    if evaluation.is_targeted:
        sections["targets"] = rows = _target_rows(evaluation, ids, stages)
        degree = degrees(pairs_of(data), data.num_nodes).tolist()
        sections["attack"]["attackers"] = [
            {"node": node, "id": str(ids[node]), "picked": count, "degree": degree[node]}
            for node, count in Counter(node for row in rows for node in row["linked"]).most_common()
            if node < data.num_nodes
        ]
    elif found := detection(data, first.trial.perturbation, oracle.graph, oracle.purified):
        sections["detection"] = found
    return sections


def _attack_section(evaluation: Evaluation, attack: Attacker) -> Section:
    trials, data = [each.trial for each in evaluation.outcomes], evaluation.referee.data
    several = len(evaluation.members) > 1
    section = {
        "threat": evaluation.threat.stage,
        "adaptive": evaluation.adaptive,
        "kind": evaluation.kind,
        "budget": sum(trial.budget for trial in trials),
        "flips": sum(len(trial.perturbation) for trial in trials),
        "cached": all(trial.cached for trial in trials),
        "reads_test_labels": attack.reads_test_labels
        or several
        or _controls_a_class(evaluation),  # the worst case is picked by the test score
        **attack.resolved(data, trials[0].budget),
    }
    changes = [trial.perturbation.changes for trial in trials if trial.perturbation.changes is not None]
    if evaluation.kind == "features":
        budget = evaluation.threat.constraint
        section |= {"bits": budget.bits, "radius": budget.radius}
        section["edited_nodes"] = sum(len(each.edited) for each in changes)
        section["changed_features"] = sum(len(each.values) for each in changes)
    elif evaluation.kind == "injection":
        section["injected_nodes"] = sum(len(each.injected) for each in changes)
    if several:
        section["members"] = [{**asdict(member), "status": member.status} for member in evaluation.members]
    if evaluation.warnings:
        section["warnings"] = evaluation.warnings
    if changes:
        section["digest"] = digest([trial.perturbation.arrays() for trial in trials])
    if evaluation.is_targeted:
        protocol = "joint" if getattr(attack, "joint", False) else "isolated"
        return section | {"protocol": protocol, "targets": len(evaluation.perturbations)}
    inserted = int(evaluation.perturbation.inserted(data).sum())
    counts = {"inserted": inserted, "deleted": len(evaluation.perturbation) - inserted}
    return {"digest": digest(evaluation.perturbation.flips)} | section | counts


def _controls_a_class(evaluation: Evaluation) -> bool:
    """An attacker who owns the test nodes of one class knows which they are."""
    budget, goal = evaluation.threat.constraint, evaluation.threat.goal
    return budget.kind == "features" and budget.controlled is None and goal.source_class is not None


def _defense_section(evaluation: Evaluation) -> Section:
    referee, classifier = evaluation.referee, evaluation.classifier
    oracle = evaluation.outcomes[0].oracle or referee.clean
    section = defense_section(oracle.graph, oracle.purified)
    if classifier.in_training is not None and classifier.in_training is not oracle.purified:
        data = referee.data
        trained_on = data.subgraph(~held_out(data)) if evaluation.threat.inductive else data
        section["in_training"] = defense_section(trained_on, classifier.in_training)
    return section if classifier.patch is None else section | {"k": len(classifier.patch.anchors)}


def _baselines(evaluation: Evaluation) -> dict[str, Tensor]:
    """The logits of the same model without the defense, before the attack and under it."""
    defended, trials = evaluation.referee, [each.trial for each in evaluation.outcomes]
    classifier = defended.classifier
    has_defense = not isinstance(classifier.defense, NoDefense) or classifier.patch_defense is not None
    # A patch leaves the training as it is, so the weights that it was fitted with serve here too.
    shares_weights = has_defense and isinstance(classifier.defense, NoDefense)
    bare = replace(defended, classifier=(defended.before_attack if shares_weights else classifier).undefended())
    bare = bare if has_defense else defended
    targets = list(evaluation.perturbations) or None
    clean = _logits(bare, [Trial(trials[0].perturbation.nothing, 0, targets)])
    return {"clean": clean, "attacked": _logits(bare, trials) if has_defense else joined(evaluation.outcomes)[0]}


def _logits(referee: Referee, trials: list[Trial]) -> Tensor:
    """Cached, since every cell of a sweep asks for the same."""

    def compute() -> dict[str, Any]:
        return {"logits": joined([referee.outcome(trial) for trial in progress(trials, "Baselines")])[0].numpy()}

    model, threat = referee.classifier, referee.threat
    if model.is_frozen or model.make_model is None or not key_covers(model.make_model, model.recipe, model.trainer):
        return torch.from_numpy(compute()["logits"])
    method = identity([model.make_model, model.recipe, list(model.seeds), model.trainer, threat.inductive])
    changes = [(trial.targets, trial.perturbation.arrays()) for trial in trials]
    stage = threat.stage if any(trial.perturbation for trial in trials) else None
    key = (
        content_digest(referee.data),
        referee.data.edge_index.device.type,
        method,
        stage,
        changes,
        code_digest(Referee),
    )
    return torch.from_numpy(referee.cache.fetch("undefended", key, compute)["logits"])


def _target_rows(evaluation: Evaluation, ids: Any, stages: dict[str, Tensor]) -> list[Section]:
    labels, patch = joined(evaluation.outcomes)[1], evaluation.classifier.patch
    columns = {}
    for stage, values in stages.items():
        columns[f"{stage}_margin"] = margins(values.softmax(2), labels).mean(0).tolist()
        columns[f"{stage}_accuracy"] = (values.argmax(2) == labels).double().mean(0).tolist()
    data = evaluation.referee.data
    graph, is_joint = Subgraphs(with_pairs(data, pairs_of(data))), len(evaluation.outcomes) < len(labels)
    rows = []
    for index, (node, perturbation) in enumerate(evaluation.perturbations.items()):
        flips = perturbation.flips
        before, after = (set(graph.neighbours(node, each.numpy()).tolist()) for each in (flips[:, :0], flips))
        own = flips[:, (flips == node).any(0)] if is_joint else flips
        cut = (
            0
            if patch is None
            else int(patch.extended(patch.num_nodes + perturbation.injected).is_anchor[list(after)].sum())
        )
        rows.append(
            {"node": node, "id": str(ids[node]), "label": int(labels[index]), "degree": len(before)}
            | {"flips": own.T.tolist(), "linked": sorted(after - before), "cut": cut}
            | {name: values[index] for name, values in columns.items()}
        )
    return rows
