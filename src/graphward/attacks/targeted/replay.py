"""Targeted attacks that were published as data."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch_geometric.data import Data

from graphward.attacks.base import Problem
from graphward.attacks.replay import require_prognn_split
from graphward.attacks.targeted.base import TargetedAttack
from graphward.datasets.download import fetch
from graphward.support.errors import GraphwardError, check_choice, check_count
from graphward.support.folders import PathLike
from graphward.threats.goal import checked_targets
from graphward.threats.perturbation import Perturbation

_GUARD_FILES = {"sga": "SGAttack", "fga": "FGAttack", "ig": "IGAttack", "nettack": "Nettack"}


@dataclass(kw_only=True)
class PublishedTargeted(TargetedAttack):
    """The base of the targeted attacks that were published as files.

    Args:
        targets: None takes all published targets, a count the first so many, and a list those listed.
        root: The data folder, to which the files are downloaded. None means the usual one; see `graphward.load`.
    """

    cacheable: ClassVar[bool] = False
    option: ClassVar[str]

    targets: int | Sequence[int] | None = None
    root: PathLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.targets = None if self.targets is None else checked_targets(self.targets)

    @property
    def reads_test_labels(self) -> bool:
        return True  # their authors attacked with the targets' true labels

    @abstractmethod
    def published(self, data: Data) -> dict[int, Perturbation]: ...

    def check(self, data: Data) -> None:
        require_prognn_split(data, f"attack={self.option}", self.root)

    def perturb(self, problem: Problem) -> dict[int, Perturbation]:
        published = self.published(problem.graph)
        if isinstance(self.targets, int) and self.targets > len(published):
            raise GraphwardError(f"attack.targets={self.targets} is more than the {len(published):,} published.")
        wanted = list(published)[: self.targets] if isinstance(self.targets, int | None) else self.targets
        for node in set(wanted) - set(published):
            raise GraphwardError(f"attack.targets names node {node}, which attack={self.option} did not attack.")
        return {node: published[node] for node in wanted}


@dataclass(kw_only=True)
class PublishedGuard(PublishedTargeted):
    """Replays the attacks that were published with GUARD, on 1,000 targets each of Cora and Pubmed.

    Each target was attacked alone, with as many flips as its degree. It also takes the arguments of
    `PublishedTargeted`. Paper: Li et al., CIKM 2023.

    Args:
        method: The attack that made the flips: `sga`, `fga`, `ig` or `nettack`.

    Example:
        >>> from graphward.attacks import PublishedGuard
        >>> len(PublishedGuard(method="sga", targets=5)(graphward.load("cora")))
        5
    """

    option: ClassVar[str] = "published_guard"

    method: str = "sga"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("attack.method", self.method, _GUARD_FILES)

    def check(self, data: Data) -> None:
        if data.get("name") not in ("cora", "pubmed"):
            raise GraphwardError(f"attack=published_guard exists for dataset=cora, pubmed, not for {data.get('name')}.")
        super().check(data)

    def published(self, data: Data) -> dict[int, Perturbation]:
        path = fetch(f"guard/{data.name}/{_GUARD_FILES[self.method]}.pkl", self.root)
        nothing = Perturbation.of(data, torch.empty(2, 0))
        flips = torch.load(path, weights_only=True, map_location="cpu")
        return {node: nothing.with_flips(pairs) for node, pairs in flips.items()}


@dataclass(kw_only=True)
class PublishedNettack(PublishedTargeted):
    """Replays the Nettack graphs that were published with Pro-GNN, in which all targets are attacked in one graph.

    It also takes the arguments of `PublishedTargeted`. Paper: Jin et al., KDD 2020.

    Args:
        flips_per_target: Which of the published graphs to use, from 0 to 5.

    Example:
        >>> from graphward.attacks import PublishedNettack
        >>> len(PublishedNettack(flips_per_target=5)(graphward.load("cora")))  # the number of targets
        83
    """

    option: ClassVar[str] = "published_nettack"
    threat: ClassVar[str] = "poisoning"
    joint: ClassVar[bool] = True

    flips_per_target: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if check_count("attack.flips_per_target", self.flips_per_target) > 5:
            raise GraphwardError("attack=published_nettack has attack.flips_per_target=0, 1, 2, 3, 4 and 5.")

    def published(self, data: Data) -> dict[int, Perturbation]:
        stem = f"prognn/nettack/{data.name}_nettack"
        nodes = json.loads(fetch(f"{stem}ed_nodes.json", self.root).read_bytes())["attacked_test_nodes"]
        if self.flips_per_target == 0:
            return dict.fromkeys(nodes, Perturbation.of(data, torch.empty(2, 0)))
        return dict.fromkeys(
            nodes, Perturbation.load(fetch(f"{stem}_adj_{self.flips_per_target}.0.npz", self.root), data)
        )
