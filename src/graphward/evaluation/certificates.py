"""From each node's fewest flips to the accuracy that no attack within a budget can go below."""

from statistics import fmean

import torch
from torch import Tensor

from graphward.evaluation.referee import Outcome, Referee


def certified_accuracy(referee: Referee, outcomes: list[Outcome]) -> float | None:
    """On the nodes and within the budgets of these outcomes, whatever their flips were. A mean over the repeats.

    None under poisoning, and where the classifier has no certificate for this graph.
    """
    is_poisoned = referee.threat.stage == "poisoning" and any(each.trial.budget for each in outcomes)
    if is_poisoned or referee.before_attack.why_no_certificate(referee.data) is not None:
        return None
    oracle, data = referee.clean, referee.data
    right, fewest = (oracle.logits().argmax(2) == data.y).cpu(), oracle.certificates().cpu()
    adds_up = getattr(oracle.models[0], "certificates_add_up", False)
    if adds_up and (limits := referee.threat.constraint.node_limits(data)) is not None:
        fewest = fewest.masked_fill(fewest > limits.cpu(), torch.inf)
    kept = (
        sum(survivors(flips[each.nodes][is_right[each.nodes]], each.trial.budget, adds_up) for each in outcomes)
        for flips, is_right in zip(fewest, right, strict=True)
    )
    return fmean(kept) / sum(len(each.nodes) for each in outcomes)


def survivors(fewest: Tensor, budget: int, adds_up: bool) -> int:
    """How many of these nodes keep their class under any `budget` flips.

    If the certificates add up, no flip counts for two nodes, and the worst case takes the nodes that need fewest.
    Otherwise the same flips may count against every node.
    """
    return int(((fewest.double().sort().values.cumsum(0) if adds_up else fewest) > budget).sum())
