"""Running the commands: in this process where a test can, since each start of Python imports torch anew."""

import contextlib
import io
import json
import logging
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from unittest import mock

TINY = ("dataset.nodes=120", "dataset.features=30", "dataset.classes=3", "model.training.epochs=3")
FIXED_TALOS = ("defense.alpha=0.3", "defense.edges_removed=0.2")


@dataclass
class Ended:
    status: int
    out: str
    err: str


def command(folder, *arguments, module="run"):
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.object(sys, "argv", ["graphward", *map(str, arguments)]),
        mock.patch.object(sys, "path", list(sys.path)),
        mock.patch.dict(os.environ),
        _logging_restored(),
    ):
        try:
            import_module(f"graphward.cli.{module}").main()
        except SystemExit as end:
            status = end.code or 0
    if isinstance(status, str):
        return Ended(1, out.getvalue(), f"{err.getvalue()}{status}\n")
    return Ended(status, out.getvalue(), err.getvalue())


@contextlib.contextmanager
def _logging_restored():
    loggers = [logging.getLogger(name) for name in (None, "graphward")]
    before = [(logger.level, list(logger.handlers)) for logger in loggers]
    try:
        yield
    finally:
        for logger, (level, handlers) in zip(loggers, before, strict=True):
            logger.setLevel(level)
            logger.handlers[:] = handlers


def command_line(*arguments):
    return [sys.executable, "-m", "graphward", *map(str, arguments)]


def in_subprocess(folder, *arguments, **environment):
    ended = subprocess.run(
        command_line(*arguments), cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    return Ended(ended.returncode, ended.stdout, ended.stderr)


def records(folder):
    """Every record under a folder, by its path."""
    return {path: json.loads(path.read_bytes()) for path in sorted(Path(folder).rglob("result.json"))}


def numbers(folder):
    """What must be equal wherever a sweep ran, by cell."""
    return {path.parent.name: (record["metrics"], record.get("detection")) for path, record in records(folder).items()}


_SCRIPT = '''
import os
import torch
from graphward.models import GCN


class Probe(GCN):
    """Notes each training, and can raise or send its own process a signal in the middle of one."""

    def __init__(self, in_channels, out_channels, tag=0, raises=()):
        super().__init__(in_channels, out_channels)
        self.tag, self.raises, self.noted = tag, raises, False

    def train(self, mode=True):
        if mode and not self.noted:
            self.noted = True
            if self.tag in self.raises:
                raise RuntimeError(f"no luck with {self.tag}")
            tag, _, signal = os.environ.get("PROBE_SIGNAL", "").partition(":")
            if tag == str(self.tag):
                os.kill(os.getpid(), int(signal))
            with open("trained.txt", "a") as notes:
                print(self.tag, torch.get_num_threads(), file=notes)
        return super().train(mode)
'''


def with_probe(folder):
    """The arguments that make the model a user's own script, `Probe`."""
    module = f"probe_{abs(hash(folder))}"  # a name of its own, since a process imports each once
    (folder / "mine/model").mkdir(parents=True)
    (folder / f"mine/{module}.py").write_text(_SCRIPT)
    settings = f"_target_: {module}.Probe\ntag: 0\nraises: []\ntraining: {{epochs: 3, lr: 0.01}}\n"
    (folder / "mine/model/probe.yaml").write_text(settings)
    return ("--config-dir", "mine", *TINY, "model=probe", "defense=none", "baselines=false")


def trainings(folder):
    """The tag and the thread count of each training that `Probe` noted."""
    notes = folder / "trained.txt"
    return [tuple(map(int, line.split())) for line in notes.read_text().splitlines()] if notes.exists() else []
