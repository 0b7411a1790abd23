"""Where data, cached work and the built-in configs live."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PathLike = str | os.PathLike[str]

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"


def data_folder(given: PathLike | None = None) -> Path:
    return Path(given or os.environ.get("GRAPHWARD_DATA") or user_cache_path("graphward") / "data").expanduser()


def cache_folder(given: PathLike | None = None) -> Path:
    return Path(given or os.environ.get("GRAPHWARD_CACHE") or user_cache_path("graphward") / "cache").expanduser()
