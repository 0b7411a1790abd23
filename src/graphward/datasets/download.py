"""Files of the data folder: used in place when they are there, else downloaded once."""

import glob
import logging
from pathlib import Path

from filelock import FileLock

from graphward.datasets.sources import Source, sources
from graphward.support.errors import GraphwardError, suggestion
from graphward.support.files import atomic_write, reading
from graphward.support.folders import PathLike, data_folder
from graphward.support.progress import progress

log = logging.getLogger("graphward")

# How long a server may stay silent; a slow download that keeps moving is never cut off.
TIMEOUT_SECONDS = 30.0


def known_files() -> list[str]:
    """The paths, relative to the data folder, that `fetch` accepts."""
    return sorted(sources())


def fetch(relative_path: str, root: PathLike | None = None) -> Path:
    """The verified file at `relative_path` in the data folder. One that is there needs no network and no writing."""
    source = sources().get(relative_path)
    if source is None:
        raise GraphwardError(f"{relative_path} is not a known data file.{suggestion(relative_path, sources())}")
    path = data_folder(root) / relative_path
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(f".{path.name}.lock")):
                if not path.exists():  # another job may have held the lock
                    _download(source, path)
                    return path
    except OSError as error:
        raise GraphwardError(
            f"Cannot write to {path.parent} ({error.strerror}). Set paths.data or GRAPHWARD_DATA to a writable "
            f"folder, or download {source.url} and save it as {path}."
        ) from error
    way_out = f"Delete it to download it again, or replace it with {source.url}."
    with reading(path, "readable", way_out):
        if not source.matches(path):
            raise GraphwardError(f"{path} is truncated, damaged or not the expected file. {way_out}")
    return path


def _download(source: Source, path: Path) -> None:
    import pooch
    import requests

    def failure(cause: str) -> GraphwardError:
        return GraphwardError(f"Could not download {source.url} ({cause}). Get it by hand and save it as {path}.")

    # Whoever holds the lock is the only writer, so any partial file was left by a job that was killed.
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        leftover.unlink()
    log.info("Downloading %s", source.url)
    with atomic_write(path) as file, progress(None, path.name, total=1, unit="B", unit_scale=True) as bar:
        try:
            pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)(source.url, file, None)
        except requests.HTTPError as error:
            raise failure(f"HTTP {getattr(error.response, 'status_code', 'error')}") from error
        except requests.RequestException as error:
            raise failure("the connection failed, timed out or broke off") from error
        file.flush()
        if not source.matches(Path(file.name)):
            raise failure("the server sent something else, or only a part of it")
