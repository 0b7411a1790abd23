"""The flips that an attack really made, which may be far fewer than its strength allows."""

from collections.abc import Iterable

from graphward.report.results import Results
from graphward.report.rows import Row

_NEARLY_ALL = 0.9
_MOST_NAMED = 8


def _attacks(results: Results, row: Row) -> list[dict]:
    return [record["attack"] for entry in results.entries_in(row) for record in entry.by_split.values()]


def flips_made(results: Results, row: Row) -> int | str | None:
    """A range, where they differ between the row's splits or victims."""
    counts = {attack["flips"] for attack in _attacks(results, row)} if row.counts_flips else set()
    return f"{min(counts)} to {max(counts)}" if len(counts) > 1 else next(iter(counts), None)


def falls_short(results: Results, row: Row) -> bool:
    attacks = _attacks(results, row) if row.counts_flips and row.strength != 0 else []
    return any(attack["flips"] < max(1, _NEARLY_ALL * attack["budget"]) for attack in attacks)


def shortfalls(results: Results, rows: Iterable[Row]) -> list[str]:
    """A note for the tables that show only the strength that was allowed."""
    short = [f"{row.title()}, {flips_made(results, row)}" for row in rows if falls_short(results, row)]
    more = f"; and {len(short) - _MOST_NAMED} more" if len(short) > _MOST_NAMED else ""
    return [f"These attacks made fewer flips than allowed: {'; '.join(short[:_MOST_NAMED])}{more}."] if short else []
