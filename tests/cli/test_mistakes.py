import errno
import os
import subprocess
import sys

import pytest
from commands import TINY, command, command_line
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("defense.alhpa=1", "Did you mean defense.alpha?"),
        ("model.training.epoch=1", "Did you mean model.training.epochs?"),
        ("repeat=3", "Did you mean repeats?"),
        ("-m defense=none,talos defense.alhpa=0.1,0.2", "Did you mean defense.alpha?"),
        ("-m defense=none defense.alpha=0.1", "defense.alpha is not a setting"),
        ("defense.alpha=7", "defense.alpha must be a number"),
        ("defense.alpha=nan", "defense.alpha must be a number"),
        ("defense.alpha=0.1,0.2", "Add -m"),
        ("defense=tallos", "Did you mean talos?"),
        ("defense=gat", "Use model=gat"),
        ("attack=file", "attack.path needs a value"),
        ("-m attack=file seed=0,1", "attack.path needs a value"),
        ("threat=a&b", "quote odd text"),
        ("-m hydra/launcher=slrum", "Did you mean slurm?"),
        ("-m hydra.sweeper.cells_per_job=0", "cells_per_job must be a whole number"),
        ("logger=wandb logger.mode=of", "logger.mode must be one of"),
        (f"logger=wandb logger.tags=[{'x' * 65}]", "W&B refuses logger.tags"),
        ("logger=wandb logger.tags=paper", "logger.tags must be a list"),
        ("-m logger=wandb logger.project=a/b", "W&B refuses logger.project"),
        (f"logger=wandb name={'x' * 129}", "at most 128 characters"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, arguments, told):
    ended = command(tmp_path, *arguments.split())
    assert ended.status == 1 and ended.out == ""
    assert ended.err.startswith("Error: ") and ended.err.count("\n") == 1 and told in ended.err


@pytest.mark.parametrize(
    ("choice", "missing", "extra"),
    [
        ("launcher=joblib", "joblib", "joblib"),
        ("launcher=slurm", "submitit_slurm", "slurm"),
        ("sweeper=optuna", "optuna", "optuna"),
    ],
)
def test_a_missing_plugin_says_what_to_install(tmp_path, monkeypatch, choice, missing, extra):
    Plugins.instance()
    options = ConfigStore.instance().repo["hydra"][choice.partition("=")[0]]
    monkeypatch.delitem(options, f"{missing}.yaml", raising=False)
    assert f"pip install 'graphward[{extra}]'" in command(tmp_path, "-m", *TINY, f"hydra/{choice}").err


@pytest.mark.parametrize("sweep", [(), ("-m",)])
def test_a_full_disk_is_named(tmp_path, monkeypatch, sweep):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    ended = command(tmp_path, *sweep, *TINY)
    assert ended.status == 1 and "The disk that holds" in ended.err and "Traceback" not in ended.err


def test_a_closed_pipe_is_no_error(tmp_path):
    read, write = os.pipe()
    os.close(read)
    ended = subprocess.run(command_line("--help"), cwd=tmp_path, stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert ended.stderr == b""


@pytest.mark.parametrize(
    ("arguments", "shown"), [(["--help"], "talos_alpha"), (["-sc", "query=bash"], "defense=talos")]
)
def test_help_and_completion_do_not_import_torch(tmp_path, arguments, shown):
    line = [sys.executable, "-X", "importtime", *command_line(*arguments)[1:]]
    environment = os.environ | {"COMP_LINE": "graphward defense=ta"}
    ended = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert shown in ended.stdout and " torch\n" not in ended.stderr
