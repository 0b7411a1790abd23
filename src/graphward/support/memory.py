"""Refuse work that cannot fit, before it allocates anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from graphward.support.errors import GraphwardError

Limit = tuple[float, str]  # bytes, and the words that lead up to them in a message

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_assumed: ContextVar[Limit | None] = ContextVar("assumed", default=None)


def require_memory(size: float, what: str, instead: str) -> None:
    """Raise if `size` bytes exceed what this job may use. `instead` names a method that would fit."""
    limit, whose = _limit()
    if size > limit:
        raise GraphwardError(f"{what} needs about {size / 1e9:,.1f} GB and {whose} {limit / 1e9:.1f}. {instead}")


def memory_limit() -> float:
    """The bytes that this job may use."""
    return _limit()[0]


@contextmanager
def assuming(limit: Limit | None) -> Iterator[None]:
    """Check against the limit of a job that will run elsewhere."""
    token = _assumed.set(limit)
    try:
        yield
    finally:
        _assumed.reset(token)


def _limit() -> Limit:
    return _assumed.get() or min(_limits())


def _limits() -> Iterator[Limit]:
    yield psutil.virtual_memory().total, "this machine has"
    yield from ((limit, "this job's cgroup allows") for limit in _cgroup_limits(_MEMBERSHIP, _CGROUPS))
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    if mebibytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or per_cpu:  # 0 stands for the whole node
        yield mebibytes * 2**20, "Slurm gave this job"
    if psutil.LINUX:
        process = psutil.Process()
        for kind, used, flag in ((psutil.RLIMIT_AS, "vms", "-v"), (psutil.RLIMIT_DATA, "data", "-d")):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                # These count what PyTorch has mapped too, which is gigabytes.
                yield limit - getattr(process.memory_info(), used), f"ulimit {flag} leaves"


@cache
def _cgroup_limits(membership: Path, root: Path) -> list[int]:
    """Of this process's group and all above it, in both versions of cgroups. Slurm limits a group above the task's."""
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            own = PurePosixPath(group.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # absent, or "max"
                    limits.append(int((root / controllers / folder / name).read_text()))
    return limits
