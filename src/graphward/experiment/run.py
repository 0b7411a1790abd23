"""One job from start to end: load, split, attack, defend, train, evaluate, record."""

from dataclasses import replace

from graphward.experiment.global_run import run_global
from graphward.experiment.job import Job
from graphward.experiment.outcome import Outcome
from graphward.experiment.plan import make_plan
from graphward.experiment.record import Stopwatch
from graphward.experiment.sections import graph_section
from graphward.graph.labels import require_split
from graphward.support.errors import GraphwardError


def run(job: Job) -> Outcome:
    clock = Stopwatch("load", "attack", "defense", "train")
    plan = make_plan(job)
    device = plan.architecture.device
    with clock("load"):
        clean = plan.load()
        require_split(clean, "A run", "To clean a graph without labels, use graphward-purify.")
        if clean.get("test_mask") is None or not clean.test_mask.any():
            raise GraphwardError("The split has no labelled test node. Add some, or use split=random.")
        graph = graph_section(clean)
        clean = clean.to(device)
    plan.architecture.check(clean)
    outcome = run_global(plan, clean, graph["digest"], clock)
    if outcome.perturbation:
        outcome.perturbation.save(job.folder / "perturbation.npz")
    return replace(
        outcome, sections={"graph": graph, **outcome.sections, "seconds": clock.read(), "device": str(device)}
    )
