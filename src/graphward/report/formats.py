"""A table as Markdown, CSV and LaTeX. Whatever a cell holds stays text in each."""

import csv
import html
import io
import re
from dataclasses import replace

from graphward.report.table import Cell, Measure, Probability, Table

_ROWS_ON_A_PAGE = 28

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's \\ or a rule, these would be read as its options.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        "†": r"$\dagger$",
        "‡": r"$\ddagger$",
        "…": r"\ldots{}",
    }
)


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", html.escape(one_line(text), quote=False))


def markdown(table: Table) -> str:
    rule = ["---:" if numeric else "---" for numeric in table.numeric()]
    body = [[f"**{text}**" if best else markdown_text(text) for text, best in row] for row in table.shown()]
    lines = [f"| {' | '.join(row)} |" for row in (map(markdown_text, table.header), rule, *body)]
    return "\n\n".join([f"## {markdown_text(table.title)}", "\n".join(lines), *map(markdown_text, table.notes)]) + "\n"


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def latex(table: Table) -> str:
    """Floats that fit a page. What is the same in every row or cell is said once, in the caption."""
    fixed = [index for index in range(table.labels - 1) if len({row[index] for row in table.rows}) == 1]
    facts = [f"{table.header[index]}: {table.rows[0][index]}." for index in fixed if table.rows[0][index]]
    counts = {cell.count for row in table.rows for cell in row if isinstance(cell, Measure) and cell.count}
    notes = table.notes
    if len(counts) == 1:
        (count,) = counts
        notes = [note.replace("(number of", f"(n = {count.split()[0]}") for note in notes]
    caption = " ".join([f"{table.title}.", *facts, *notes])
    kept = [index for index in range(len(table.header)) if index not in fixed]
    narrow = replace(table, header=[table.header[index] for index in kept], labels=table.labels - len(fixed))
    parts = ["% Needs \\usepackage{booktabs}. With graphicx too, a table that is too wide is scaled to fit.\n"]
    for page, start in enumerate(range(0, len(table.rows), _ROWS_ON_A_PAGE), 1):
        rows = [[row[index] for index in kept] for row in table.rows[start : start + _ROWS_ON_A_PAGE]]
        head = (caption, table.name) if page == 1 else (f"{table.title}, continued.", f"{table.name}-{page}")
        parts.append(_latex_float(replace(narrow, rows=rows), *head, counted=len(counts) > 1))
    return "".join(parts)


def _latex_float(table: Table, caption: str, label: str, counted: bool) -> str:
    columns = "".join("r" if numeric else "l" for numeric in table.numeric())
    lines = [
        r"\begin{table}[tp]",
        r"\centering\small",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\label{{tab:{label.replace('_', '-')}}}",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(map(latex_text, table.header)) + r" \\",
    ]
    for index, row in enumerate(table.shown(counted)):
        if index == 0 or (table.labels > 1 and row[table.labels - 2][0]):
            lines.append(r"\midrule")
        cells = (rf"\textbf{{{latex_text(text)}}}" if best else latex_text(text) for text, best in row)
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""])


def comma_separated(table: Table) -> str:
    """Numbers stay numbers, so a measure takes several columns."""
    measures = (cell for row in table.rows for cell in row if isinstance(cell, Measure))
    has_splits = any(cell.spread and cell.spread.is_pooled for cell in measures)
    parts = ("mean", "std", "n", "note", *(("splits", "ci_low", "ci_high") if has_splits else ()))
    header: list[Cell] = [
        f"{name} {part}".strip()
        for name, cell in zip(table.header, table.rows[0], strict=True)
        for part in (parts if isinstance(cell, Measure) else ("",))
    ]
    text = io.StringIO()
    rows = ([value for cell in row for value in _csv_values(cell)[: len(parts)]] for row in (header, *table.rows))
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _csv_values(cell: Cell) -> list[Cell]:
    if isinstance(cell, str):
        # The apostrophe is how a spreadsheet is told that a cell is no formula.
        return [re.sub(r"^(?= ?[=+\-@])", "'", one_line(cell))]
    if not isinstance(cell, Measure):
        return [round(cell, 6) if isinstance(cell, float) and not isinstance(cell, Probability) else cell]
    if (spread := cell.spread) is None:
        return [None, None, 0, cell.text(), 0, None, None]
    marks = {"best": cell.best, "others failed": cell.failed, "fewer splits": cell.partial}
    mean, std, error = (cell.scale * value for value in (spread.mean, spread.std, spread.error))
    interval = [round(mean + side * error, 6) if spread.is_pooled else None for side in (-1, 1)]
    note = "; ".join(word for word, applies in marks.items() if applies)
    return [round(mean, 6), round(std, 6), spread.n, note, len(spread.by_split), *interval]
