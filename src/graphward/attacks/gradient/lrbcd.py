"""LR-BCD (Gosch et al., NeurIPS 2023): PR-BCD in which each node takes part in only so many flips."""

from dataclasses import dataclass, replace

from graphward.attacks.gradient.rbcd import PRBCD
from graphward.threats import Threat

_USUAL_LIMIT = 0.5


@dataclass(kw_only=True)
class LRBCD(PRBCD):
    """Unless the threat sets another limit, a node's flips may reach half of its degree, rounded down."""

    loss: str = "tanh_margin"

    def complete(self, threat: Threat) -> Threat:
        limit = threat.constraint.local or _USUAL_LIMIT
        return super().complete(replace(threat, constraint=replace(threat.constraint, local=limit)))
