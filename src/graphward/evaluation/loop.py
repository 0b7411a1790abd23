"""The one loop behind every result: fit, attack, predict, score, and keep the worst case."""

import logging
from dataclasses import replace
from statistics import fmean

from torch import OutOfMemoryError, Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attack, Attacker, Member, Trial
from graphward.classifiers import Classifier
from graphward.evaluation.checks import self_checks, worst_prefix
from graphward.evaluation.referee import Outcome, Referee, joined
from graphward.evaluation.result import Evaluation, MemberResult
from graphward.graph.labels import UNKNOWN, has_split, held_out, in_standard_form, with_labelled_test_nodes
from graphward.graph.metrics import RANKING_METRICS, scores
from graphward.graph.reuse import fixed_inputs
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.errors import GraphwardError, check_type
from graphward.support.progress import progress
from graphward.support.stopwatch import Stopwatch
from graphward.threats import Threat
from graphward.threats.budget import within_limits
from graphward.threats.node_rules import NodeRules

log = logging.getLogger("graphward")


def evaluate(
    classifier: Classifier,
    data: Data,
    attack: Attacker,
    threat: Threat | None = None,
    *,
    rate: float | None = None,
    cache: Cache = NO_CACHE,
    clock: Stopwatch | None = None,
) -> Evaluation:
    """Run one attack against a classifier, and score the classifier on the attacked graph.

    Args:
        classifier: The classifier, which is not changed. A copy is fitted if it is not fitted yet, and under poisoning
            on each attacked graph.
        data: The clean graph. Its test nodes are attacked and scored.
        attack: Any attack from `graphward.attacks`, or one of your own.
        threat: What the attacker wants, knows and may change. By default the attack runs at its usual stage, and knows
            the classifier only if it must.
        rate: The number of flips allowed, as a share of the undirected edges. It is short for a threat with
            `Budget(rate=rate)`.
        cache: Where attacks and trained weights are kept for other runs. By default they are not kept.
        clock: A stopwatch that collects the time spent in each stage.

    Example:
        >>> from graphward.attacks import DICE
        >>> found = graphward.evaluate(classifier, data, DICE(), graphward.Threat(stage="evasion"), rate=0.05)
        >>> len(found.perturbation)  # 5% of 500 edges
        25
    """
    data, threat = with_labelled_test_nodes(in_standard_form(data)), threat or Threat()
    check_type("attack", attack, Attacker, "an attack, such as PRBCD()")
    check_type("threat", threat, Threat, "a Threat, such as Threat(constraint=Budget(rate=0.05))")
    threat = threat if rate is None else replace(threat, constraint=replace(threat.constraint, rate=rate))
    threat = admitted(classifier, data, attack, threat)
    referee = Referee(classifier, data, threat, cache, clock or Stopwatch())
    members, worst, latest = attack.members(threat), list[Outcome](), list[Outcome]()
    results: list[MemberResult] = []
    errors: list[Exception] = []
    with fixed_inputs():
        for member in progress(members, "Attacks") if len(members) > 1 else members:
            if member.is_fallback and not errors:
                continue
            victim = _victim(member, referee, latest)
            try:
                with referee.clock("attack"):
                    trials = _trials(member, attack, victim, referee, worst)
            except (GraphwardError, OutOfMemoryError) as error:
                errors.append(error)
                results.append(MemberResult(member.name, member.adaptive, error=str(error).partition("\n")[0]))
                continue
            latest = [referee.outcome(trial) for trial in progress(trials, "Judging", unit="graph")]
            flips = sum(len(trial.perturbation) for trial in trials)
            accuracy, score = (fmean(scores(metric, *joined(latest))) for metric in ("accuracy", threat.goal.metric))
            results.append(MemberResult(member.name, member.adaptive, accuracy, flips, score=score))
            pairs = zip(worst or latest, latest, strict=True)
            worst = [max(pair, key=lambda outcome: outcome.damage(threat.goal)) for pair in pairs] if worst else latest
        if not worst:
            raise errors[0]
        warnings = self_checks(referee, worst, results) if threat.adaptive else []
        if threat.adaptive and attack.reads_test_labels and (worse := worst_prefix(referee, worst)):
            warnings.append("The score rises with the budget: a part of the flips does more harm than all of them.")
            worst = [worse]
    for warning in warnings:
        log.warning("%s", warning)
    return Evaluation(referee, worst, results, warnings)


