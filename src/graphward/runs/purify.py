"""Purifying a graph for its owner: no attack and no model, and files in the owner's ids."""

import time
from pathlib import Path

from graphward.datasets.export import check_output, write_purified
from graphward.datasets.files import SourceGraph
from graphward.defenses.chain import purifier_and_patch
from graphward.defenses.edge_filter import EdgeFilter
from graphward.runs.components import Loader, defenses
from graphward.runs.job import Job
from graphward.runs.record import FILE_NAME, Record, new_record, write_record
from graphward.runs.sections import defense_section, graph_section
from graphward.support.errors import GraphwardError, check_flag
from graphward.support.stopwatch import Stopwatch


def purify_to_files(job: Job) -> tuple[Record, list[Path]]:
    clock = Stopwatch("load", "defense")
    out, overwrite = Path(str(job.config["out"])).expanduser(), check_flag("overwrite", job.config["overwrite"])
    load, (defense, patch) = Loader(job), purifier_and_patch(defenses(job))
    if patch is not None or not all(isinstance(step, EdgeFilter) for step in defense.steps()):
        raise GraphwardError(
            "graphward-purify needs a defense that scores edges, such as talos, mend or jaccard. "
            f"defense={job.methods['defense']}, or one chained to it, does not."
        )
    if (out / FILE_NAME).exists() and not overwrite:
        raise GraphwardError(f"{out / FILE_NAME} already exists. Choose another folder for out, or set overwrite=true.")
    with clock("load"):
        data = load()
        source = load.source or SourceGraph.of(data)
    check_output(out, source, overwrite)
    if (given := job.config["dataset"].get("path")) and out.is_dir() and out.samefile(Path(given).expanduser()):
        raise GraphwardError(f"{out} holds the input, and would load as another graph. Choose another folder for out.")
    with clock("defense"):
        purified = defense.purify(data, tolerance=job.config["tolerance"], metric=job.config["metric"])
    assert purified.scores is not None
    sections = {
        "graph": graph_section(data) | {"cleanups": source.cleanups},
        "defense": defense_section(data, purified),
    }
    record: Record = {}
    start = time.perf_counter()

    def add_record(folder: Path) -> None:
        clock.add("write", time.perf_counter() - start)
        record.update(new_record(job, "ok", **sections, seconds=clock.read(), device="cpu"))
        write_record(record, folder)

    paths = write_purified(out, source, purified.data.edge_index, purified.scores, overwrite, add_record)
    return record, [*paths, out / FILE_NAME]
