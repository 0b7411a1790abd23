"""From a config to checked objects. Nothing here loads a graph, so a mistake costs no time."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from hydra.utils import instantiate
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.defenses.base import Chain, Purifier, TransformDefense
from graphward.experiment.job import Job
from graphward.experiment.registry import configured
from graphward.experiment.victim import Architecture
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag, check_number, suggestion
from graphward.support.folders import cache_folder
from graphward.training.recipe import Recipe


@dataclass(frozen=True)
class Plan:
    load: Callable[[], Data]
    attack: Attack
    rate: float | None
    adaptive: bool
    threat: str
    defense: Purifier
    architecture: Architecture
    baselines: bool
    cache: Cache


def make_plan(job: Job) -> Plan:
    config = job.config
    settings = dict(config["attack"])
    rate, adaptive = settings.pop("rate", None), check_flag("attack.adaptive", settings.pop("adaptive", False))
    if rate is not None:
        check_number("attack.rate", rate, 0, 1, ends="[]")
    attack = configured("attack", settings, job.script_folders)()
    if not isinstance(attack, Attack):
        raise GraphwardError(f"attack._target_={settings['_target_']} must be a subclass of graphward.attacks.Attack.")
    if adaptive:
        raise GraphwardError(f"attack={job.methods['attack']} uses no model, so attack.adaptive=true has no meaning.")
    threat = check_choice("threat", config["threat"], ("auto", "poisoning", "evasion"))
    return Plan(
        load=loader(job),
        attack=attack,
        rate=rate,
        adaptive=adaptive,
        threat=attack.threat if threat == "auto" else threat,
        defense=purifier(config["defense"], job),
        architecture=_architecture(job),
        baselines=check_flag("baselines", config["baselines"]),
        cache=Cache(cache_folder(config["paths"]["cache"])),
    )


def loader(job: Job) -> Callable[[], Data]:
    dataset = configured("dataset", job.config["dataset"], job.script_folders)
    split = configured("split", job.config["split"], job.script_folders)
    return lambda: split(dataset())


def purifier(node: dict[str, Any], job: Job, key: str = "defense") -> Purifier:
    """A defense, followed by the one under its `then` key, if any."""
    settings = dict(node)
    then = settings.pop("then", None)
    target = configured(key, settings, job.script_folders)
    made = target() if isinstance(target.func, type) else target
    first = made if isinstance(made, Purifier) else TransformDefense(made)
    return first if then is None else Chain(first, purifier(then, job, f"{key}.then"))


def _architecture(job: Job) -> Architecture:
    config = job.config
    settings = dict(config["model"])
    training = settings.pop("training", None) or {}
    known = [field.name for field in fields(Recipe)]
    for name in training.keys() - known:
        raise GraphwardError(f"model.training.{name} is not a setting.{suggestion(name, known)}")
    seed = check_count("seed", config["seed"])
    return Architecture(
        make_model=configured("model", settings, job.script_folders),
        recipe=Recipe(**training),
        seeds=range(seed, seed + check_count("repeats", config["repeats"], 1)),
        trainer=instantiate(config["trainer"], _convert_="all"),
    )
