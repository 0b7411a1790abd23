import errno
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from graphward.support import locks
from graphward.support.locks import locked


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(locks, "SILENCE_SECONDS", 0.6)


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def without_flock(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, "no flock here")

    monkeypatch.setattr("fcntl.flock", refuse)


@pytest.mark.filterwarnings("ignore:flock")
def test_a_dead_jobs_lock_is_taken_over_with_a_message(tmp_path, without_flock, caplog):
    for name in ("cell.lock", "cell.soft.lock"):
        (tmp_path / name).write_text("4242\nanother-node\n")
    with locked(tmp_path / "cell.lock"):
        assert "so this one takes over" in caplog.text


def test_a_stopped_jobs_flock_is_taken_over_too(tmp_path, caplog):
    with FileLock(tmp_path / "cell.lock"), ThreadPoolExecutor(1) as other_job:
        other_job.submit(locked(tmp_path / "cell.lock")(lambda: None)).result(60)
    assert "so this one takes over" in caplog.text


def test_a_living_holder_is_waited_for_however_long_it_works(tmp_path, caplog):
    events, held = [], threading.Event()

    def work():
        with locked(tmp_path / "cell.lock"):
            held.set()
            time.sleep(2.5 * locks.SILENCE_SECONDS)
            events.append("first")

    with ThreadPoolExecutor(1) as other_job:
        other_job.submit(work)
        assert held.wait(60)
        with locked(tmp_path / "cell.lock"):
            events.append("second")
    assert events == ["first", "second"] and "takes over" not in caplog.text
