"""A run under a targeted attack: each target is attacked and judged alone, with and without the defense."""

from collections import Counter
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.losses import margins
from graphward.attacks.perturbation import Perturbation
from graphward.attacks.targeted import SurrogateAttack, TargetedAttack, flip_budget
from graphward.defenses.base import NoDefense
from graphward.defenses.judges import FrozenJudge
from graphward.experiment.attacking import perturb_targets
from graphward.experiment.inspection import Inspector
from graphward.experiment.outcome import Outcome
from graphward.experiment.plan import Plan
from graphward.experiment.record import Stopwatch
from graphward.experiment.sections import defense_section, spread
from graphward.experiment.trained_models import train_once
from graphward.graph.edges import degrees, pairs_of
from graphward.graph.reuse import fixed_inputs
from graphward.graph.subgraphs import Subgraphs
from graphward.support.progress import progress

_NO_FLIPS = torch.empty(2, 0, dtype=torch.long)


def run_targeted(plan: Plan, clean: Data, graph_digest: str, clock: Stopwatch) -> Outcome:
    """Also serves a patch without an attack, since a patch is judged node by node."""
    with clock("defense"):
        purified = plan.defense.purify(clean, cache=plan.cache)
    fits = train_once(plan.architecture, purified.data, plan.cache, clock)
    models = [fit.model for fit in fits]
    with clock("defense"):
        # One target's flips could not move the choice of settings, so it is made once, as under evasion.
        if isinstance(plan.attack, TargetedAttack):
            purified = plan.defense.purify(clean, FrozenJudge(clean, models), plan.cache)
        patch = None if plan.patch is None else plan.patch.fit(clean, models[0])
    subgraphs = Subgraphs(clean, sparse=type(models[0]).__module__.startswith("graphward."))  # others may need dense
    defended = Inspector(clean, subgraphs, models, plan.defense.pinned(purified.settings), patch)

    metrics: dict[str, Any] = {}
    with clock("evaluate"):
        for part in ("test", "val"):
            nodes = clean[f"{part}_mask"].nonzero().flatten().tolist()
            metrics |= spread(part, _accuracies(defended.logits(_NO_FLIPS, nodes), clean.y[nodes].cpu()))
    attack = {"threat": plan.threat, "adaptive": plan.adaptive, "budget": 0, "flips": 0, "cached": False}
    defense = defense_section(clean, purified) | ({} if patch is None else {"k": len(patch.anchors)})
    sections = {"attack": attack, "defense": defense, "metrics": metrics}
    if not isinstance(attacker := plan.attack, TargetedAttack):
        return Outcome(sections, clean, fits, patch=patch)

    if plan.adaptive and patch is not None and isinstance(attacker, SurrogateAttack):
        attacker = replace(attacker, avoid=sorted({*attacker.avoid, *patch.anchors.tolist()}))
    with clock("attack"):
        perturbations, attack["cached"] = perturb_targets(attacker, clean, graph_digest, plan.cache)
    targets = list(perturbations)
    groups = [(perturbations[targets[0]], targets)] if attacker.joint else [(perturbations[t], [t]) for t in targets]
    logits = _judge(plan, defended, groups, clock)
    labels = clean.y[targets].cpu()
    for stage, values in logits.items():
        metrics |= spread(f"{stage}_target".removeprefix("defended_"), _accuracies(values, labels))

    degree = degrees(pairs_of(clean), clean.num_nodes).tolist()
    budgets = [flip_budget(getattr(attacker, "flips_per_target", "degree"), degree[node]) for node in targets]
    rows = _rows(plan, defended, perturbations, degree, logits)
    picked = Counter(node for row in rows for node in row["linked"])
    attack |= {
        "protocol": "joint" if attacker.joint else "isolated",
        "reads_test_labels": attacker.reads_test_labels,
        "targets": len(targets),
        "budget": sum(budgets),
        "flips": sum(len(perturbation) for perturbation, _ in groups),
        "attackers": [
            {"node": node, "id": plan.load.name_of(node), "picked": count, "degree": degree[node]}
            for node, count in picked.most_common()
        ],
    }
    return Outcome(sections | {"targets": rows}, clean, fits, patch=patch)


def _judge(
    plan: Plan, defended: Inspector, groups: list[tuple[Perturbation, list[int]]], clock: Stopwatch
) -> dict[str, Tensor]:
    """The targets' logits when defended; and, with baselines, undefended before and after the attack."""
    clean, purifies = defended.clean, not isinstance(plan.defense, NoDefense)

    def trained(victim: Inspector, graph: Data) -> Inspector:
        return replace(victim, models=[fit.model for fit in plan.architecture.train(victim.purifier(graph))])

    bare = replace(defended, purifier=NoDefense(), patch=None)
    logits: dict[str, list[Tensor]] = {"defended": []}
    if plan.baselines:
        with clock("baselines"):
            bare = trained(bare, clean) if purifies else bare
            logits |= {
                "clean": [bare.logits(_NO_FLIPS, [node for _, nodes in groups for node in nodes])],
                "attacked": [],
            }
    with fixed_inputs():
        for perturbation, nodes in progress(groups, "Judging", unit="target"):
            if plan.threat == "poisoning":
                with clock("train"):
                    defended = trained(defended, attacked := perturbation.apply(clean))
                if plan.baselines:
                    with clock("baselines"):
                        bare = trained(bare, attacked) if purifies else replace(bare, models=defended.models)
            with clock("evaluate"):
                logits["defended"].append(defended.logits(perturbation.flips, nodes))
            if plan.baselines:
                with clock("baselines"):
                    logits["attacked"].append(bare.logits(perturbation.flips, nodes))
    return {stage: torch.cat(parts, dim=1) for stage, parts in logits.items()}


def _rows(
    plan: Plan,
    defended: Inspector,
    perturbations: dict[int, Perturbation],
    degree: list[int],
    logits: dict[str, Tensor],
) -> list[dict[str, Any]]:
    labels = defended.clean.y[list(perturbations)].cpu()
    columns = {}
    for stage, values in logits.items():
        columns[f"{stage}_margin"] = margins(values.softmax(2), labels).mean(0).tolist()
        columns[f"{stage}_accuracy"] = (values.argmax(2) == labels).double().mean(0).tolist()
    rows = []
    for index, (node, perturbation) in enumerate(perturbations.items()):
        flips = perturbation.flips
        before, after = (set(defended.subgraphs.neighbours(node, each.numpy()).tolist()) for each in (_NO_FLIPS, flips))
        own = flips[:, (flips == node).any(0)] if getattr(plan.attack, "joint", False) else flips
        rows.append(
            {"node": node, "id": plan.load.name_of(node), "label": int(labels[index]), "degree": degree[node]}
            | {"flips": own.T.tolist(), "linked": sorted(after - before), "cut": defended.cut(flips, node).shape[1]}
            | {name: values[index] for name, values in columns.items()}
        )
    return rows


def _accuracies(logits: Tensor, labels: Tensor) -> list[float]:
    return (logits.argmax(2) == labels).double().mean(1).tolist()
