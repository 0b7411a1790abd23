"""The tables of a report, in their order."""

from collections.abc import Iterator
from itertools import groupby

from graphward.report.results import Results
from graphward.report.robustness import robustness, robustness_of_test_edges
from graphward.report.table import Table
from graphward.report.tables.details import (
    all_settings,
    certified,
    chosen_settings,
    detection,
    failures,
    suite_members,
    timings,
)
from graphward.report.tables.scores import by_strength, by_victim, comparisons


def tables(results: Results) -> Iterator[Table]:
    """Each metric has tables of its own."""
    main = []
    for _, group in groupby(results.rows, lambda row: (row.metric, row.score)):
        rows = list(group)
        main.append(by_victim(results, rows))
        for unit in sorted({row.unit for row in rows}):
            main.append(by_strength(results, [row for row in rows if row.unit == unit]))
    kinds = (comparisons, robustness_of_test_edges, robustness, certified, suite_members, timings, detection)
    others = [table(results) for table in (*kinds, chosen_settings, failures, all_settings)]
    return (table for table in (*main, *others) if table.rows)
