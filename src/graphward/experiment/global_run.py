"""A run under a global attack: attack, defend, train, evaluate."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.attacks.rbcd import BlockAttack
from graphward.defenses.base import NoDefense
from graphward.experiment.adaptive import adapt
from graphward.experiment.attacking import perturb
from graphward.experiment.outcome import Outcome
from graphward.experiment.plan import Plan
from graphward.experiment.record import Stopwatch
from graphward.experiment.sections import defense_section, spread
from graphward.experiment.victim import Answer, Victim
from graphward.support.cache import Arrays
from graphward.support.fingerprint import code_digest, digest


def run_global(plan: Plan, attacker: Attack, clean: Data, graph_digest: str, clock: Stopwatch) -> Outcome:
    victim = Victim(clean, plan.defense, plan.architecture, plan.threat, plan.inductive, plan.cache, clock)
    budget = attacker.budget(clean, plan.rate)
    adaptive = plan.adaptive and budget > 0
    if adaptive:
        _ = victim.before_attack  # so that its time counts as training, and not as the attack's
    with clock("attack"):
        if adaptive and isinstance(attacker, BlockAttack):
            perturbation, cached = adapt(attacker, victim, graph_digest, budget)
        else:
            perturbation, cached = perturb(attacker, clean, graph_digest, budget, plan.cache)
        attacked = perturbation.apply(clean) if len(perturbation) else clean
    answer = victim.meet(attacked)

    metrics = spread("test", answer.accuracies["test"]) | spread("val", answer.accuracies["val"])
    if plan.baselines:
        with clock("baselines"):
            metrics |= _baselines(victim, attacked, answer, graph_digest)
    inserted = int(perturbation.inserted(clean).sum())
    attack = {
        "threat": plan.threat,
        "adaptive": plan.adaptive,
        "budget": budget,
        "flips": len(perturbation),
        "inserted": inserted,
        "deleted": len(perturbation) - inserted,
        "cached": cached,
        "reads_test_labels": attacker.reads_test_labels or adaptive,  # the worst case is picked by test accuracy
        "digest": digest(perturbation.flips),
        **attacker.resolved(clean, budget),
    }
    defense = defense_section(attacked, answer.purified)
    if answer.trained.given is not attacked:
        defense["in_training"] = defense_section(answer.trained.given, answer.trained.purified)
    sections = {"attack": attack, "defense": defense, "metrics": metrics}
    return Outcome(sections, clean, answer.trained.fits, perturbation, attacked, answer.purified)


def _baselines(victim: Victim, attacked: Data, answer: Answer, graph_digest: str) -> dict[str, Any]:
    """The same model without the defense. Its accuracy is cached, since every cell of a sweep asks for it."""
    bare = victim if isinstance(victim.defense, NoDefense) else replace(victim, defense=NoDefense())
    method = (graph_digest, victim.architecture.identity, victim.inductive, code_digest(Victim))

    def accuracies(graph: Data) -> list[float]:
        def compute() -> Arrays:
            return {
                "test": np.array(
                    (answer if bare is victim and graph is attacked else bare.meet(graph)).accuracies["test"]
                )
            }

        key = (method, None if graph is victim.clean else (victim.threat, graph.edge_index))
        return victim.cache.fetch("undefended", key, compute)["test"].tolist()

    return spread("clean", accuracies(victim.clean)) | spread("attacked", accuracies(attacked))
