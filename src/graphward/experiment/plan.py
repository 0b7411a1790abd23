"""From a config to checked objects. Making a plan loads no graph, so a mistake costs no time."""

from dataclasses import dataclass, fields

from hydra.utils import instantiate
from torch_geometric.data import Data

from graphward.attacks.base import Attack
from graphward.attacks.rbcd import BlockAttack
from graphward.attacks.replay import NoAttack
from graphward.attacks.targeted import SurrogateAttack, TargetedAttack
from graphward.defenses.base import Purifier
from graphward.defenses.patch import PatchDefense
from graphward.defenses.stand_ins import require_stand_in
from graphward.experiment.architecture import Architecture
from graphward.experiment.job import Job
from graphward.experiment.parts import Loader, defenses
from graphward.experiment.registry import configured
from graphward.graph.labels import require_split
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag, check_number, suggestion
from graphward.support.folders import cache_folder
from graphward.training.recipe import Recipe


@dataclass(frozen=True)
class Plan:
    load: Loader
    attack: Attack | TargetedAttack
    rate: float | None
    adaptive: bool
    threat: str
    inductive: bool
    defense: Purifier
    patch: PatchDefense | None
    architecture: Architecture
    baselines: bool
    cache: Cache

    def check(self, clean: Data) -> None:
        """Refuse, before any expensive work, what this graph rules out."""
        require_split(clean, "A run", "To clean a graph without labels, use graphward-purify.")
        if clean.get("test_mask") is None or not clean.test_mask.any():
            raise GraphwardError("The split has no labelled test node. Add some, or use split=random.")
        if isinstance(self.attack, TargetedAttack):
            budget = 0  # a target's flips hardly change the graph's size
            self.attack.check(clean)
        else:
            budget = self.attack.budget(clean, self.rate)
            self.attack.check(clean, budget)
        self.defense.check(clean, budget)
        if self.adaptive and isinstance(self.attack, Attack):
            require_stand_in(self.defense, clean)
        if self.inductive and clean.get("x") is None:
            raise GraphwardError("inductive=true needs node features: without them nothing is known of a new node.")
        if self.patch is not None:
            self.patch.check(clean)
        self.architecture.check(clean)


def make_plan(job: Job) -> Plan:
    config = job.config
    settings = dict(config["attack"])
    rate, adaptive = settings.pop("rate", None), check_flag("attack.adaptive", settings.pop("adaptive", False))
    if rate is not None:
        check_number("attack.rate", rate, 0, 1, ends="[]")
    load = Loader(job)
    if isinstance(settings.get("targets"), list):
        settings["targets"] = load.positions(settings["targets"], "attack.targets")
    attack = configured("attack", settings, job.script_folders)()
    if not isinstance(attack, Attack | TargetedAttack):
        raise GraphwardError(f"attack._target_={settings['_target_']} must be a subclass of graphward.attacks.Attack.")
    threat = check_choice("threat", config["threat"], ("auto", "poisoning", "evasion"))
    defense, patch = defenses(job)
    plan = Plan(
        load=load,
        attack=attack,
        rate=rate,
        adaptive=adaptive,
        threat=attack.threat if threat == "auto" else threat,
        inductive=check_flag("inductive", config["inductive"]),
        defense=defense,
        patch=patch,
        architecture=_architecture(job),
        baselines=check_flag("baselines", config["baselines"]),
        cache=Cache(cache_folder(config["paths"]["cache"])),
    )
    _check_combination(plan, job.methods["attack"])
    return plan


def _check_combination(plan: Plan, attack: str) -> None:
    poisons = plan.threat == "poisoning" and plan.rate != 0 and not isinstance(plan.attack, NoAttack)
    if plan.inductive and (poisons or plan.patch is not None or isinstance(plan.attack, TargetedAttack)):
        raise GraphwardError("inductive=true is for a global attack with threat=evasion, and takes no patch.")
    if isinstance(plan.attack, TargetedAttack):
        if plan.rate is not None:
            raise GraphwardError(f"attack={attack} is targeted, and takes no attack.rate. Set attack.flips_per_target.")
        if plan.adaptive and not (isinstance(plan.attack, SurrogateAttack) and plan.patch is not None):
            raise GraphwardError(
                "A targeted attack adapts only to a patch, whose anchors it avoids: attack.adaptive=true needs "
                "attack=sga, fga, ig or nettack, and defense=guard, guard_degree or guard_random."
            )
        return
    if plan.patch is not None and plan.rate != 0 and not isinstance(plan.attack, NoAttack):
        raise GraphwardError(
            f"A patch protects one target at a time, and attack={attack} is global. "
            "Use a targeted attack such as attack=sga, or attack=none for the patch's clean accuracy."
        )
    if plan.adaptive and not isinstance(plan.attack, BlockAttack):
        raise GraphwardError(
            f"attack={attack} cannot adapt to a defense. With attack.adaptive=true, use prbcd or grbcd."
        )
    if plan.adaptive:
        require_stand_in(plan.defense)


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
