"""A table as Markdown, CSV and LaTeX. Whatever a cell holds stays text in each."""

import csv
import html
import io
import re

from graphward.report.table import Cell, Measure, Table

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
    columns = "".join("r" if numeric else "l" for numeric in table.numeric())
    lines = [r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"\centering\small"]
    lines += [
        rf"\caption{{{latex_text(' '.join([f'{table.title}.', *table.notes]))}}}",
        rf"\begin{{tabular}}{{{columns}}}",
    ]
    lines += [r"\toprule", " & ".join(map(latex_text, table.header)) + r" \\"]
    for index, row in enumerate(table.shown()):
        if index == 0 or (table.labels > 1 and row[1][0]):
            lines.append(r"\midrule")
        cells = (rf"\textbf{{{latex_text(text)}}}" if best else latex_text(text) for text, best in row)
        lines.append(" & ".join(cells) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def comma_separated(table: Table) -> str:
    """Numbers stay numbers, so a measure takes four columns."""
    header: list[Cell] = [
        f"{name} {part}".strip()
        for name, cell in zip(table.header, table.rows[0], strict=True)
        for part in (("mean", "std", "n", "note") if isinstance(cell, Measure) else ("",))
    ]
    text = io.StringIO()
    rows = ([value for cell in row for value in _csv_values(cell)] for row in (header, *table.rows))
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _csv_values(cell: Cell) -> list[Cell]:
    if isinstance(cell, str):
        # The apostrophe is how a spreadsheet is told that a cell is no formula.
        return [re.sub(r"^(?= ?[=+\-@])", "'", one_line(cell))]
    if not isinstance(cell, Measure):
        return [round(cell, 6) if isinstance(cell, float) else cell]
    if cell.spread is None:
        return [None, None, 0, cell.text()]
    note = "; ".join(word for word, applies in (("best", cell.best), ("others failed", cell.failed)) if applies)
    return [round(cell.scale * cell.spread.mean, 6), round(cell.scale * cell.spread.std, 6), cell.spread.n, note]
