"""The leading columns, which say what a row of a table is about."""

from graphward.report.rows import Row

ROW = ["Graph", "Attack", "Threat model"]
ROW_AND_VICTIM = [*ROW, "Rate (%) or flips", "Victim"]


def row_labels(row: Row) -> list[str]:
    return [
        row.graph_with_score,
        row.attack,
        row.threat_model,
        row.strength_text if row.counts_flips else row.strength_with_unit,
    ]
