"""Every benchmark, one after another: `python scripts/bench.py [SUITE ...]`. Run it on an otherwise idle machine."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from measure import run_cases

FAILED: list[str] = []  # the other suites go on


def suite(script: Path) -> Callable[[], None]:
    def run() -> None:
        print(f"\n# {script.name}", flush=True)
        if subprocess.run([sys.executable, script]).returncode:
            FAILED.append(script.name)

    run.__name__ = script.stem.removeprefix("bench_")
    return run


if __name__ == "__main__":
    run_cases(*map(suite, sorted(Path(__file__).parent.glob("bench_*.py"))))
    sys.exit(f"Failed: {', '.join(FAILED)}" if FAILED else 0)
