"""The tables of a report. The first three follow Tables 2, 4 and 3 of the Talos paper."""

from collections import defaultdict
from collections.abc import Iterator

from graphward.report.results import Entry, Place, Results, Spread
from graphward.report.robustness import robustness, robustness_of_test_edges
from graphward.report.rows import Row
from graphward.report.runs import Victim
from graphward.report.table import Cell, Measure, Table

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
    accuracy = [
        layout(results, metric, rows)
        for metric in ("test", "target")
        if (rows := [row for row in results.rows if row.metric == metric])
        for layout in (_by_victim, _by_strength)
    ]
    kinds = (robustness_of_test_edges, robustness, _members, _time, _detection, _settings, _failures, _all_settings)
    others = [table(results) for table in kinds]
    return (table for table in (*accuracy, *others) if table.rows)


def _by_victim(results: Results, metric: str, rows: list[Row]) -> Table:
    victims = results.victims(metric)
    header = [*_ROW, rows[0].strength_name, *(_marked(results, victim, metric) for victim in victims)]
    body: list[list[Cell]] = [[*_names(row), *_accuracies(results, row, victims)] for row in rows]
    name = "accuracy" if metric == "test" else "target_accuracy"
    return Table(name, f"{metric.capitalize()} accuracy (%)", header, body, 4, _notes(results, metric))


def _by_strength(results: Results, metric: str, rows: list[Row]) -> Table:
    victims = results.victims(metric)
    columns = {row.strength: row.strength_text for row in sorted(rows, key=lambda row: row.order()[-2:])}
    body: list[list[Cell]] = []
    for series in dict.fromkeys(row.series for row in rows):
        cells = [_accuracies(results, series._replace(strength=strength), victims) for strength in columns]
        for index, victim in enumerate(victims):
            if any(column[index] != Measure(None, 100) for column in cells):
                body.append(
                    [*_names(series)[:3], _marked(results, victim, metric), *(column[index] for column in cells)]
                )
    name, unit = ("accuracy_by_rate", "%") if metric == "test" else ("target_accuracy_by_flips", "")
    header = [*_ROW, "Victim", *(text if strength is None else f"{text}{unit}" for strength, text in columns.items())]
    title = f"{metric.capitalize()} accuracy (%) by {'rate' if metric == 'test' else 'flips per target'}"
    return Table(name, title, header, body, 4, _notes(results, metric))


def _accuracies(results: Results, row: Row, victims: list[Victim]) -> list[Measure]:
    spreads = [entry.accuracy if entry else None for entry in (results.at(row, victim) for victim in victims)]
    means = [round(spread.mean, 4) for spread in spreads if spread]
    top = max(means) if len(means) > 1 else None
    return [
        Measure(spread, 100, spread is not None and round(spread.mean, 4) == top, results.failed_at(row, victim))
        for victim, spread in zip(victims, spreads, strict=True)
    ]


def _marked(results: Results, victim: Victim, metric: str) -> str:
    return f"{victim}{' †' if results.transfer_only(victim, metric) else ''}"


def _notes(results: Results, metric: str) -> list[str]:
    entries = [entry for entry in results.picked.values() if entry.row.metric == metric]
    peeking = sorted(
        {
            entry.row.attack
            for entry in entries
            if entry.run.record["attack"].get("reads_test_labels") and not entry.row.clean
        }
    )
    baselines = sorted({str(entry.victim) for entry in entries if entry.is_baseline})
    notes = {
        "Mean ± standard deviation (number of trainings). Bold: the best victim under that attack.": True,
        "Where a victim ran with several settings, validation accuracy picked one.": any(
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


def _members(results: Results) -> Table:
    body: list[list[Cell]] = []
    notes: dict[str, None] = {}
    for entry in _chosen(results):
        attack = entry.run.record["attack"]
        for member in attack.get("members", ()):
            accuracy = None if member["error"] else 100 * member["accuracy"]
            body.append([*_names(entry.row), str(entry.victim), member["name"], accuracy, member["flips"]])
        notes |= dict.fromkeys(f"{entry.victim}: {warning}" for warning in attack.get("warnings", ()))
    header = [*_ANY_ROW, "Member", "Accuracy (%)", "Flips"]
    return Table("members", "Each attack behind a worst case", header, body, 6, list(notes))


def _time(results: Results) -> Table:
    seconds: dict[tuple[Victim, str], list[float]] = defaultdict(list)
    for entry in _chosen(results):
        record = entry.run.record
        if entry.row.metric == "test":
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
        "Mean ± standard deviation (number of cells) over the attacks and rates of the accuracy table.",
        "The defense's time includes any search for its settings, but not the scoring that it found in the cache.",
    ]
    return Table("time", "Seconds to defend and train once", ["Victim", *places], body, 1, notes)


def _detection(results: Results) -> Table:
    body: list[list[Cell]] = [
        [*_names(entry.row), str(entry.victim), *(detection.get(key) for key in _DETECTION)]
        for entry in _chosen(results)
        if entry.victim.defenses and (detection := entry.run.record.get("detection"))
    ]
    notes = ["Precision and recall are those of the removed edges, taken as a guess at the inserted ones."]
    return Table(
        "detection", "Telling inserted edges from honest ones", [*_ANY_ROW, *_DETECTION.values()], body, 5, notes
    )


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
    return Table("settings", "The settings that validation accuracy picked", header, body, 5)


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
            entry.undefended and 100 * entry.undefended.mean,
            str(entry.run.path),
        ]
        for place in sorted(results.entries, key=_order)
        for entry in results.entries[place]
    ]
    header = [*_ANY_ROW, "Settings", "Picked", "Validation (%)", "Nodes", "Accuracy (%)", "Undefended (%)", "Record"]
    return Table("all_settings", "Every setting", header, body, 5, csv_only=True)


def _chosen(results: Results) -> list[Entry]:
    return [results.picked[place] for place in sorted(results.entries, key=_order)]


def _order(place: Place) -> tuple:
    return place[0].order(), place[1]


def _names(row: Row) -> list[str]:
    return [row.graph, row.attack, row.threat_model, row.strength_text]
