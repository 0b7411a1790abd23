"""Files of the data folder: used in place when they are there, else downloaded once."""

import glob
import logging
import time
from pathlib import Path

from graphward.datasets.sources import Source, sources
from graphward.support.errors import GraphwardError, suggestion
from graphward.support.files import atomic_write, disk_full, reading
from graphward.support.folders import PathLike, data_folder
from graphward.support.locks import locked
from graphward.support.progress import progress

log = logging.getLogger("graphward")

# How long a server may stay silent; a slow download that keeps moving is never cut off.
TIMEOUT_SECONDS = 30.0
RETRY_AFTER_SECONDS = (1.0, 4.0)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def known_files() -> list[str]:
    """List the paths that `fetch` accepts.

    Example:
        >>> from graphward.datasets.download import known_files
        >>> "graphs/cora.npz" in known_files()
        True
    """
    return sorted(sources())


def fetch(relative_path: str, root: PathLike | None = None) -> Path:
    """Return the path of a verified data file. It is downloaded only if it is not there yet.

    Args:
        relative_path: One of `known_files()`.
        root: The data folder. None means the usual one; see `load`.

    Example:
        >>> from graphward.datasets.download import fetch
        >>> fetch("graphs/cora.npz").name
        'cora.npz'
    """
    source = sources().get(relative_path)
    if source is None:
        raise GraphwardError(f"{relative_path} is not a known data file.{suggestion(relative_path, sources())}")
    path = data_folder(root) / relative_path
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with locked(path.with_name(f".{path.name}.lock")):
                if not path.exists():  # another job may have held the lock
                    _download(source, path)
                    return path
    except OSError as error:
        cause = "the disk is full" if disk_full(error) else error.strerror
        raise GraphwardError(
            f"Cannot write to {path.parent} ({cause}). Set paths.data or GRAPHWARD_DATA to a writable "
            f"folder, or download {source.url} and save it as {path}."
        ) from error
    way_out = f"Delete it to download it again, or replace it with {source.url}."
    with reading(path, "readable", way_out):
        if not source.matches(path):
            raise GraphwardError(f"{path} is truncated, damaged or not the expected file. {way_out}")
    return path


def _download(source: Source, path: Path) -> None:
    import pooch

    def failure(cause: str) -> GraphwardError:
        return GraphwardError(f"Could not download {source.url} ({cause}). Get it by hand and save it as {path}.")

    # Whoever holds the lock is the only writer, so any partial file was left by a job that was killed.
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        leftover.unlink()
    log.info("Downloading %s", source.url)
    for pause in (*RETRY_AFTER_SECONDS, None):
        try:
            with atomic_write(path) as file, progress(None, path.name, total=1, unit="B", unit_scale=True) as bar:
                downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)
                downloader(source.url, file, None)
                file.flush()
                if not source.matches(Path(file.name)):
                    raise failure("the server sent something else, or only a part of it")
            return
        except OSError as error:
            cause, may_pass = _diagnose(error)
            if pause is None or not may_pass:
                raise failure(cause) from error
            log.info("The download failed (%s). Trying again in %g s.", cause, pause)
            time.sleep(pause)


def _diagnose(error: OSError) -> tuple[str, bool]:
    """The cause, and whether another try may help. The error's own text may hold a proxy's password."""
    from requests import exceptions

    status = getattr(getattr(error, "response", None), "status_code", None)
    if "certificate" in str(error).lower() and (isinstance(error, exceptions.SSLError) or error.errno is None):
        return "its certificate could not be verified; set REQUESTS_CA_BUNDLE to your network's certificates", False
    if isinstance(error, exceptions.ProxyError | exceptions.InvalidProxyURL) or status == 407:
        return "the proxy refused or did not answer; check HTTPS_PROXY and NO_PROXY", status is None
    if status is not None:
        return f"HTTP {status}", status in _PASSING_STATUSES
    if isinstance(error, exceptions.RequestException):
        return "the connection failed, timed out or broke off", True
    raise error  # of the disk, and not the network
