"""One job: a resolved config, and what Hydra knows about it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    methods: dict[str, str]  # the option chosen in each config group
    folder: Path
    script_folders: tuple[str, ...] = ()  # where a `_target_` may name a lone script
