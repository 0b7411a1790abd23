"""Every method in the registry, built from its config as a run would build it."""

from importlib.util import find_spec

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from graphward.runs.plan import THREAT_KEYS
from graphward.runs.registry import configured, options
from graphward.support.folders import CONF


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
    return configured(group, node, optional=(*THREAT_KEYS, "training"))


def built(group, name, **changes):
    return factory(group, name)(**changes)
