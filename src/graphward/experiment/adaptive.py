"""An attack on the purifier and the model together. Whatever guides it, it is scored on the real defense."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import torch
from torch import Tensor, nn

from graphward.attacks.perturbation import Perturbation
from graphward.attacks.rbcd import BlockAttack
from graphward.defenses.stand_ins import Observed, StandIn, stand_in
from graphward.experiment.attacking import perturb
from graphward.experiment.victim import Victim
from graphward.graph.labels import hide_test_labels
from graphward.graph.reuse import fixed_inputs
from graphward.support.fingerprint import code_digest, method_identity

# Where the defense answers an attack with new settings, a second round adapts to those.
_ROUNDS = 2


class Defended(nn.Module):
    """The mean logits of all repeats, behind a purifier's stand-in."""

    def __init__(self, purify: StandIn, models: Sequence[nn.Module]) -> None:
        super().__init__()
        self.purify, self.models = purify, nn.ModuleList(models)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        graph = self.purify(edge_index, torch.ones_like(edge_index[0]).float() if edge_weight is None else edge_weight)
        return torch.stack([model(x, *graph) for model in self.models]).mean(0)


def adapt(attack: BlockAttack, victim: Victim, graph_digest: str, budget: int) -> tuple[Perturbation, bool]:
    """The most damaging of the transferred attack and the adapted ones, and whether it came from the cache."""
    clean, defense = victim.clean, victim.defense
    key = (graph_digest, method_identity(attack), budget, victim.identity, code_digest(adapt))
    with victim.cache.entry("adaptive", key) as entry:
        if (stored := entry.read()) is not None:
            return Perturbation.of(clean, torch.from_numpy(stored["flips"]), budget), True
        tried = [perturb(attack, clean, graph_digest, budget, victim.cache)[0]]
        answers = [victim.meet(tried[0].apply(clean))]
        models = [fit.model for fit in victim.before_attack.fits]
        for _ in range(_ROUNDS):
            purified = answers[-1].purified
            seen = Observed(hide_test_labels(clean), hide_test_labels(tried[-1].apply(clean)), purified)
            with fixed_inputs():
                defended = Defended(stand_in(defense.pinned(purified.settings), seen), models)
            tried.append(replace(attack, model=defended)(clean, budget))
            answers.append(victim.meet(tried[-1].apply(clean)))
            if answers[-1].purified.settings == purified.settings:
                break
        worst = min(zip(tried, answers, strict=True), key=lambda each: fmean(each[1].accuracies["test"]))[0]
        entry.write({"flips": worst.flips.numpy()})
        return worst, False
