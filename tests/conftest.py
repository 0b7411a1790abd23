import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test workers and the commands they start share the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

REAL_DATA = os.environ.get("GRAPHWARD_DATA")


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """No test touches the user's cache or reaches W&B."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("GRAPHWARD_CACHE", str(home / "cache"))
    monkeypatch.setenv("GRAPHWARD_DATA", str(Path(REAL_DATA).resolve()) if REAL_DATA else str(home / "data"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(name, str(home / "wandb"))


@pytest.fixture(scope="session")
def real_data():
    """`real_data("graphs/cora.npz", ...)` gives the data folder, or skips the test and names the missing file."""

    def require(*names):
        for name in names:
            if not (REAL_DATA and (Path(REAL_DATA) / name).exists()):
                pytest.skip(f"needs {name} in GRAPHWARD_DATA")
        return Path(REAL_DATA).resolve()

    return require


@pytest.fixture(scope="session")
def deeprobust():
    """`deeprobust.graph`, the peer that several methods are checked against."""
    if find_spec("deeprobust") is None:
        pytest.skip("needs the deeprobust extra")
    from graphward.graph.deeprobust import import_deeprobust

    return import_deeprobust()
