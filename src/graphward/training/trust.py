"""Learning what a vote is worth to `Ballot`, from the margin that the worst flips leave."""

import torch
from torch import Tensor

from graphward.models.ballot import Ballot
from graphward.models.votes import moves, totals

_STEPS, _BATCH, _LR = 150, 512, 0.05
_FLIPS = (0, 1, 2, 3, 4, 6, 20)
_TAIL = 0.25
_SHARPNESS = 10.0


def fit_trust(model: Ballot, prior: Tensor, heard: Tensor, labels: Tensor, counts: Tensor) -> None:
    """Minimise a smooth count of the nodes that are wrong after k flips, weighted by `caution` ** k.

    `prior` and `heard` are what each node would get if it were new, and `counts` is how much it matters.
    """
    batches = torch.multinomial(counts, _STEPS * _BATCH, replacement=True)
    flips = prior.new_tensor(_FLIPS)
    weights = model.caution**flips
    weights[-1] += _TAIL * model.caution
    sharpness = prior.new_tensor(_SHARPNESS).log().requires_grad_()
    optimizer = torch.optim.Adam([*model.trust.requires_grad_().parameters(), sharpness], _LR, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    with torch.enable_grad():
        for nodes in batches.split(_BATCH):
            margins = worst_margins(prior[nodes], model.trust(prior[nodes]), heard[nodes], labels[nodes], flips)
            optimizer.zero_grad()
            ((-margins * sharpness.exp()).sigmoid().mean(0) @ weights).backward()
            optimizer.step()
            schedule.step()
    model.trust.requires_grad_(False).zero_grad()


def worst_margins(prior: Tensor, trust: Tensor, heard: Tensor, labels: Tensor, flips: Tensor) -> Tensor:
    """Nodes x len(flips): the label's lead after that many flips, if every class has voters to spare."""
    scores, own = prior + trust * totals(heard), labels[:, None]
    lead = (scores.gather(1, own) - scores).scatter(1, own, 1e4)
    steps, supply = moves(trust, labels, heard, torch.full_like(heard, float(flips.max())))
    used = (flips[:, None] - (supply.cumsum(2) - supply)[:, :, None]).clamp_(min=0).minimum(supply[:, :, None])
    return (lead[..., None] - (used * steps[:, :, None]).sum(3)).amin(1)
