"""A run under a global attack: attack, defend, train, evaluate."""

import numpy as np
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.defenses.base import NoDefense
from graphward.defenses.judges import FrozenJudge
from graphward.experiment.attacking import perturb
from graphward.experiment.outcome import Outcome
from graphward.experiment.plan import Plan
from graphward.experiment.record import Stopwatch
from graphward.experiment.sections import defense_section, spread
from graphward.experiment.victim import accuracies
from graphward.support.cache import Arrays
from graphward.support.fingerprint import code_digest, digest


def run_global(plan: Plan, attacker: Attack, clean: Data, graph_digest: str, clock: Stopwatch) -> Outcome:
    budget = attacker.budget(clean, plan.rate)
    with clock("attack"):
        perturbation, cached = perturb(attacker, clean, graph_digest, budget, plan.cache)
        attacked = perturbation.apply(clean)
    # Under evasion the model learns on the clean graph, and meets the attacked one with its weights frozen.
    evasion = plan.threat == "evasion" and len(perturbation) > 0
    with clock("defense"):
        purified = plan.defense.purify(clean if evasion else attacked, cache=plan.cache)
    with clock("train"):
        fits = plan.architecture.train(purified.data)
        models = [fit.model for fit in fits]
    trained_with = {"in_training": defense_section(clean, purified)} if evasion else {}
    if evasion:
        with clock("defense"):
            judge = FrozenJudge(attacked, models)
            purified = plan.defense.purify(attacked, judge, plan.cache)
    with clock("evaluate"):
        scores = accuracies(models, purified.data)
    metrics = spread("test", scores["test"]) | spread("val", scores["val"])

    if plan.baselines:
        with clock("baselines"):
            undefended = _Undefended(plan, graph_digest)
            if isinstance(plan.defense, NoDefense):
                undefended.trained[id(clean if evasion or not len(perturbation) else attacked)] = models
            poisoned = attacked if len(perturbation) and not evasion else clean
            metrics |= spread("clean", undefended.accuracies(clean, clean))
            metrics |= spread("attacked", undefended.accuracies(poisoned, attacked))

    inserted = int(perturbation.inserted(clean).sum())
    attack = {"threat": plan.threat, "adaptive": plan.adaptive, "budget": budget, "flips": len(perturbation)}
    attack |= {"inserted": inserted, "deleted": len(perturbation) - inserted, "cached": cached}
    attack |= {"reads_test_labels": attacker.reads_test_labels, "digest": digest(perturbation.flips)}
    attack |= attacker.resolved(clean, budget)
    sections = {"attack": attack, "defense": defense_section(attacked, purified) | trained_with, "metrics": metrics}
    return Outcome(sections, clean, fits, perturbation, attacked, purified)


class _Undefended:
    """The same model without the defense. Its accuracy is cached, since every cell of a sweep asks for it."""

    def __init__(self, plan: Plan, graph_digest: str) -> None:
        self.plan = plan
        self.key = (graph_digest, plan.architecture.identity, code_digest(accuracies))
        self.trained: dict[int, list] = {}

    def accuracies(self, training_graph: Data, test_graph: Data) -> list[float]:
        def compute() -> Arrays:
            if id(training_graph) not in self.trained:
                self.trained[id(training_graph)] = [fit.model for fit in self.plan.architecture.train(training_graph)]
            return {"test": np.array(accuracies(self.trained[id(training_graph)], test_graph)["test"])}

        key = (self.key, training_graph.edge_index, test_graph.edge_index)
        return self.plan.cache.fetch("undefended", key, compute)["test"].tolist()
