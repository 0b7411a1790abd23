"""The tables beside the scores: certificates, single attacks, time, detection, settings and failures."""

from collections import defaultdict
from statistics import fmean

from graphward.report.results import Entry, Place, Results, pooled
from graphward.report.runs import Victim
from graphward.report.statistics import Spread
from graphward.report.table import Cell, Measure, Table
from graphward.report.tables.headings import ROW_AND_VICTIM, row_labels

_DETECTION = {
    "auroc": "AUROC",
    "ks": "KS",
    "separation_rate": "Separation rate",
    "precision": "Precision",
    "recall": "Recall",
    "flips_on_train": "Flips on training nodes",
}


def certified(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *row_labels(entry.row),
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
    return Table("certified", "Certified accuracy (%)", [*ROW_AND_VICTIM, "Certified", "Under attack"], body, 5, notes)


def suite_members(results: Results) -> Table:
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
            body.append([*row_labels(entry.row), str(entry.victim), name, *cells])
    header = [*ROW_AND_VICTIM, "Member", _score_heading(results), "Flips"]
    return Table("members", "Each attack behind a worst case", header, body, 6, list(notes))


def timings(results: Results) -> Table:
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


def detection(results: Results) -> Table:
    body: list[list[Cell]] = [
        [*row_labels(entry.row), str(entry.victim), *(_mean_detection(entry, key) for key in _DETECTION)]
        for entry in _chosen(results)
        if entry.victim.defenses and entry.run.record.get("detection")
    ]
    notes = ["Precision and recall are those of the removed edges, taken as a guess at the inserted ones."]
    return Table(
        "detection", "Telling inserted edges from honest ones", [*ROW_AND_VICTIM, *_DETECTION.values()], body, 5, notes
    )


def _mean_detection(entry: Entry, key: str) -> float | None:
    values = [record.get("detection", {}).get(key) for record in entry.by_split.values()]
    return None if None in values else fmean(values)


def chosen_settings(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *row_labels(entry.row),
            str(entry.victim),
            settings,
            len(results.entries[entry.row, entry.victim]),
            100 * entry.validation,
        ]
        for entry in _chosen(results)
        if (settings := results.settings_of(entry.run))
    ]
    header = [*ROW_AND_VICTIM, "Settings", "Tried", "Validation (%)"]
    return Table("settings", "The settings that the validation score picked", header, body, 5)


def failures(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *row_labels(row),
            str(victim),
            results.settings_of(run),
            str(run.record.get("error", "")).strip().partition("\n")[0],
            str(run.path),
        ]
        for row, victim in sorted(results.failures, key=_order)
        for run in results.failures[row, victim]
    ]
    return Table("failures", "Failed runs", [*ROW_AND_VICTIM, "Settings", "Error", "Record"], body, 5)


def all_settings(results: Results) -> Table:
    body: list[list[Cell]] = [
        [
            *row_labels(entry.row),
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
    header = [*ROW_AND_VICTIM, "Settings", "Picked", "Validation (%)", "Nodes", _score_heading(results)]
    header += ["Undefended (%)", "Record"]
    return Table("all_settings", "Every setting", header, body, 5, csv_only=True)


def _score_heading(results: Results) -> str:
    return "Accuracy (%)" if all(row.score == "accuracy" for row in results.rows) else "Score (%)"


def _chosen(results: Results) -> list[Entry]:
    return [results.picked[place] for place in sorted(results.entries, key=_order)]


def _order(place: Place) -> tuple:
    return place[0].order(), place[1]
