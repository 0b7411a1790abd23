"""Finding, before a sweep starts, the cells that their graph rules out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from graphward.runs.job import Job
from graphward.runs.plan import Plan
from graphward.support.errors import GraphwardError
from graphward.support.fingerprint import digest
from graphward.support.memory import Limit, assuming


def impossible(cells: Sequence[tuple[Job, Plan]], memory: Limit | None = None) -> Iterator[tuple[int, GraphwardError]]:
    """The position of each such cell, with the reason. Each graph is loaded once, and one at a time.

    `memory` is what each job will have, if that differs from what this process has.
    """
    by_graph = defaultdict(list)
    for index, (job, _) in enumerate(cells):
        by_graph[digest(job.config["dataset"], job.config["split"])].append(index)
    for indices in by_graph.values():
        try:
            clean = cells[indices[0]][1].load()
        except GraphwardError as error:
            yield from ((index, error) for index in indices)
            continue
        except Exception:
            continue  # a fault in a method, here or below: its job will record the traceback
        for index in indices:
            try:
                with assuming(memory):
                    cells[index][1].victim(clean)
            except GraphwardError as error:
                yield index, error
            except Exception:
                continue
