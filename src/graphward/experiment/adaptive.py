"""An attack on the purifier and the model together. Whatever guides it, it is scored on the real defense."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor, nn

from graphward.attacks.perturbation import Perturbation
from graphward.attacks.rbcd import BlockAttack
from graphward.defenses.stand_ins import Observed, StandIn, stand_in
from graphward.experiment.attacking import perturb
from graphward.experiment.victim import Answer, Victim
from graphward.graph.labels import hide_test_labels
from graphward.graph.reuse import fixed_inputs
from graphward.support.fingerprint import code_digest, method_identity


class Defended(nn.Module):
    """The mean logits of all repeats, behind each of a purifier's stand-ins."""

    def __init__(self, stand_ins: Sequence[StandIn], models: Sequence[nn.Module]) -> None:
        super().__init__()
        self.stand_ins, self.models = stand_ins, nn.ModuleList(models)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        weight = torch.ones_like(edge_index[0]).float() if edge_weight is None else edge_weight
        graphs = (purify(edge_index, weight) for purify in self.stand_ins)
        return torch.stack([model(x, *graph) for graph in graphs for model in self.models]).mean(0)


def adapt(attack: BlockAttack, victim: Victim, graph_digest: str, budget: int) -> tuple[Perturbation, bool]:
    """The most damaging of the transferred attack and the adapted ones, and whether it came from the cache."""
    key = (graph_digest, method_identity(attack), budget, victim.identity, code_digest(adapt))
    with victim.cache.entry("adaptive", key) as entry:
        if (stored := entry.read()) is not None:
            return Perturbation.of(victim.clean, torch.from_numpy(stored["flips"]), budget), True
        transferred = perturb(attack, victim.clean, graph_digest, budget, victim.cache)[0]
        worst = min(
            _attempts(attack, victim, transferred, budget), key=lambda each: fmean(each.answer.accuracies["test"])
        )
        entry.write({"flips": worst.perturbation.flips.numpy()})
        return worst.perturbation, False


class _Attempt(NamedTuple):
    perturbation: Perturbation
    answer: Answer


def _attempts(attack: BlockAttack, victim: Victim, transferred: Perturbation, budget: int) -> list[_Attempt]:
    clean, models = victim.clean, [fit.model for fit in victim.before_attack.fits]

    def met(perturbation: Perturbation) -> _Attempt:
        return _Attempt(perturbation, victim.meet(perturbation.apply(clean)))

    def learned_from(attempt: _Attempt) -> StandIn:
        purified = attempt.answer.purified
        seen = Observed(hide_test_labels(clean), hide_test_labels(attempt.perturbation.apply(clean)), purified)
        with fixed_inputs():
            return stand_in(victim.defense.pinned(purified.settings), seen)

    def against(*stand_ins: StandIn) -> _Attempt:
        return met(replace(attack, model=Defended(stand_ins, models))(clean, budget))

    blind = met(transferred)
    adapted = against(first := learned_from(blind))
    if adapted.answer.purified.settings == blind.answer.purified.settings:
        return [blind, adapted]
    # The defense dodged by changing its settings. An attack on both at once leaves it neither.
    second = learned_from(adapted)
    return [blind, adapted, against(second), against(first, second)]
