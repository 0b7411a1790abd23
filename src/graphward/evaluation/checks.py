"""Checks on an adaptive evaluation itself. Each finds a reason why it may overstate the classifier's robustness."""

from collections import defaultdict
from dataclasses import replace

import torch

from graphward.classifiers import Oracle
from graphward.evaluation.referee import Outcome, Referee
from graphward.evaluation.result import MemberResult

# Fewer flips must do this much more harm, as a share of the nodes, before it counts as more than noise.
_NOTICEABLE = 0.005
_HEAVY = 2


def self_checks(referee: Referee, worst: list[Outcome], members: list[MemberResult]) -> list[str]:
    failed = defaultdict(list)
    for member in members:
        if member.error is not None:
            failed[member.error].append(member.name)
    warnings = [f"Could not run {', '.join(names)}: {error}" for error, names in failed.items()]
    if not any(member.adaptive and member.error is None for member in members):
        warnings.append("No adaptive attack ran, so this is the result of a transferred one.")
    if is_random(referee):
        warnings.append("The classifier's answers are random. The attack met one fixed draw of them.")
    classifier, threat = referee.before_attack, referee.threat
    saw_test_nodes = threat.stage == "evasion" and not (referee.is_inductive or classifier.is_frozen)
    if saw_test_nodes and getattr(classifier.models[0], "remembers_edges", False):
        warnings.append("The model may win by remembering the test nodes' clean edges. Set inductive=true.")
    weight, trial = referee.data.get("edge_weight"), worst[0].trial
    if (
        threat.constraint.kind != "features"
        and weight is not None
        and len(weight)
        and (usual := float(weight.median())) > _HEAVY
    ):
        warnings.append(
            f"An inserted edge weighs 1, and this graph's median edge {usual:.3g}. Heavier ones would do more harm."
        )
    spends_flips = trial.targets is None and threat.constraint.kind == "flips"
    if spends_flips and (spent := max(member.flips or 0 for member in members)) < trial.budget:
        warnings.append(f"No attack spent more than {spent:,} of the {trial.budget:,} flips allowed.")
    return warnings


def is_random(referee: Referee) -> bool:
    clean = referee.clean
    other = Oracle(clean.classifier, referee.data, purified=clean.purified, seed=clean.seed + 1)
    nodes = referee.test_nodes[:100]
    first, second = clean.logits(nodes), other.logits(nodes)
    return not torch.allclose(first, second, atol=1e-3 * float(first.nan_to_num(neginf=0).std(correction=0)))


def worst_prefix(referee: Referee, worst: list[Outcome]) -> Outcome | None:
    """The first half or three quarters of a global evasion's flips, if they do more harm than all of them."""
    whole, goal = worst[0], referee.threat.goal
    perturbation = whole.trial.perturbation
    if whole.trial.targets is not None or referee.threat.stage == "poisoning":
        return None
    counts = {len(perturbation) * quarters // 4 for quarters in (2, 3)} - {0}
    parts = (perturbation.nothing, *map(perturbation.prefix, sorted(counts)))
    part = max(
        (referee.outcome(replace(whole.trial, perturbation=each)) for each in parts), key=lambda each: each.damage(goal)
    )
    return part if part.damage(goal)[0] > whole.damage(goal)[0] + _NOTICEABLE else None
