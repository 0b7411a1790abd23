import numpy as np
import torch

from graphward.attacks import Random
from graphward.defenses import Talos
from graphward.support import fingerprint, outside
from graphward.support.cache import SWEEP_FOLDER, Cache
from graphward.support.fingerprint import code_digest, digest, identity
from graphward.support.folders import PACKAGE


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


def test_the_code_digest_follows_what_a_method_imports_and_nothing_else(monkeypatch):
    read, digests = fingerprint._read_module, []
    for edited in ("nothing", "report/table.py", "graph/global_homophily.py"):

        def as_edited(file, edited=edited):
            content, imported = read(file)
            return content + "!" * (file == PACKAGE / edited), imported

        monkeypatch.setattr(fingerprint, "_read_module", as_edited)
        digests.append(fingerprint._module_digest.__wrapped__(Talos.__module__))
    assert digests[0] == digests[1] == code_digest(Talos) != digests[2]


def test_work_with_the_users_code_in_its_key_is_not_kept(tmp_path):
    class Layer(torch.nn.Identity):
        pass

    for key in (identity(Layer), identity(lambda: 1), identity(torch.nn.Sequential(Layer())), identity(Random())):
        Cache(tmp_path).fetch("kind", [key], lambda: {"values": np.arange(3)})
    assert len(list(tmp_path.rglob("*.npz"))) == 1


def test_within_a_sweep_it_is_kept_while_the_users_files_stand(tmp_path, monkeypatch):
    (helper := tmp_path / "helper.py").write_text("1")
    monkeypatch.setenv(SWEEP_FOLDER, str(tmp_path / "shared"))
    monkeypatch.setattr(outside, "_seen", {str(helper): outside.content_of(helper)})
    with Cache(tmp_path / "cache").entry("kind", identity(lambda: 1)) as entry:
        entry.write({"values": np.arange(3)})
        outside._seen.clear()  # as in another job
        assert entry.read().keys() == {"values"} and str(helper) in outside._seen
        helper.write_text("22")
        assert entry.read() is None


def test_settings_tell_apart_attacks_that_are_not_dataclasses():
    class Plain(Random):
        def __init__(self, power):
            self.power = power

    assert identity(Plain(1)) == identity(Plain(1)) != identity(Plain(2))


def test_a_models_identity_covers_its_functions_and_lists():
    models = [torch.nn.Identity() for _ in range(3)]
    models[0].act, models[1].act, models[2].act = torch.nn.functional.relu, torch.tanh, [1.0]
    assert len({digest(identity(model)) for model in models}) == 3
