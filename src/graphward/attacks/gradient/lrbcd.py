"""LR-BCD (Gosch et al., NeurIPS 2023): PR-BCD in which each node takes part in only so many flips."""

from dataclasses import dataclass, replace

from graphward.attacks.gradient.rbcd import PRBCD
from graphward.threats import Threat

_USUAL_LIMIT = 0.5


@dataclass(kw_only=True)
class LRBCD(PRBCD):
    """PR-BCD with a limit on the flips at each node, so that no node's neighbourhood is changed beyond recognition.

    The limit is half of the node's degree, rounded down, unless `Budget(local=...)` sets another. It takes the
    arguments of `PRBCD`, and its default loss is `tanh_margin`. Paper: Gosch et al., NeurIPS 2023.

    Example:
        >>> from graphward.attacks import LRBCD
        >>> found = graphward.evaluate(classifier, data, LRBCD(epochs=5, block_size=1000), rate=0.05)
        >>> found.threat.constraint.local
        0.5
    """

    loss: str = "tanh_margin"

    def complete(self, threat: Threat) -> Threat:
        limit = threat.constraint.local or _USUAL_LIMIT
        return super().complete(replace(threat, constraint=replace(threat.constraint, local=limit)))
