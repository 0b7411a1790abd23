"""Locks between jobs that share a folder. None is waited on for longer than its holder shows signs of life."""

import errno
import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

log = logging.getLogger("graphward")

# A holder that is silent for this long is taken for dead. If it is not, some work is done twice, and nothing is lost.
SILENCE_SECONDS = 60.0
_PULSES = 12  # in that time
_WITHOUT_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock at `path`. Where the file system has `flock`, a killed job's lock is free at once."""
    pulse = path.with_suffix(".pulse.lock")
    try:
        lock = _acquired(FileLock(path), pulse)
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _WITHOUT_FLOCK:
            raise
        lock = _acquired(SoftFileLock(path.with_suffix(".soft.lock")), pulse)
    done = threading.Event()
    heart = threading.Thread(target=_beat, args=(pulse, done), daemon=True)
    try:
        heart.start()
        yield
    finally:
        done.set()
        heart.join()
        pulse.unlink(missing_ok=True)
        lock.release()


def _acquired(lock: BaseFileLock, pulse: Path) -> BaseFileLock:
    last, since, told = None, time.monotonic(), False
    while True:
        with suppress(Timeout):
            lock.acquire(timeout=SILENCE_SECONDS / _PULSES)
            return lock
        if not told:
            told = True
            log.info("Waiting for the job that holds %s.", lock.lock_file)
        # Its content is compared, since the nodes' clocks may differ and NFS caches a file's times.
        if (current := _read(pulse)) != last:
            last, since = current, time.monotonic()
        elif time.monotonic() - since > SILENCE_SECONDS:
            log.warning(
                "The job that holds %s has been silent for %g seconds, so this one takes over.",
                lock.lock_file,
                SILENCE_SECONDS,
            )
            _write(pulse)  # the other waiting jobs then start to count anew
            Path(lock.lock_file).unlink(missing_ok=True)


def _beat(pulse: Path, done: threading.Event) -> None:
    while not done.wait(SILENCE_SECONDS / _PULSES):
        _write(pulse)


def _write(pulse: Path) -> None:
    with suppress(OSError):
        pulse.write_bytes(uuid.uuid4().bytes)


def _read(pulse: Path) -> bytes | None:
    try:
        return pulse.read_bytes()
    except OSError:
        return None
