"""The targeted runs of a report, for the figures that show single targets."""

from collections.abc import Iterator
from typing import Any

from graphward.report.results import Results

Rows = list[dict[str, Any]]

_STAGES = ("clean", "attacked", "defended")


def target_rows(results: Results) -> Iterator[tuple[str, Rows]]:
    """For each picked targeted run, a title and its row for each target on each split."""
    for row in results.rows:
        for victim in results.victims("target"):
            if (entry := results.at(row, victim)) and not entry.is_baseline and "targets" in entry.run.record:
                yield (
                    f"{row.title()}: {victim}",
                    [row for record in entry.by_split.values() for row in record["targets"]],
                )


def stages(rows: Rows) -> list[str]:
    """The undefended ones are there only if the run had baselines."""
    return [stage for stage in _STAGES if all(f"{stage}_margin" in row for row in rows)]


def attackers(results: Results) -> Iterator[tuple[str, Rows]]:
    """For each targeted attack, a title and the nodes that it linked to targets, most often picked first."""
    for row in results.rows:
        entries = (entry for victim in results.victims("target") if (entry := results.at(row, victim)))
        if (entry := next(entries, None)) and (nodes := entry.run.record["attack"].get("attackers")):
            yield row.title() + (f": {entry.victim}" if row.adaptive else ""), nodes
