"""Short names that still tell apart everything that must not be pooled."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from graphward.runs.cell import Settings
from graphward.support.fingerprint import digest

_LONGEST = 48


def key_of(settings: Any) -> str:
    return json.dumps(settings, sort_keys=True)


def stated(settings: Settings) -> Settings:
    """Without the empty ones, so that a record from before a setting existed agrees with one that leaves it out."""
    return {key: value for key, value in settings.items() if value not in (None, [], {})}


def metric_name(metric: str) -> str:
    return {"auroc": "AUROC", "macro_f1": "macro-F1"}.get(metric, metric.replace("_", " "))


def varying(many: Iterable[Settings]) -> list[str]:
    """The keys whose values differ among those of the settings that have them."""
    seen: dict[str, set[str]] = defaultdict(set)
    for settings in many:
        for key, value in settings.items():
            seen[key].add(repr(value))
    return [key for key, values in seen.items() if len(values) > 1]


def described(settings: Settings, keys: Collection[str]) -> str:
    return " ".join(f"{key}={_short(value)}" for key, value in settings.items() if key in keys)


def _short(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"


def distinct_labels(things: Mapping[str, Settings], group: str) -> dict[str, str]:
    """For each key, the option's name, with the settings in which it differs from others of that name."""
    namesakes: dict[str, dict[str, Settings]] = defaultdict(dict)
    for key, settings in things.items():
        namesakes[settings[group]][key] = settings
    labels: dict[str, str] = {}
    for name, members in namesakes.items():
        telling = {key for key in varying(members.values()) if not key.endswith("_target_")} | {f"{group}.path"}
        labels |= {key: f"{name} {described(settings, telling)}".strip() for key, settings in members.items()}
    # The same settings can still mean two graphs, as when a file was edited between runs.
    uses = Counter(labels.values())
    return {key: label if uses[label] == 1 else f"{label} #{digest(key)[:6]}" for key, label in labels.items()}
