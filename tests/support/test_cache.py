import importlib

import numpy as np
import torch

from graphward.attacks import Random
from graphward.support import fingerprint
from graphward.support.cache import Cache
from graphward.support.fingerprint import code_digest, digest, identity


def test_a_digest_follows_content():
    assert digest(torch.arange(3), {"a": 1}) == digest(np.arange(3), {"a": 1})
    assert len({digest(value) for value in (torch.zeros(2, 3), torch.zeros(3, 2), torch.ones(2, 3), 1, 1.0, "1")}) == 6


def test_a_damaged_entry_is_computed_again(tmp_path):
    cache, calls = Cache(tmp_path), []

    def compute():
        calls.append(1)
        return {"values": np.arange(3)}

    for _ in range(2):
        cache.fetch("kind", "key", compute)
    next(tmp_path.rglob("*.npz")).write_bytes(b"PK\x03\x04")
    assert cache.fetch("kind", "key", compute)["values"].tolist() == [0, 1, 2]
    assert len(calls) == 2


def test_the_code_digest_follows_what_a_method_imports_and_nothing_else(tmp_path, monkeypatch):
    package = tmp_path / "digested"
    package.mkdir()
    sources = {"__init__": "", "used": "STEP = 1", "unused": "", "method": "from .used import STEP\ndef method(): ..."}
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    method, digests = importlib.import_module("digested.method").method, []
    for edited in ("unused", "unused", "used"):
        (package / f"{edited}.py").write_text(f"STEP = {len(digests) + 2}")
        fingerprint._module_digest.cache_clear()
        fingerprint._read_module.cache_clear()
        digests.append(code_digest(method))
    assert digests[0] == digests[1] != digests[2]


def test_settings_tell_apart_attacks_that_are_not_dataclasses():
    class Plain(Random):
        def __init__(self, power):
            self.power = power

    assert identity(Plain(1)) == identity(Plain(1)) != identity(Plain(2))


def test_a_models_identity_covers_its_functions_and_lists():
    models = [torch.nn.Identity() for _ in range(3)]
    models[0].act, models[1].act, models[2].act = torch.nn.functional.relu, torch.tanh, [1.0]
    assert len({digest(identity(model)) for model in models}) == 3
