"""A cell: the settings that decide a result, apart from where and how it is run. No torch is imported here."""

import re
from collections.abc import Mapping
from typing import Any

from graphward.support.fingerprint import digest

Settings = dict[str, Any]

_PLUMBING = ("name", "logger", "paths", "hydra", "save_classifier")
# An attack's strength is the first of these that it sets.
_NODE_STRENGTHS = ("bits", "radius", "injected")
NODE_KEYS = (*_NODE_STRENGTHS, "controlled", "columns", "edges_each", "bounds")
_GLOBAL_STRENGTHS = (*_NODE_STRENGTHS, "rate")

_PLAIN_FOLDER = re.compile(r"(?![. ])[\w.,+=@ -]{1,60}")
_PATH = re.compile(r"checkpoint|dataset\.edges|.*[._]path|.*_file")


def is_clean(methods: Mapping[str, str], config: Settings) -> bool:
    return methods.get("attack", "none") == "none" or allows_nothing(config.get("attack", {}))


def allows_nothing(attack: Settings) -> bool:
    amounts = [attack[key] for key in _NODE_STRENGTHS if attack.get(key) not in (None, "auto")]
    return all(amount == 0 for amount in amounts or [attack.get("rate")])


def strength_key(config: Settings) -> str:
    """The key under `attack` that says how strong it is."""
    attack, usual = config["attack"], "flips_per_target" if is_targeted(config) else "rate"
    given = [key for key in (*_NODE_STRENGTHS, usual, "flips_per_target") if attack.get(key) is not None]
    return min(given, key=lambda key: attack[key] == "auto", default=usual)


def victim_names(methods: Mapping[str, str]) -> tuple[tuple[str, ...], str]:
    """The defenses in front of the model, and the model. A purifier that only its teachers see is part of its name."""
    chosen = {group: name for group, name in sorted(methods.items()) if group.startswith("defense") and name != "none"}
    taught = [f"taught_by_{chosen.pop(group)}" for group in list(chosen) if "@model." in group]
    return tuple(chosen.values()), "_".join([methods["model"], *taught])


def strength(config: Settings) -> Any:
    return config["attack"].get(strength_key(config))


def is_targeted(config: Settings) -> bool:
    """An attack that can be either is targeted once it has targets."""
    attack = config["attack"]
    return "targets" in attack and (attack.keys().isdisjoint(_GLOBAL_STRENGTHS) or attack["targets"] is not None)


def is_path(key: str) -> bool:
    """Whether the setting with this dotted key names an input file or folder."""
    return bool(_PATH.fullmatch(key))


def cell_settings(methods: Mapping[str, str], config: Settings) -> Settings:
    """Every way to ask for the clean graph gives the same settings."""
    dropped = {*_PLUMBING, *(("attack", "threat", "rate_of") if is_clean(methods, config) else ())}
    settings = {key: _without_root(value) for key, value in config.items() if key not in dropped}
    return settings | {"methods": {group: name for group, name in methods.items() if group not in dropped}}


def _without_root(node: Any) -> Any:
    """`root` is how a method is told `paths.data`."""
    return {key: value for key, value in node.items() if key != "root"} if isinstance(node, dict) else node


def cell_id(methods: Mapping[str, str], config: Settings) -> str:
    return digest(cell_settings(methods, config))[:12]


def cell_name(methods: Mapping[str, str], config: Settings) -> str:
    """Names a cell's folder and its W&B run, as in cora_dice-0.25_talos_gcn_5f0c1e7a92b4."""
    attack = "clean" if is_clean(methods, config) else f"{methods['attack']}-{strength(config)}".removesuffix("-None")
    words = (methods.get("dataset"), attack, methods.get("defense"), methods.get("model"))
    return f"{_slug('_'.join(map(str, words)))}_{cell_id(methods, config)}"


def run_folder(name: Any) -> str:
    """A path that stays under outputs/, and means nothing to Slurm or OmegaConf. Different names never share one."""
    name = str(name)
    if all(_PLAIN_FOLDER.fullmatch(part) for part in name.split("/")):
        return name
    return f"{_slug(name)}_{digest(name)[:8]}".lstrip("_")


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "_", text).strip("._-")[:80]


def flatten(node: Mapping[str, Any], prefix: str = "") -> Settings:
    """Nested settings under the dotted keys that the command line uses."""
    flat: Settings = {}
    for key, value in node.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
