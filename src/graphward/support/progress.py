"""Progress bars that appear only when work turns out to be long."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """Wrap an iterable, or pass None and `total=` and call `update`. A log file gets a line a minute at most."""
    live = sys.stderr.isatty()
    return tqdm(
        items, desc=description, leave=False, delay=1 if live else 15, mininterval=0.2 if live else 60, **options
    )
