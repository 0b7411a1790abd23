import errno
import hashlib
import io
import multiprocessing
import re
import shutil
import ssl
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import scipy.sparse as sp

from graphward import GraphwardError
from graphward.datasets import download, large
from graphward.datasets.download import fetch, known_files
from graphward.datasets.sources import Source, has_checksum, has_counts, sources

NAME = "graphs/example.npz"
CONTENT = bytes(range(256)) * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.server.stalls:
            self.server.stalled.set()
            self.server.finished.wait()
            return
        self.send_response(self.server.at_first.pop() if self.server.at_first else self.server.status)
        self.send_header("Content-Length", str(self.server.length or len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body)

    do_CONNECT = do_GET  # as a proxy

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A loopback server that is the only known source."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(status=200, body=CONTENT, length=None, stalls=False, requests=0, at_first=[])
        server.stalled, server.finished = threading.Event(), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/example.npz"
        source = Source(server.url, partial(has_checksum, hashlib.sha256(CONTENT).hexdigest()))
        monkeypatch.setattr(download, "sources", lambda: {NAME: source})
        monkeypatch.setattr(download, "RETRY_AFTER_SECONDS", (0, 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


def files_in(root):
    return [path.name for path in root.rglob("*") if path.is_file() and path.suffix != ".lock"]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        ({"status": 404}, "HTTP 404"),
        ({"body": b"<html>Sign in</html>"}, "something else"),
        ({"body": CONTENT[:1000]}, "only a part"),
        ({"body": CONTENT[:1000], "length": len(CONTENT)}, "broke off"),
        ({"stalls": True}, "timed out"),
    ],
)
def test_a_failed_download_names_the_url_and_the_place_and_keeps_nothing(
    server, tmp_path, monkeypatch, behaviour, cause
):
    vars(server).update(behaviour)
    if server.stalls:
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(GraphwardError, match=cause) as failure:
        fetch(NAME, tmp_path)
    assert server.url in str(failure.value) and str(tmp_path / NAME) in str(failure.value)
    assert files_in(tmp_path) == []


def test_a_busy_server_is_asked_again_and_a_missing_file_is_not(server, tmp_path):
    server.at_first = [503, 429]
    assert fetch(NAME, tmp_path / "busy").read_bytes() == CONTENT and server.requests == 3
    server.status = 404
    with pytest.raises(GraphwardError, match="HTTP 404"):
        fetch(NAME, tmp_path / "missing")
    assert server.requests == 4


def over_https(server, monkeypatch):
    source = Source(server.url.replace("http:", "https:"), download.sources()[NAME].matches)
    monkeypatch.setattr(download, "sources", lambda: {NAME: source})


def test_a_refusing_proxy_is_named_without_its_password(server, tmp_path, monkeypatch):
    over_https(server, monkeypatch)
    server.status = 407
    monkeypatch.setenv("no_proxy", "none.invalid")
    monkeypatch.setenv("https_proxy", f"http://me:secret@127.0.0.1:{server.server_port}")
    with pytest.raises(GraphwardError, match="check HTTPS_PROXY") as failure:
        fetch(NAME, tmp_path)
    assert "secret" not in str(failure.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_unknown_certificate_is_named_with_a_way_out_that_works(server, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    over_https(server, monkeypatch)
    for bundle in ("", tmp_path / "absent"):
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
        with pytest.raises(GraphwardError, match=r"certificate.*REQUESTS_CA_BUNDLE"):
            fetch(NAME, tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert"))
    assert fetch(NAME, tmp_path).read_bytes() == CONTENT


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_is_no_fault_of_the_network(server, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(GraphwardError, match="the disk is full"):
        fetch(NAME, tmp_path)
    assert server.requests == 1


def test_reddit_is_unpacked_once_and_a_full_disk_does_not_make_it_damaged(tmp_path, monkeypatch):
    nodes, edges = io.BytesIO(), io.BytesIO()
    np.savez(nodes, feature=[[1.0], [3.0]], label=[0, 1], node_types=[1, 2])
    sp.save_npz(edges, sp.coo_matrix(1 - np.eye(2)))
    (tmp_path / "reddit").mkdir()
    with zipfile.ZipFile(tmp_path / "reddit/reddit.zip", "w") as archive:
        archive.writestr("reddit_data.npz", nodes.getvalue())
        archive.writestr("reddit_graph.npz", edges.getvalue())
    monkeypatch.setitem(large.COUNTS, "reddit", (2, 2, 1))
    for step in ("os.fsync", "zipfile.ZipFile.read"):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
            patch.setattr(step, full_disk)
            large.read_reddit(tmp_path)
    large.read_reddit(tmp_path)
    monkeypatch.setattr(large, "_unpack_reddit", None)
    assert large.read_reddit(tmp_path).features.tolist() == [[-1], [1]]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_waiting_jobs_take_over_from_a_killed_one_and_download_once(server, tmp_path):
    server.stalls = True
    doomed = multiprocessing.get_context("fork").Process(target=fetch, args=(NAME, tmp_path), daemon=True)
    doomed.start()
    assert server.stalled.wait(60)
    server.stalls = False
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(fetch, NAME, tmp_path) for _ in range(3)]
        unfinished = files_in(tmp_path)
        doomed.kill()
        doomed.join()
        assert [job.result().read_bytes() for job in jobs] == [CONTENT] * 3
    assert [name.rpartition(".")[2] for name in unfinished] == ["partial"]
    assert files_in(tmp_path) == ["example.npz"] and server.requests == 2


def test_a_file_in_a_read_only_folder_needs_no_network_and_no_writing(server, tmp_path):
    path = tmp_path / NAME
    path.parent.mkdir()
    path.write_bytes(CONTENT)
    path.parent.chmod(0o555)
    try:
        assert fetch(NAME, tmp_path) == path
        assert server.requests == 0 and list(path.parent.iterdir()) == [path]
    finally:
        path.parent.chmod(0o755)


def test_a_missing_file_in_a_read_only_folder_names_the_ways_out(server, tmp_path, monkeypatch):
    def refuse(*_, **__):  # permissions would not stop a test that runs as root
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(download.Path, "mkdir", refuse)
    with pytest.raises(GraphwardError, match=f"Read-only.*paths.data.*{server.url}"):
        fetch(NAME, tmp_path)


def test_a_truncated_local_file_is_named_and_left_alone(server, tmp_path):
    fetch(NAME, tmp_path).write_bytes(CONTENT[:1000])
    with pytest.raises(GraphwardError, match=r"example\.npz is truncated"):
        fetch(NAME, tmp_path)
    assert server.requests == 1


def test_only_known_files_are_fetched(server, tmp_path):
    with pytest.raises(GraphwardError, match=f"Did you mean {NAME}"):
        fetch("graphs/exampel.npz", tmp_path)


def test_github_sources_are_pinned_to_a_commit_and_end_in_the_files_name():
    for name, source in sources().items():
        assert source.url.startswith("https://") and source.url.endswith(name.partition("/")[2])
        assert "github.com" not in source.url or re.search("/[0-9a-f]{40}/", source.url)


@pytest.mark.parametrize("prefix", ["prognn/meta", "prognn/nettack", "prognn/splits", "guard"])
def test_the_published_files_match_their_checksums(real_data, prefix):
    names = [name for name in known_files() if name.startswith(prefix)]
    root = real_data(*names)
    assert names and [fetch(name, root) for name in names] == [root / name for name in names]


def test_counts_tell_another_graph_and_a_web_page_from_the_right_file(real_data, tmp_path):
    root = real_data("graphs/cora.npz", "graphs/citeseer.npz")
    (tmp_path / "page.npz").write_text("<html></html>")
    paths = [root / "graphs/cora.npz", root / "graphs/citeseer.npz", tmp_path / "page.npz"]
    assert [has_counts((2708, 5278, 1433), path) for path in paths] == [True, False, False]
