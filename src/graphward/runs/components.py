"""The graph and the defenses that a config names. Neither needs Lightning, which is slow to import."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch_geometric.data import Data

from graphward.runs.job import Job
from graphward.runs.registry import configured
from graphward.support.errors import GraphwardError


class Loader:
    """Calling it gives the split graph. A dataset returns a `Data`, or a `SourceGraph` that also has ids."""

    def __init__(self, job: Job) -> None:
        self._dataset = configured("dataset", job.config["dataset"], job.script_folders)
        self._split = configured("split", job.config["split"], job.script_folders)
        self._has_ids = job.methods["dataset"] == "file"
        self._scale = job.config["dataset"].get("scale")
        self.source: Any = None

    def __call__(self) -> Data:
        loaded = self._dataset()
        self.source = None if isinstance(loaded, Data) else loaded
        return self._split(loaded if self.source is None else loaded.data)

    def require_known_scale(self, data: Data) -> None:
        """Weights from elsewhere fit a table of plain numbers with or without our rescaling, and mean only one."""
        encoders = data.get("schema", {}).get("encoders", {}).values()
        if self._scale is None and encoders and all(each["kind"] == "number" and not each["gaps"] for each in encoders):
            raise GraphwardError(
                "Some columns would be rescaled. Set dataset.scale=false if the checkpoint was trained on the numbers "
                "as they are, or true if on the features from graphward.load."
            )

    def positions(self, names: Sequence[Any], key: str) -> list[Any]:
        """The nodes that a user names: by id in their own graph, and by number in the others."""
        if not self._has_ids:
            return list(names)
        positions = self._dataset().ids.get_indexer([str(name) for name in names]).tolist()
        if -1 in positions:
            unknown = names[positions.index(-1)]
            raise GraphwardError(f"{key} names {unknown!r}, which is no node's id. Quote ids such as '007'.")
        return positions

    def ids(self, num_nodes: int) -> Any:
        """Each node's id as text, by its number."""
        return np.arange(num_nodes).astype(str) if self.source is None else self.source.ids


def defenses(job: Job) -> list[Any]:
    """Those under `defense` and its nested `then` keys, in their order."""
    steps = []
    key, node = "defense", job.config["defense"]
    while node is not None:
        settings = dict(node)
        node = settings.pop("then", None)
        target = configured(key, settings, job.script_folders)
        steps.append(target() if isinstance(target.func, type) else target)
        key += ".then"
    return steps
