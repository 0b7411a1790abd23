"""What the benchmarks share. Run one on an otherwise idle machine: `python scripts/bench_NAME.py [CASE ...]`."""

import argparse
import multiprocessing
import os
import platform
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any


def seconds(work: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> float:
    """The median wall time of `work`."""
    if warm_up:
        work()
    return median(timed(work)[0] for _ in range(repeats))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def peak_gigabytes() -> float:
    """The most memory that this process has held so far, imports included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_fresh_process(function: Callable[..., Any], *args: Any) -> Any:
    """Call a module-level function where `peak_gigabytes` counts its work alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *args).result()


def compare(work: str, ours: float, peer: str, theirs: float, note: str = "") -> None:
    print(f"{work}: {ours:.3g} s; {peer} {theirs:.3g} s; {theirs / ours:.1f}x{'; ' if note else ''}{note}", flush=True)


def run_cases(*cases: Callable[[], None]) -> None:
    """Run the cases named on the command line, or all of them."""
    by_name = {case.__name__: case for case in cases}
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(by_name)}")
    names = parser.parse_args().cases or list(by_name)
    if unknown := set(names) - set(by_name):
        parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(by_name)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.2f}", flush=True)
    for name in names:
        by_name[name]()
