"""Attacks that were made elsewhere."""

from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.attacks.base import Attack, Attacker, Problem, Trial
from graphward.classifiers import Classifier
from graphward.datasets.download import fetch
from graphward.datasets.splits import PROGNN_NODES, prognn_split
from graphward.graph.labels import MASKS
from graphward.support.cache import NO_CACHE, Cache, Entry
from graphward.support.errors import GraphwardError
from graphward.support.folders import PathLike
from graphward.threats import Budget, Threat
from graphward.threats.goal import chosen_targets
from graphward.threats.node_rules import NodeRules
from graphward.threats.perturbation import Perturbation

PUBLISHED_RATES = (0.05, 0.1, 0.15, 0.2, 0.25)


@dataclass(kw_only=True)
class NoAttack(Attack):
    """Leaves the graph as it is, whatever the budget. Use it to measure clean accuracy.

    Example:
        >>> from graphward.attacks import NoAttack
        >>> len(NoAttack()(data, budget=25))
        0
    """

    cacheable: ClassVar[bool] = False

    def budget(self, data: Data, rate: float | None) -> int:
        return 0

    def allowed(self, data: Data, constraint: Budget) -> int:
        return 0

    def complete(self, threat: Threat) -> Threat:
        """It changes nothing, so it can carry out any threat."""
        usual = "evasion" if threat.inductive else self.threat
        return replace(threat, stage=usual) if threat.stage == "auto" else threat

    def search(self, data: Data, budget: int) -> Tensor:
        return data.edge_index[:, :0]


@dataclass(kw_only=True)
class Published(Attack):
    """Replays the Metattack graphs that were published with Pro-GNN, on which many papers compare defenses.

    They exist for Cora, Citeseer, Polblogs and Pubmed on Pro-GNN's split, at rates of 5, 10, 15, 20 and 25%. Paper: Jin
    et al., KDD 2020.

    Args:
        root: The data folder, to which the files are downloaded. None means the usual one; see `graphward.load`.

    Example:
        >>> from graphward.attacks import Published
        >>> cora, attack = graphward.load("cora"), Published()
        >>> len(attack(cora, budget=attack.budget(cora, rate=0.05)))
        253
    """

    cacheable: ClassVar[bool] = False

    root: PathLike | None = None

    def check(self, data: Data, budget: int) -> None:
        require_prognn_split(data, "attack=published", self.root)
        if budget:
            self._rate(data, budget)

    def budget(self, data: Data, rate: float | None) -> int:
        budget = super().budget(data, rate)
        if rate not in (0, *PUBLISHED_RATES):
            raise GraphwardError(f"attack=published has no graph at attack.rate={rate}. {_ON_OFFER}")
        return budget

    def search(self, data: Data, budget: int) -> Tensor:
        path = fetch(f"prognn/meta/{data.name}_meta_adj_{self._rate(data, budget)}.npz", self.root)
        return Perturbation.load(path, data).flips

    def _rate(self, data: Data, budget: int) -> float:
        rates = {self.budget(data, rate): rate for rate in PUBLISHED_RATES}
        if budget not in rates:
            raise GraphwardError(f"The published attacks have budgets {', '.join(map(str, rates))}, not {budget}.")
        return rates[budget]


_ON_OFFER = f"Its rates are 0, {', '.join(map(str, PUBLISHED_RATES))}; attack=metattack makes any other."


@dataclass(kw_only=True)
class FromFile(Attack):
    """Replays an attack from a file, such as one that another tool made.

    The whole file is applied. If the threat has a budget, a file that exceeds it is refused. If the goal lists targets,
    they are all scored on this one graph.

    Args:
        path: A saved `Perturbation`, or a whole attacked graph as `.npz`, `.pt` or `.npy`.

    Example:
        >>> from graphward.attacks import DICE, FromFile
        >>> DICE()(data, budget=25).save("flips.npz")
        >>> len(FromFile(path="flips.npz")(data, budget=25))
        25
    """

    cacheable: ClassVar[bool] = False
    joint: ClassVar[bool] = True
    kinds: ClassVar[tuple[str, ...]] = ("flips", "features", "injection")

    path: PathLike

    def complete(self, threat: Threat) -> Threat:
        if isinstance(threat.goal.targets, int | str):
            raise GraphwardError("attack.targets must list the nodes that the file attacks, as in [3,17].")
        return Attacker.complete(self, threat)

    def run(self, classifier: Classifier | None, data: Data, threat: Threat, cache: Cache = NO_CACHE) -> list[Trial]:
        listed = threat.goal.targets
        targets = None if isinstance(listed, int | str | None) else chosen_targets(listed, data, self.seed)
        if (saved := Perturbation.load(self.path, data)).changes is not None:
            return [Trial(saved, self.admit(data, threat), targets)]
        return [replace(trial, targets=targets) for trial in super().run(classifier, data, threat, cache)]

    def admit(self, data: Data, threat: Threat) -> int:
        saved = Perturbation.load(self.path, data)
        threat.constraint.validate(saved, len(saved), threat.constraint.node_limits(data))
        listed = threat.goal.targets
        NodeRules(data, threat).validate(saved, None if isinstance(listed, int | str | None) else list(listed))
        return super().admit(data, threat)

    def budget(self, data: Data, rate: float | None) -> int:
        return len(Perturbation.load(self.path, data)) if rate is None else super().budget(data, rate)

    def check(self, data: Data, budget: int) -> None:
        flips = len(Perturbation.load(self.path, data))
        if 0 < budget < flips:
            raise GraphwardError(f"{self.path} holds {flips:,} flips, over the budget of {budget:,}. Drop attack.rate.")

    def is_directed_on(self, data: Data) -> bool:
        return Perturbation.load(self.path, data).directed

    def search(self, data: Data, budget: int) -> Tensor:
        return Perturbation.load(self.path, data).flips

    def solve(self, problem: Problem, budget: int, stored: Tensor | None, store: Entry) -> Tensor:
        return self.search(problem.graph, budget)


def require_prognn_split(data: Data, attack: str, root: PathLike | None) -> None:
    if data.get("name") not in PROGNN_NODES:
        raise GraphwardError(f"{attack} exists for dataset={', '.join(PROGNN_NODES)}, not for {data.get('name')}.")
    published = prognn_split(data, root)
    if not all(mask in data and torch.equal(data[mask], published[mask]) for mask in MASKS):
        raise GraphwardError(f"{attack} was made for Pro-GNN's split and means nothing on another. Set split=prognn.")
