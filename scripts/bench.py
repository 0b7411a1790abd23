"""Every benchmark, one after another: `python scripts/bench.py [SUITE ...]`. Run it on an otherwise idle machine."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from measure import run_cases


def suite(script: Path) -> Callable[[], None]:
    def run() -> None:
        print(f"\n# {script.name}", flush=True)
        subprocess.run([sys.executable, script], check=True)

    run.__name__ = script.stem.removeprefix("bench_")
    return run


if __name__ == "__main__":
    run_cases(*map(suite, sorted(Path(__file__).parent.glob("bench_*.py"))))
