"""The main tables: each victim's score under each attack, and the tests between them.

They follow Tables 2 and 4 of the Talos paper.
"""

from statistics import fmean

from graphward.report.flips import flips_made, shortfalls
from graphward.report.results import Results
from graphward.report.rows import Row
from graphward.report.runs import Victim
from graphward.report.statistics import LEVEL, half_interval
from graphward.report.table import Cell, Measure, Probability, Table
from graphward.report.tables.headings import ROW, ROW_AND_VICTIM, row_labels


def _file_name(row: Row) -> str:
    return row.score if row.metric == "test" else f"target_{row.score}"


def by_victim(results: Results, rows: list[Row]) -> Table:
    first, one_unit = rows[0], len({row.unit for row in rows}) == 1
    victims = results.victims(first.metric, first.score)
    header = [*ROW, first.strength_name if one_unit else "Strength", "Flips made"]
    header += [_marked(results, victim, first.metric) for victim in victims]
    body: list[list[Cell]] = [
        [
            *(row.graph, row.attack, row.threat_model, row.strength_text if one_unit else row.strength_with_unit),
            flips_made(results, row),
            *_scores(results, row, victims),
        ]
        for row in rows
    ]
    return Table(_file_name(first), f"{first.measure} (%)", header, body, 4, _notes(results, rows), leads=True)


def by_strength(results: Results, rows: list[Row]) -> Table:
    first = rows[0]
    victims = results.victims(first.metric, first.score)
    columns = {
        row.strength: row.strength_with_unit if row.unit == "rate" else row.strength_text
        for row in sorted(rows, key=lambda row: row.order()[-2:])
    }
    body: list[list[Cell]] = []
    for series in dict.fromkeys(row.series for row in rows):
        cells = [_scores(results, series._replace(strength=strength), victims) for strength in columns]
        for index, victim in enumerate(victims):
            if any(column[index] != Measure(None, 100) for column in cells):
                names = [series.graph, series.attack, series.threat_model, _marked(results, victim, first.metric)]
                body.append([*names, *(column[index] for column in cells)])
    name = f"{_file_name(first)}_by_{first.unit.removesuffix('_per_target')}"
    title = f"{first.measure} (%) by {first.strength_name.removesuffix(' (%)').lower()}"
    notes = [*_notes(results, rows), *shortfalls(results, rows)]
    return Table(name, title, [*ROW, "Victim", *columns.values()], body, 4, notes)


def _scores(results: Results, row: Row, victims: list[Victim]) -> list[Measure]:
    ranking = results.ranking(row)
    spreads = [entry.accuracy if entry else None for entry in (results.at(row, victim) for victim in victims)]
    return [
        Measure(spread, 100, victim in ranking.best, results.failed_at(row, victim), victim in ranking.partial)
        for victim, spread in zip(victims, spreads, strict=True)
    ]


def _marked(results: Results, victim: Victim, metric: str) -> str:
    return f"{victim}{' †' if results.transfer_only(victim, metric) else ''}"


def _notes(results: Results, rows: list[Row]) -> list[str]:
    metric, rankings = rows[0].metric, [results.ranking(row) for row in rows]
    entries = [entry for row in rows for entry in results.entries_in(row)]
    is_pooled = {entry.accuracy.is_pooled for entry in entries}
    tested = {entry.accuracy.is_pooled for entry in entries if entry.victim in results.ranking(entry.row).best}
    pairs = " or ".join(name for name, kind in (("splits", True), ("a single split's seeds", False)) if kind in tested)
    majority = max((entry.run.record["metrics"].get("majority_rate", 0) for entry in entries), default=0)
    with_test_labels = sorted(
        {
            entry.row.attack
            for entry in entries
            if entry.run.record["attack"].get("reads_test_labels") and not entry.row.clean
        }
    )
    baselines = sorted({str(entry.victim) for entry in entries if entry.is_baseline})
    notes = {
        f"Mean ± half of its {1 - LEVEL:.0%} confidence interval over splits (number of splits).": True in is_pooled,
        "On one split: mean ± standard deviation (number of trainings).": False in is_pooled,
        f"Bold: the best victim under that attack, and those that a paired t-test over {pairs} cannot tell from it "
        f"(two-sided, {LEVEL:.0%}, Holm's correction).": pairs,
        "No victim is marked as best where a test would need more splits or seeds.": any(
            ranking.comparisons and not ranking.best for ranking in rankings
        ),
        "‡ Ran on only some of the row's splits, and is compared with no other.": any(
            each.partial for each in rankings
        ),
        f"Always naming the largest class is right on up to {majority:.1%} of the test nodes.": (
            majority > 0.5 and (metric, rows[0].score) == ("test", "accuracy")
        ),
        "Where a victim ran with several settings, the validation score picked one.": any(
            len(each) > 1 for each in results.entries.values()
        ),
        "† Tested against transferred attacks only, on one graph or more. An adaptive attack may do more harm.": any(
            results.transfer_only(victim, metric) for victim in results.victims(metric)
        ),
        "! Other runs of this cell failed.": any(place in results.picked for place in results.failures),
        f"Where {', '.join(baselines)} has no undefended run, a defended run's baseline stands in.": baselines,
        f"These attacks read test labels: {', '.join(with_test_labels)}.": with_test_labels,
    }
    return [note for note, applies in notes.items() if applies]


def comparisons(results: Results) -> Table:
    body: list[list[Cell]] = []
    for row in sorted({row for row, _ in results.picked}, key=Row.order):
        ranking = results.ranking(row)
        for victim, (gaps, p, corrected) in ranking.comparisons.items():
            if p is not None and corrected is not None:
                pairs = "splits" if results.picked[row, victim].accuracy.is_pooled else "seeds"
                gap = [100 * fmean(gaps), 100 * half_interval(gaps)]
                tests = [Probability(p), Probability(corrected)]
                body.append([*row_labels(row), str(victim), str(ranking.leader), pairs, len(gaps), *gap, *tests])
    header = [*ROW_AND_VICTIM, "Leader", "Paired by", "Pairs", "Gap", "Gap ±", "p", "Corrected p"]
    notes = [
        f"Gap: the points by which the leader is ahead, with half of their {1 - LEVEL:.0%} confidence interval.",
        "p is that of a two-sided paired t-test. Holm's correction is over the comparisons under one attack.",
    ]
    return Table("comparisons", "Each victim against the best", header, body, 5, notes)
