"""One job from start to end: load, split, attack, defend, train, evaluate."""

from dataclasses import replace

from graphward.attacks.base import Attack
from graphward.experiment.global_run import run_global
from graphward.experiment.job import Job
from graphward.experiment.outcome import Outcome
from graphward.experiment.plan import make_plan
from graphward.experiment.record import Stopwatch
from graphward.experiment.sections import graph_section
from graphward.experiment.targeted_run import run_targeted


def run(job: Job) -> Outcome:
    clock = Stopwatch("load", "attack", "defense", "train")
    plan = make_plan(job)
    device = plan.architecture.device
    with clock("load"):
        clean = plan.load()
        plan.check(clean)
        graph = graph_section(clean)
        clean = clean.to(device)
    if isinstance(plan.attack, Attack) and plan.patch is None:
        outcome = run_global(plan, plan.attack, clean, graph["digest"], clock)
    else:
        outcome = run_targeted(plan, clean, graph["digest"], clock)
    if outcome.perturbation:
        outcome.perturbation.save(job.folder / "perturbation.npz")
    if outcome.patch is not None:
        outcome.patch.save(job.folder / "patch.npz")
    sections = {"graph": graph, **outcome.sections, "seconds": clock.read(), "device": str(device)}
    return replace(outcome, sections=sections)
