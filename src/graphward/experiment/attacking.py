"""Making an attack once, for every defense, model and process that asks for it."""

import torch
from torch_geometric.data import Data

from graphward.attacks.base import Attack, GreedyAttack
from graphward.attacks.perturbation import Perturbation
from graphward.attacks.targeted import TargetedAttack
from graphward.support.cache import NO_CACHE, Cache
from graphward.support.fingerprint import method_identity


def perturb(attack: Attack, clean: Data, graph_digest: str, budget: int, cache: Cache) -> tuple[Perturbation, bool]:
    """The perturbation, and whether it came from the cache."""
    key = (graph_digest, method_identity(attack), None if isinstance(attack, GreedyAttack) else budget)
    with (cache if attack.cacheable and budget else NO_CACHE).entry("attack", key) as entry:
        return attack.resume(clean, budget, entry)


def perturb_targets(
    attack: TargetedAttack, clean: Data, graph_digest: str, cache: Cache
) -> tuple[dict[int, Perturbation], bool]:
    """A perturbation for each target, and whether they came from the cache."""
    if not attack.cacheable:
        return attack(clean), False
    with cache.entry("attack", (graph_digest, method_identity(attack))) as entry:
        if (stored := entry.read()) is not None:
            nothing = Perturbation.of(clean, torch.empty(2, 0))
            flips = torch.from_numpy(stored["flips"]).split(stored["counts"].tolist(), dim=1)
            return dict(zip(stored["targets"].tolist(), map(nothing.with_flips, flips), strict=True)), True
        made = attack(clean)
        joined = torch.cat([each.flips for each in made.values()], dim=1).numpy()
        entry.write({"targets": list(made), "counts": [len(each) for each in made.values()], "flips": joined})
        return made, False
