"""With the real W&B client, offline, reading back the files that `wandb sync` would upload."""

import json
import os
import re
import runpy
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import wandb
import yaml
from commands import FIXED_TALOS, TINY, command, records, with_probe
from wandb.proto.wandb_internal_pb2 import Record

from graphward.runs.cell import flatten

SCRIPTS = Path(__file__).parents[2] / "scripts"
_BLOCK, _HEADER = 32768, 7


@pytest.fixture(autouse=True)
def fresh_client():
    """The client reads its environment once, and each test has its own."""
    yield
    wandb.teardown()


def messages(path):
    """A .wandb file is a LevelDB log: blocks of chunks, where kinds 1 and 4 end a message."""
    data, position, message = path.read_bytes(), _HEADER, b""
    while position + _HEADER <= len(data):
        if (left := -position % _BLOCK) and left < _HEADER:
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        position += _HEADER + length
        message += data[position - length : position]
        if kind in (1, 4):
            yield Record.FromString(message)
            message = b""


def read_run(folder):
    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    run = {"summary": {}, "history": [], "artifacts": []}
    for message in messages(path):
        kind = message.WhichOneof("record_type")
        if kind == "run":
            run |= {
                "id": message.run.run_id,
                "group": message.run.run_group,
                "config": values(message.run.config.update),
            }
        elif kind == "summary":
            run["summary"] |= values(message.summary.update)
        elif kind == "history":
            run["history"].append(values(message.history.item))
        elif kind == "artifact":
            run["artifacts"].append(message.artifact)
        elif kind == "exit":
            run["exit"] = message.exit.exit_code
    return run


def test_each_job_is_one_run_and_a_failed_one_is_marked(tmp_path):
    sweep = (*with_probe(tmp_path), "defense=talos", *FIXED_TALOS, "model.tag=1,2,3", "model.raises=[2]")
    command(tmp_path, "-m", *sweep, "logger=wandb", "name='<b> =1+1'")
    runs = {
        record["config"]["model"]["tag"]: (read_run(path.parent), record) for path, record in records(tmp_path).items()
    }
    assert len({run["id"] for run, _ in runs.values()}) == 3
    assert {tag: run["exit"] for tag, (run, _) in runs.items()} == {1: 0, 2: 1, 3: 0}
    assert all(run["group"] == "<b> =1+1" and run["config"]["model"]["tag"] == tag for tag, (run, _) in runs.items())
    assert "no luck" in runs[2][0]["summary"]["error"]

    run, record = runs[3]
    assert run["config"]["victim"] == "talos + probe"
    assert run["summary"]["metrics/test_accuracy"] == record["metrics"]["test_accuracy"]
    assert (run["summary"]["score"], run["config"]["strength"]) == (record["metrics"]["test_accuracy"], 0.25)
    curve = [row["curves/val_accuracy"] for row in run["history"] if "epoch" in row]
    assert len(curve) == 3 and max(curve) == record["metrics"]["val_accuracy"]
    assert flatten(run["history"][-1])["edge_scores/inserted.values"] == record["detection"]["histogram"]["inserted"]
    assert [entry.path for artifact in run["artifacts"] for entry in artifact.manifest.contents] == ["perturbation.npz"]


def test_a_fault_in_the_client_costs_no_result(tmp_path, monkeypatch):
    monkeypatch.setattr(wandb, "init", lambda **_: 1 / 0)
    ended = command(tmp_path, *TINY, "defense=none", "logger=wandb")
    assert ended.status == 0 and "W&B did not get this run" in ended.err
    assert [record["status"] for record in records(tmp_path).values()] == ["ok"]


def test_the_dashboard_and_the_sweep_file_name_what_a_run_logs(tmp_path, monkeypatch):
    pytest.importorskip("wandb_workspaces", reason="needs the dashboard extra")
    monkeypatch.setattr(wandb, "Api", None)
    sweep = yaml.safe_load((SCRIPTS / "wandb_sweep.yaml").read_text())
    trial = [f"{key}={limits['max']}" for key, limits in sweep["parameters"].items()]
    assert command(tmp_path, *sweep["command"][1:-1], *trial, "dataset=synthetic", "attack=dice", *TINY).status == 0
    (path,) = records(tmp_path)
    run = read_run(path.parent)
    assert sweep["metric"]["name"] in run["summary"] and "val" in sweep["metric"]["name"]

    spec = runpy.run_path(SCRIPTS / "wandb_dashboard.py")["dashboard"]("team", "graphward", "study")._to_model()
    sections = spec.model_dump(by_alias=True, exclude_none=True)["spec"]["section"]["panelBankConfig"]["sections"]
    asked = set()
    for panel in (panel["config"] for section in sections for panel in section["panels"]):
        asked |= {panel[key] for key in ("xAxis", "yAxis", "zAxis", "groupBy") if key in panel}
        asked |= {*panel.get("metrics", ()), *(column["accessor"] for column in panel.get("columns", ()))}
    logged = {*run["summary"], *flatten(run["config"]), *(key for row in run["history"] for key in row)}
    assert len(asked) > 10 and {re.sub(r"^\w+:|\.value", "", name) for name in asked} <= logged


_WITHOUT_SERVER = """
import os, socket, sys, wandb
from graphward.cli.run import main
from graphward.runs import tracking

# It takes connections, and never answers.
with socket.create_server(("127.0.0.1", 0)) as stalling:
    os.environ["WANDB_BASE_URL"] = f"http://127.0.0.1:{stalling.getsockname()[1]}"
    arguments = list(sys.argv)
    for name in ("no_key", "stalled"):
        sys.argv = [*arguments, f"name={name}"]
        main()
        wandb.teardown()
        tracking._unreachable.clear()
        os.environ["WANDB_API_KEY"] = "0" * 40
"""


def test_a_missing_key_or_a_stalled_server_leaves_an_offline_run(tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run(["env", *isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare and ip, for a network with loopback alone")
    hidden = ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "NETRC")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    sweep = ("-m", *TINY, "defense=none", "seed=0,1", "logger=wandb", "logger.timeout=2")
    ended = subprocess.run(
        [*isolated, sys.executable, "-c", _WITHOUT_SERVER, *sweep],
        cwd=tmp_path,
        env=environment | {"HOME": str(tmp_path), "WANDB_MODE": "online"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert ended.returncode == 0, ended.stderr
    assert ended.stderr.count("Runs are kept offline") == 2 and ended.stderr.count("no API key") == 1
    assert [read_run(path.parent)["summary"]["status"] for path in records(tmp_path)] == ["ok"] * 4
