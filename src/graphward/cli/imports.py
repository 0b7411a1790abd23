"""Importing PyTorch and its kin in half the time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def fast_imports() -> Iterator[None]:
    """They make millions of lasting objects, which the garbage collector would walk again and again."""
    if "torch" in sys.modules:  # freezing now would keep an earlier cell's garbage for good
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
