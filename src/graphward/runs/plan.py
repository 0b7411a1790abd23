"""From a config to checked objects. Making a plan loads no graph, so a mistake costs no time."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from hydra.utils import instantiate
from torch_geometric.data import Data

from graphward.attacks.base import Attacker
from graphward.classifiers import Classifier
from graphward.evaluation.loop import admitted, completed
from graphward.graph.features import node_features
from graphward.graph.labels import UNKNOWN, class_count, require_split
from graphward.graph.randomness import seeded
from graphward.runs.cell import NODE_KEYS, allows_nothing
from graphward.runs.components import Loader, defenses
from graphward.runs.job import Job
from graphward.runs.registry import configured
from graphward.support.cache import Cache
from graphward.support.errors import GraphwardError, check_flag, suggestion
from graphward.support.folders import cache_folder
from graphward.threats import Budget, Goal, Threat
from graphward.training.checkpoint import load_checkpoint
from graphward.training.factory import build
from graphward.training.recipe import Recipe
from graphward.training.trainer import process_count

# The keys under `attack` that describe the threat or the run, and that an attack's class need not take.
THREAT_KEYS = (
    "rate",
    "adaptive",
    "local_budget",
    "source_class",
    "target_class",
    "risk",
    "targets",
    "flips_per_target",
    *NODE_KEYS,
)


@dataclass(frozen=True)
class Plan:
    load: Loader
    attack: Attacker
    threat: Threat
    classifier: Classifier
    checkpoint: str | None
    trainer: dict[str, Any]
    baselines: bool
    risk: bool
    save_classifier: bool
    cache: Cache

    def victim(self, clean: Data) -> Classifier:
        """The classifier to evaluate, once it is clear that this graph rules nothing out."""
        require_split(
            clean,
            "A run",
            "Name the labels with dataset.label_column. To clean a graph without any, use graphward-purify.",
        )
        if len(clean.y[clean.y != UNKNOWN].unique()) < 2:
            raise GraphwardError("A run needs labels of at least two classes, and this graph's are all alike.")
        classifier = self.classifier
        if self.checkpoint is not None and classifier.make_model is not None:
            self.load.require_known_scale(clean)
            with seeded(0):
                model = build(classifier.make_model, node_features(clean).shape[1], class_count(clean))
            classifier = classifier.with_model(load_checkpoint(model, self.checkpoint))
        admitted(classifier, clean, self.attack, self.threat)
        return classifier


def make_plan(job: Job) -> Plan:
    config, load = job.config, Loader(job)
    settings = dict(config["attack"])
    for key in ("targets", "controlled"):
        if isinstance(settings.get(key), list):
            settings[key] = load.positions(settings[key], f"attack.{key}")
    attack = configured("attack", settings, job.script_folders, optional=THREAT_KEYS)()
    if not isinstance(attack, Attacker):
        raise GraphwardError(f"attack._target_={settings['_target_']} must be a subclass of graphward.attacks.Attack.")
    checkpoint = None if config["checkpoint"] is None else str(config["checkpoint"])
    if checkpoint is not None and config["repeats"] != 1:
        raise GraphwardError("A checkpoint is one trained model, so it needs repeats=1.")
    trainer = instantiate(config["trainer"], _convert_="all")
    threat = completed(_threat(config, settings), attack, is_frozen=checkpoint is not None)
    return Plan(
        load=load,
        attack=attack,
        threat=threat,
        classifier=_classifier(job, trainer),
        checkpoint=checkpoint,
        trainer=trainer,
        baselines=check_flag("baselines", config["baselines"]),
        risk=check_flag("attack.risk", settings.get("risk", False)) and threat.constraint.kind == "flips",
        save_classifier=check_flag("save_classifier", config["save_classifier"]),
        cache=Cache(cache_folder(config["paths"]["cache"])),
    )


def _threat(config: dict[str, Any], attack: dict[str, Any]) -> Threat:
    # In a config a class goes by its name, which for a benchmark graph is its number.
    classes = {key: str(attack[key]) for key in ("source_class", "target_class") if attack.get(key) is not None}
    is_clean = allows_nothing(attack)
    given = {key: attack[key] for key in NODE_KEYS if attack.get(key) not in (None, "auto")}
    if attack.get("rate") and given and given.keys().isdisjoint(("bits", "radius", "injected")):
        raise GraphwardError(
            f"attack.{next(iter(given))} is not for edge flips. Set attack.bits, attack.radius or attack.injected."
        )
    budget = Budget(rate_of=config["rate_of"], local=attack.get("local_budget"), **given)
    if budget.kind == "flips":  # else they are the defaults of an attack that can do either
        budget = replace(budget, rate=attack.get("rate"), flips_per_target=attack.get("flips_per_target"))
    return Threat(
        stage="evasion" if is_clean and config["inductive"] is True else config["threat"],
        goal=Goal(targets=None if is_clean else attack.get("targets"), **classes),
        knowledge="adaptive" if check_flag("attack.adaptive", attack.get("adaptive", False)) else "transfer",
        constraint=budget,
        inductive=config["inductive"],
    )


def _classifier(job: Job, trainer: dict[str, Any]) -> Classifier:
    config, settings = job.config, dict(job.config["model"])
    training = dict(settings.pop("training", None) or {})
    known = [field.name for field in fields(Recipe) if field.name != "metric"]
    for name, value in training.items():
        if name not in known:
            raise GraphwardError(f"model.training.{name} is not a setting.{suggestion(name, known)}")
        if isinstance(value, dict):
            make = _adversary if name == "adversary" else configured
            training[name] = make(f"model.training.{name}", value, job.script_folders)
    for name in ("teacher", "purifier"):  # so that their keys are checked, and a user's script is found
        if isinstance(node := settings.get(name), dict) and "_target_" in node:
            configured(f"model.{name}", node, job.script_folders, optional=["_partial_"])
    model, steps = configured("model", settings, job.script_folders), defenses(job)
    if (smoothing := config.get("smoothing")) is not None:  # the defense then meets each noisy graph
        wrapper = configured("smoothing", smoothing, job.script_folders)
        model, steps = partial(wrapper.func, **wrapper.keywords, model=model, defense=steps), []
    # The run moves the graph to the chosen device, and training follows the graph unless it takes several.
    placing = ("accelerator", "devices") if process_count(trainer) == 1 else ("accelerator",)
    return Classifier(
        model,
        steps,
        tolerance=config["tolerance"],
        recipe=Recipe(**training, metric=config["metric"]),
        seed=config["seed"],
        repeats=config["repeats"],
        trainer={key: value for key, value in trainer.items() if key not in placing},
    )


def _adversary(key: str, node: dict[str, Any], folders: tuple[str, ...]) -> Any:
    parts = {name: configured(f"{key}.{name}", each, folders) for name, each in node.items() if isinstance(each, dict)}
    make = configured(key, {name: each for name, each in node.items() if name not in parts}, folders)
    try:
        built = {name: part() for name, part in parts.items()}
    except GraphwardError as error:  # it names the key of the attack that evaluates
        raise GraphwardError(f"Under {key}: {error}") from error
    return make(**built)
