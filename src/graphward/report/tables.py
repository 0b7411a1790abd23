"""The tables of a report. The first three follow Tables 2, 4 and 3 of the Talos paper."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from statistics import fmean

from graphward.report.flips import flips_made, shortfalls
from graphward.report.results import Entry, Place, Results, pooled
from graphward.report.robustness import robustness, robustness_of_test_edges
from graphward.report.rows import Row
from graphward.report.runs import Victim
from graphward.report.statistics import LEVEL, Spread, half_interval
from graphward.report.table import Cell, Measure, Probability, Table

_ROW = ["Graph", "Attack", "Threat model"]
_ANY_ROW = [*_ROW, "Rate (%) or flips", "Victim"]
_DETECTION = {
    "auroc": "AUROC",
    "ks": "KS",
    "separation_rate": "Separation rate",
    "precision": "Precision",
    "recall": "Recall",
    "flips_on_train": "Flips on training nodes",
}


def tables(results: Results) -> Iterator[Table]:
    """Each metric has tables of its own."""
    main = []
    for _, group in groupby(results.rows, lambda row: (row.metric, row.score)):
        rows = list(group)
        main.append(_by_victim(results, rows))
        for unit in sorted({row.unit for row in rows}):
            main.append(_by_strength(results, [row for row in rows if row.unit == unit]))
    kinds = (_comparisons, robustness_of_test_edges, robustness, _certified, _members, _time, _detection, _settings)
    others = [table(results) for table in (*kinds, _failures, _all_settings)]
    return (table for table in (*main, *others) if table.rows)


def _file_name(row: Row) -> str:
    return row.score if row.metric == "test" else f"target_{row.score}"


def _by_victim(results: Results, rows: list[Row]) -> Table:
    first, one_unit = rows[0], len({row.unit for row in rows}) == 1
    victims = results.victims(first.metric, first.score)
    header = [*_ROW, first.strength_name if one_unit else "Strength", "Flips made"]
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


def _by_strength(results: Results, rows: list[Row]) -> Table:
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
    return Table(name, title, [*_ROW, "Victim", *columns.values()], body, 4, notes)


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
    peeking = sorted(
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
        f"These attacks read test labels: {', '.join(peeking)}.": peeking,
    }
    return [note for note, applies in notes.items() if applies]


def _comparisons(results: Results) -> Table:
    body: list[list[Cell]] = []
    for row in sorted({row for row, _ in results.picked}, key=Row.order):
        ranking = results.ranking(row)
        for victim, (gaps, p, corrected) in ranking.comparisons.items():
            if p is not None and corrected is not None:
                pairs = "splits" if results.picked[row, victim].accuracy.is_pooled else "seeds"
                gap = [100 * fmean(gaps), 100 * half_interval(gaps)]
                tests = [Probability(p), Probability(corrected)]
                body.append([*_names(row), str(victim), str(ranking.leader), pairs, len(gaps), *gap, *tests])
    header = [*_ANY_ROW, "Leader", "Paired by", "Pairs", "Gap", "Gap ±", "p", "Corrected p"]
    notes = [
        f"Gap: the points by which the leader is ahead, with half of their {1 - LEVEL:.0%} confidence interval.",
        "p is that of a two-sided paired t-test. Holm's correction is over the comparisons under one attack.",
    ]
    return Table("comparisons", "Each victim against the best", header, body, 5, notes)


def _certified(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *_names(entry.row),
            str(entry.victim),
            Measure(floor, 100),
            Measure(pooled(entry.runs, "test", "accuracy"), 100),
        ]
        for entry in _chosen(results)
        if (floor := pooled(entry.runs, "certified", "accuracy"))
    ]
    notes = [
        "No attack within the budget can push accuracy below the certified figure. The true worst case lies between "
        "that and the one under this attack.",
        "Mean ± half of its confidence interval over splits, or on one split its deviation (number of values).",
    ]
    return Table("certified", "Certified accuracy (%)", [*_ANY_ROW, "Certified", "Under attack"], body, 5, notes)


def _members(results: Results) -> Table:
    body: list[list[Cell]] = []
    notes: dict[str, None] = {}
    for entry in _chosen(results):
        members = defaultdict(list)
        for attack in (record["attack"] for record in entry.by_split.values()):
            for member in attack.get("members", ()):
                members[member["name"]].append(member)
            notes |= dict.fromkeys(f"{entry.victim}: {warning}" for warning in attack.get("warnings", ()))
        for name, each in members.items():
            cells: list[Cell] = [None, None]
            if not any(member["error"] for member in each):
                cells = [
                    100 * fmean(one.get("score", one["accuracy"]) for one in each),
                    round(fmean(one["flips"] for one in each)),
                ]
            body.append([*_names(entry.row), str(entry.victim), name, *cells])
    header = [*_ANY_ROW, "Member", _score_heading(results), "Flips"]
    return Table("members", "Each attack behind a worst case", header, body, 6, list(notes))


def _time(results: Results) -> Table:
    seconds: dict[tuple[Victim, str], list[float]] = defaultdict(list)
    for entry in _chosen(results):
        for record in entry.by_split.values() if entry.row.metric == "test" else ():
            place = f"{entry.row.graph} ({str(record['versions']['device']).partition(':')[0]})"
            spent = record["seconds"]["defense"] + record["seconds"]["train"] / record["config"]["repeats"]
            seconds[entry.victim, place].append(spent)
    places = sorted({place for _, place in seconds})
    body: list[list[Cell]] = [
        [
            str(victim),
            *(Measure(Spread.of(seconds[victim, place]) if (victim, place) in seconds else None) for place in places),
        ]
        for victim in results.victims()
        if any((victim, place) in seconds for place in places)
    ]
    notes = [
        "Mean ± standard deviation (number of cells) over the splits, attacks and rates of the accuracy table.",
        "The defense's time includes any search for its settings, but not the scoring that it found in the cache.",
    ]
    return Table("time", "Seconds to defend and train once", ["Victim", *places], body, 1, notes)


def _detection(results: Results) -> Table:
    body: list[list[Cell]] = [
        [*_names(entry.row), str(entry.victim), *(_mean_detection(entry, key) for key in _DETECTION)]
        for entry in _chosen(results)
        if entry.victim.defenses and entry.run.record.get("detection")
    ]
    notes = ["Precision and recall are those of the removed edges, taken as a guess at the inserted ones."]
    return Table(
        "detection", "Telling inserted edges from honest ones", [*_ANY_ROW, *_DETECTION.values()], body, 5, notes
    )


def _mean_detection(entry: Entry, key: str) -> float | None:
    values = [record.get("detection", {}).get(key) for record in entry.by_split.values()]
    return None if None in values else fmean(values)


def _settings(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *_names(entry.row),
            str(entry.victim),
            settings,
            len(results.entries[entry.row, entry.victim]),
            100 * entry.validation,
        ]
        for entry in _chosen(results)
        if (settings := results.settings_of(entry.run))
    ]
    header = [*_ANY_ROW, "Settings", "Tried", "Validation (%)"]
    return Table("settings", "The settings that the validation score picked", header, body, 5)


def _failures(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *_names(row),
            str(victim),
            results.settings_of(run),
            str(run.record.get("error", "")).strip().partition("\n")[0],
            str(run.path),
        ]
        for row, victim in sorted(results.failures, key=_order)
        for run in results.failures[row, victim]
    ]
    return Table("failures", "Failed runs", [*_ANY_ROW, "Settings", "Error", "Record"], body, 5)


def _all_settings(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *_names(entry.row),
            str(entry.victim),
            results.settings_of(entry.run),
            int(entry is results.picked[place]),
            100 * entry.validation,
            entry.row.metric,
            Measure(entry.accuracy, 100),
            100 * entry.undefended.mean if entry.undefended else None,
            str(entry.run.path),
        ]
        for place in sorted(results.entries, key=_order)
        for entry in results.entries[place]
    ]
    header = [*_ANY_ROW, "Settings", "Picked", "Validation (%)", "Nodes", _score_heading(results)]
    header += ["Undefended (%)", "Record"]
    return Table("all_settings", "Every setting", header, body, 5, csv_only=True)


def _score_heading(results: Results) -> str:
    return "Accuracy (%)" if all(row.score == "accuracy" for row in results.rows) else "Score (%)"


def _chosen(results: Results) -> list[Entry]:
    return [results.picked[place] for place in sorted(results.entries, key=_order)]


def _order(place: Place) -> tuple:
    return place[0].order(), place[1]


def _names(row: Row) -> list[str]:
    return [
        row.graph_with_score,
        row.attack,
        row.threat_model,
        row.strength_text if row.counts_flips else row.strength_with_unit,
    ]
