"""A named, versioned set of attacks, of which the worst case is kept. AutoAttack does the same for images."""

from dataclasses import dataclass
from typing import Any

from torch_geometric.data import Data

from graphward.attacks.base import Member
from graphward.attacks.gradient.rbcd import GRBCD, PRBCD
from graphward.attacks.meta.metattack import Metattack
from graphward.attacks.nodes.feature_pgd import FeaturePGD
from graphward.attacks.nodes.injection import AGIA, TDGIA, InjectionPGD
from graphward.attacks.siege.attack import Siege
from graphward.attacks.targeted.fga import FGA
from graphward.attacks.targeted.nettack import Nettack
from graphward.attacks.targeted.sga import SGA
from graphward.support.errors import GraphwardError, check_count
from graphward.threats import Threat

VERSION = 1


@dataclass(kw_only=True)
class Suite(Siege):
    """Runs `Siege` and several gradient attacks, and keeps the worst case. `graphward.audit` runs it for you.

    The attacks are chosen to suit the threat, and each is scored on the real classifier. The suite is Graphward's own,
    after the example of AutoAttack for images. It also takes the arguments of `Siege`.

    Args:
        version: The version of the list of attacks. Results are comparable only within one version.
        epochs: The number of steps of PR-BCD and of `InjectionPGD`. The other gradient attacks on edges, on features
            and by injection take half as many.
        block_size: The block size of PR-BCD and GR-BCD; see `BlockAttack`.

    Example:
        >>> from graphward.attacks import Suite
        >>> found = graphward.evaluate(classifier, data, Suite(effort=1, epochs=5, block_size=1000), rate=0.02)
        >>> [member.name for member in found.members]
        ['siege', 'transferred prbcd', 'prbcd probability_margin', ...]
    """

    version: int = VERSION
    epochs: int = 100
    block_size: int | str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("attack.epochs", self.epochs, 1)
        if self.version != VERSION:
            raise GraphwardError(
                f"attack.version must be {VERSION}, the only version of the suite, not {self.version!r}."
            )

    def resolved(self, data: Data, budget: int) -> dict[str, Any]:
        return {"suite_version": self.version}

    def members(self, threat: Threat) -> list[Member]:
        common: dict[str, Any] = {"seed": self.seed, "labels": self.labels}
        siege = Member("siege", Siege(effort=self.effort, **common), True)
        if threat.constraint.kind != "flips":
            return [siege, *self._node_members(threat.constraint.kind, common)]
        if threat.goal.targets is not None:
            attacks = [kind(**common) for kind in (Nettack, SGA, FGA)]
            adaptive = [member for attack in attacks for member in attack.members(threat)]
            return [siege, Member("transferred nettack", attacks[0], False), *adaptive]
        common["block_size"] = self.block_size
        prbcd: dict[str, Any] = common | {"epochs": self.epochs, "resampling_epochs": 4 * self.epochs // 5}
        grbcd: dict[str, Any] = common | {"epochs": -(-self.epochs // 2)}
        members = [
            siege,
            Member("transferred prbcd", PRBCD(**prbcd), False),
            Member("prbcd probability_margin", PRBCD(loss="probability_margin", **prbcd), True),
            Member("prbcd tanh_margin", PRBCD(loss="tanh_margin", **prbcd), True),
            Member("grbcd masked_cross_entropy", GRBCD(loss="masked_cross_entropy", **grbcd), True),
            Member("grbcd probability_margin", GRBCD(loss="probability_margin", **grbcd), True),
        ]
        if threat.stage == "poisoning":
            metattack = Metattack(seed=self.seed)
            members += [Member("transferred metattack", metattack, False), Member("metattack", metattack, True)]
        return members

    def _node_members(self, kind: str, common: dict[str, Any]) -> list[Member]:
        steps: dict[str, Any] = common | {"epochs": -(-self.epochs // 2)}
        if kind == "features":
            return [
                Member("transferred feature_pgd", FeaturePGD(**steps), False),
                Member("feature_pgd probability_margin", FeaturePGD(**steps), True),
                Member("feature_pgd tanh_margin", FeaturePGD(loss="tanh_margin", **steps), True),
            ]
        return [
            Member("transferred agia", AGIA(**steps), False),
            Member("transferred agia with homophily", AGIA(homophily=1.0, **steps), False),
            Member("injection_pgd", InjectionPGD(epochs=self.epochs, **common), True),
            Member("tdgia", TDGIA(**steps), True),
            Member("agia", AGIA(**steps), True),
        ]
