"""What the benchmarks share. Run one on an otherwise idle machine: `python scripts/bench_NAME.py [CASE ...]`.

With `BENCH_DEVICE=cuda`, the cases that bench_gpu.py lists run both our code and the peer's on the GPU.
"""

import argparse
import multiprocessing
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch

import graphward

DEVICE = os.environ.get("BENCH_DEVICE", "cpu")
_PEAK_OF_CHILD = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def seconds(work: Callable[[], Any], repeats: int = 3, warm_up: bool = True) -> float:
    """The median wall time of `work`."""
    if warm_up:
        work()
    return median(timed(work)[0] for _ in range(repeats))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = _clock()
    result = work()
    return _clock() - start, result


def timed_warm(work: Callable[[], Any]) -> tuple[float, Any]:
    """A GPU loads each kernel at its first use, so there the second run counts."""
    if DEVICE != "cpu":
        work()
    return timed(work)


def _clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def on_device(name: str) -> Any:
    return graphward.load(name).to(DEVICE)


def peak_gigabytes() -> float:
    """The most memory that this process has held so far, imports included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_fresh_process(function: Callable[..., Any], *args: Any) -> Any:
    """Call a module-level function where `peak_gigabytes` counts its work alone."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["graphward.training.fitting"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *args).result()


def command(folder: Path, program: str, *arguments: str) -> tuple[float, float]:
    """The seconds and peak gigabytes of one of Graphward's commands, run in `folder` with a cache of its own."""
    line, environment = [Path(sys.executable).with_name(program), *arguments], {"GRAPHWARD_CACHE": f"{folder}/cache"}
    with (folder / "log").open("w+") as log:
        # A child's peak starts from its parent's, so a lean process stands in between.
        took, peak = timed(
            lambda: subprocess.run(
                [sys.executable, "-c", _PEAK_OF_CHILD, *line],
                cwd=folder,
                env=os.environ | environment,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        )
        if peak.returncode:
            raise SystemExit((folder / "log").read_text())
    return took, int(peak.stdout) / 1e6


def write_csv(folder: Path, data: Any) -> None:
    ids = pa.array(np.char.add("node", np.arange(data.num_nodes).astype(str)))
    source, target = data.edge_index[:, data.edge_index[0] < data.edge_index[1]].numpy()
    features = {f"word{index}": column for index, column in enumerate(data.x.T.contiguous().numpy())}
    folder.mkdir(exist_ok=True)
    pyarrow.csv.write_csv(pa.table({"source": ids.take(source), "target": ids.take(target)}), folder / "edges.csv")
    pyarrow.csv.write_csv(pa.table({"id": ids, "label": data.y.numpy(), **features}), folder / "nodes.csv")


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
