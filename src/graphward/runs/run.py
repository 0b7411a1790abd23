"""One job from start to end: the calls that a Python user would make, and the record and files of what they gave."""

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphward.classifiers import Classifier
from graphward.evaluation import Evaluation, evaluate
from graphward.graph.reuse import fixed_inputs
from graphward.runs.job import Job
from graphward.runs.plan import make_plan
from graphward.runs.results import result_sections
from graphward.runs.sections import graph_section
from graphward.support.errors import GraphwardError
from graphward.support.stopwatch import Stopwatch
from graphward.training.factory import Fit
from graphward.training.trainer import device_of

log = logging.getLogger("graphward")


@dataclass(frozen=True)
class Finished:
    sections: dict[str, Any]  # of the record
    fits: list[Fit]


def run(job: Job) -> Finished:
    clock = Stopwatch("load", "attack", "defense", "train")
    plan = make_plan(job)
    device = device_of(plan.trainer)
    with fixed_inputs():
        with clock("load"):
            clean = plan.load()
            classifier = plan.victim(clean)
            sections = {"graph": graph_section(clean)}
            clean = clean.to(device)
        evaluation = evaluate(classifier, clean, plan.attack, plan.threat, cache=plan.cache, clock=clock)
        ids = plan.load.ids(clean.num_nodes)
        sections |= result_sections(evaluation, plan.attack, ids, plan.baselines)
        if plan.risk:
            with clock("risk"):
                sections["risk"] = _write_risk(evaluation, ids, job.folder)
    fitted = evaluation.classifier
    if not evaluation.is_targeted and evaluation.perturbation:
        evaluation.perturbation.save(job.folder / "perturbation.npz")
    if fitted.patch is not None:
        fitted.patch.save(job.folder / "patch.npz")
    learned_new_nodes = evaluation.kind == "injection" and plan.threat.stage == "poisoning" and fitted.knows_nodes
    if plan.save_classifier and learned_new_nodes:
        log.info("The classifier is not saved: it knows the injected nodes by number, and no later graph has them.")
    elif plan.save_classifier:
        _save(fitted if fitted.encoding.width else fitted.fitted_copy(clean), ids, job.folder)
    return Finished({**sections, "seconds": clock.read(), "device": str(device)}, fitted.fits)


def _save(classifier: Classifier, ids: Any, folder: Path) -> None:
    if classifier.knows_nodes:
        classifier.encoding = replace(classifier.encoding, ids=ids.tolist())
    try:
        classifier.save(folder)
    except GraphwardError as error:
        log.info("The classifier is not saved. %s", error)


def _write_risk(evaluation: Evaluation, ids: Any, folder: Path) -> dict[str, Any]:
    """Write risk.csv, the most exposed nodes first. Returns how many nodes fall to each number of flips."""
    import pandas as pd

    from graphward.datasets.export import write_table

    risk, data = evaluation.risk, evaluation.referee.data
    names, classes = ids.tolist(), data.get("schema", {}).get("classes")

    def class_names(numbers: Any) -> Any:
        known = pd.Series(numbers, index=risk.index, dtype="Int64").where(lambda number: number >= 0)
        return known.map(lambda number: classes[int(number)] if classes else str(int(number)), "ignore").astype(
            "string"
        )

    def in_ids(edges: list[tuple[int, int]]) -> str | None:
        return json.dumps([[names[end] for end in edge] for edge in edges], ensure_ascii=False) if edges else None

    table = pd.DataFrame(
        {
            "id": names,
            "label": class_names(data.y.cpu().numpy()),
            "predicted": class_names(risk.predicted),
            "flips": risk.flips,
            "becomes": class_names(risk.becomes),
            **{kind: risk[kind].map(in_ids).astype("string") for kind in ("inserted", "deleted")},
        }
    )
    write_table(folder / "risk.csv", table.sort_values("flips", kind="stable"))
    counts = risk.flips.value_counts().sort_index()
    searched = int(evaluation.threat.goal.concerns(data.y.new_tensor(risk.predicted.to_numpy())).sum())
    return {
        "nodes": searched,
        "flips": counts.index.tolist(),
        "counts": counts.tolist(),
        "alone": bool(risk.alone.all()),
    }
