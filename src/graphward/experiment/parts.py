"""The graph and the defenses that a config names. Both commands need them; only one needs a model."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from torch_geometric.data import Data

from graphward.defenses.base import Chain, NoDefense, Purifier, TransformDefense
from graphward.defenses.patch import PatchDefense
from graphward.experiment.job import Job
from graphward.experiment.registry import configured
from graphward.support.errors import GraphwardError


class Loader:
    """Calling it gives the split graph. A dataset returns a `Data`, or a `SourceGraph` that also has ids."""

    def __init__(self, job: Job) -> None:
        self._dataset = configured("dataset", job.config["dataset"], job.script_folders)
        self._split = configured("split", job.config["split"], job.script_folders)
        self._has_ids = job.methods["dataset"] == "file"
        self.source: Any = None

    def __call__(self) -> Data:
        loaded = self._dataset()
        self.source = None if isinstance(loaded, Data) else loaded
        return self._split(loaded if self.source is None else loaded.data)

    def positions(self, names: Sequence[Any], key: str) -> list[Any]:
        """The nodes that a user names: by id in their own graph, and by number in the others."""
        if not self._has_ids:
            return list(names)
        positions = self._dataset().ids.get_indexer([str(name) for name in names]).tolist()
        if -1 in positions:
            unknown = names[positions.index(-1)]
            raise GraphwardError(f"{key} names {unknown!r}, which is no node's id. Quote ids such as '007'.")
        return positions

    def name_of(self, node: int) -> str:
        return str(node if self.source is None else self.source.ids[node])


def defenses(job: Job) -> tuple[Purifier, PatchDefense | None]:
    """The purifiers under `defense` and its nested `then` keys as one chain, and the patch among them, if any."""
    purifiers: list[Purifier] = []
    patches: list[PatchDefense] = []
    key, node = "defense", job.config["defense"]
    while node is not None:
        settings = dict(node)
        node = settings.pop("then", None)
        target = configured(key, settings, job.script_folders)
        made = target() if isinstance(target.func, type) else target
        if isinstance(made, PatchDefense):
            patches.append(made)
        else:
            purifiers.append(made if isinstance(made, Purifier) else TransformDefense(made))
        key += ".then"
    if len(patches) > 1:
        raise GraphwardError("A chain of defenses takes one patch at most.")
    chain = reduce(lambda rest, first: Chain(first, rest), reversed(purifiers)) if purifiers else NoDefense()
    return chain, next(iter(patches), None)
