"""Every method in the registry, built from its config as a run would build it."""

from importlib.util import find_spec

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from graphward.experiment.registry import configured, options
from graphward.support.folders import CONF

_READ_BY_THE_RUNNER = ("rate", "adaptive", "training")


def names(group, but=()):
    needs_peer = pytest.mark.skipif(find_spec("deeprobust") is None, reason="needs the deeprobust extra")
    return [
        pytest.param(name, marks=[needs_peer] if name.startswith("deeprobust/") else [])
        for name in options(group)
        if name not in but
    ]


def factory(group, name):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        node = OmegaConf.to_container(compose("config", [f"{group}={name}"])[group], resolve=True)
    return configured(group, {key: value for key, value in node.items() if key not in _READ_BY_THE_RUNNER})


def built(group, name, **changes):
    return factory(group, name)(**changes)
