"""Making an attack once, for every defense, model and process that asks for it."""

import torch
from torch_geometric.data import Data

from graphward.attacks.perturbation import Perturbation
from graphward.experiment.plan import Plan
from graphward.support.fingerprint import code_digest


def perturb(plan: Plan, clean: Data, graph_digest: str, budget: int) -> tuple[Perturbation, bool]:
    """The perturbation, and whether it came from the cache."""
    attack = plan.attack
    if budget == 0 or not attack.cacheable:
        return attack(clean, budget), False
    key = (graph_digest, repr(attack), code_digest(type(attack)), budget)
    with plan.cache.entry("attack", key) as entry:
        if (stored := entry.read()) is not None:
            return Perturbation.of(clean, torch.from_numpy(stored["flips"]), budget), True
        perturbation = attack(clean, budget)
        entry.write({"flips": perturbation.flips.numpy()})
        return perturbation, False