def completed(threat: Threat, attack: Attacker, is_frozen: bool) -> Threat:
    """Fill in what the threat leaves open. A model that came trained can only be evaded."""
    if is_frozen and threat.stage == "poisoning":
        raise GraphwardError("A trained model or checkpoint is never retrained, so it needs threat=evasion.")
    return attack.complete(replace(threat, stage="evasion") if is_frozen else threat)


def admitted(classifier: Classifier, data: Data, attack: Attacker, threat: Threat) -> Threat:
    """Check that the evaluation can run on this graph, and return the completed threat."""
    if not isinstance(classifier, Classifier):
        raise GraphwardError("Wrap the model first: Classifier.trained(model), or Classifier(model_class).")
    threat = completed(replace(threat, goal=threat.goal.numbered(data)), attack, classifier.is_frozen)
    threat = replace(threat, goal=threat.goal.measured(data, classifier.recipe.metric))
    if data.get("y") is None or not (held_out(data) & (data.y != UNKNOWN)).any():
        raise GraphwardError("The split has no labelled test node. Add some, or use split=random.")
    if not threat.goal.concerns(data.y[held_out(data)]).any():
        raise GraphwardError(
            "No test node has a class that attack.source_class and attack.target_class leave to attack."
        )
    if threat.goal.metric in RANKING_METRICS and len(data.y[held_out(data) & (data.y != UNKNOWN)].unique()) < 2:
        raise GraphwardError(f"metric={threat.goal.metric} needs test nodes of two classes. Use metric=accuracy.")
    trains = not classifier.is_fitted and has_split(data)
    if threat.goal.metric in RANKING_METRICS and trains and len(data.y[data.val_mask].unique()) < 2:
        raise GraphwardError(f"metric={threat.goal.metric} needs validation nodes of two classes. Change the split.")
    if threat.inductive and data.get("x") is None:
        raise GraphwardError("inductive=true needs node features: without them nothing is known of a new node.")
    inserted = attack.admit(data, threat)
    if threat.constraint.kind != "flips" and classifier.is_fitted and classifier.inputs(data).x is not data.x:
        raise GraphwardError(
            "This graph's columns were encoded otherwise than the classifier's, so their features cannot be attacked. "
            "Load it with graphward.load(path, like=classifier)."
        )
    if not classifier.is_fitted:
        if has_split(data) and (held_out(data) & (data.train_mask | data.val_mask)).any():
            raise GraphwardError("Some test nodes are also training or validation nodes. Keep the masks apart.")
        classifier.check(data, inserted)
    return threat


def _victim(member: Member, referee: Referee, latest: list[Outcome]) -> Classifier | None:
    """An adaptive poisoning attack gets the classifier as fitted under the last attack, which is most like its own."""
    if not member.adaptive:
        return None
    oracle = latest[0].oracle if latest and member.attack.threat == "poisoning" else None
    return referee.before_attack if oracle is None else oracle.classifier


def _trials(
    member: Member, whole: Attacker, victim: Classifier | None, referee: Referee, earlier: list[Outcome]
) -> list[Trial]:
    data, threat = referee.data, replace(referee.threat, knowledge="adaptive" if member.adaptive else "transfer")
    if targets := [node for outcome in earlier for node in outcome.trial.targets or ()]:
        threat = replace(threat, goal=replace(threat.goal, targets=targets))
    trials = member.attack.run(victim, data, member.attack.complete(threat), referee.cache)
    limits = threat.constraint.node_limits(data)
    if threat.constraint.kind == "flips" and isinstance(whole, Attack) and whole.is_directed_on(data):
        trials = [_by_direction(trial, data, limits) for trial in trials]
    rules = NodeRules(data, threat)
    for trial in trials:
        rules.validate(trial.perturbation, trial.targets)
        threat.constraint.validate(trial.perturbation, trial.budget, limits)
    return trials


def _by_direction(trial: Trial, data: Data, limits: Tensor | None) -> Trial:
    """Where the budget counts directed edges, a flipped pair may cost two."""
    arcs = trial.perturbation.by_direction(data)
    return replace(
        trial, perturbation=arcs.with_flips(arcs.flips[:, within_limits(arcs.flips, limits)][:, : trial.budget])
    )
