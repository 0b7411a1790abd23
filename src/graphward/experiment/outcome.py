"""What a finished run hands to the record, the terminal and the logger."""

from dataclasses import dataclass
from typing import Any

from torch_geometric.data import Data

from graphward.attacks.perturbation import Perturbation
from graphward.defenses.base import Purified
from graphward.defenses.patch import Patch
from graphward.training.fitting import Fit


@dataclass(frozen=True)
class Outcome:
    sections: dict[str, Any]  # of the record
    clean: Data
    fits: list[Fit]
    # Set where a single attacked graph was purified; not for targets that are each attacked alone.
    perturbation: Perturbation | None = None
    attacked: Data | None = None
    purified: Purified | None = None
    patch: Patch | None = None
