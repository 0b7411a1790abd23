"""Writing a report's files: tables, figures, and the page that holds them all."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphward.report.drawing import kinds, render
from graphward.report.formats import comma_separated, latex, markdown, markdown_text
from graphward.report.results import Results
from graphward.report.runs import Found, find_runs
from graphward.report.table import Table
from graphward.report.tables import tables
from graphward.support.errors import GraphwardError
from graphward.support.files import atomic_write

PAGE = "index.html"

# Lists the files of the last report, so that those that no longer apply go, and nobody else's do.
_MANIFEST = ".files"
_OWN_FILE = re.compile(r"(tables|figures)/[\w-]+\.\w+")


@dataclass(frozen=True)
class Gallery:
    name: str
    title: str
    note: str
    images: list[tuple[str, str]]  # each with its title, and its PNG in Base64


@dataclass(frozen=True)
class Report:
    tables: list[Table]
    remarks: list[str]


def write_report(folders: Sequence[Path], out: Path, max_figures: int) -> Report:
    found = find_runs(folders)
    if not found.runs:
        why = "".join(f" {line}" for line in _left_out(found))
        raise GraphwardError(f"{', '.join(map(str, folders))} holds no result.json of a graphward run.{why}")
    results = Results(found.runs)
    report = Report(list(tables(results)), _remarks(found, results))
    shown = [table for table in report.tables if not table.csv_only]
    title = _title(results, folders)

    files: dict[str, bytes] = {}
    texts = {f"tables/{table.name}.csv": comma_separated(table) for table in report.tables}
    for table in shown:
        texts |= {f"tables/{table.name}.md": markdown(table), f"tables/{table.name}.tex": latex(table)}
    head = [f"# {markdown_text(title)}\n", *(f"{markdown_text(line)}\n" for line in report.remarks)]
    texts["report.md"] = "\n".join([*head, *(texts[f"tables/{table.name}.md"] for table in shown)])
    galleries = list(_galleries(results, max_figures, files))
    pages = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, undefined=StrictUndefined
    )
    page = pages.get_template("page.html.jinja")
    texts[PAGE] = page.render(title=title, remarks=report.remarks, tables=shown, galleries=galleries)
    _replace_files(out, files | {name: text.encode(errors="backslashreplace") for name, text in texts.items()})
    return report


def _galleries(results: Results, limit: int, files: dict[str, bytes]) -> Iterator[Gallery]:
    """Each panel's images are added to `files`."""
    for name, kind in kinds().items():
        panels, images = list(kind.panels(results)), []
        for number, panel in enumerate(panels[:limit], 1):
            rendered = render(panel)
            files |= {f"figures/{name}-{number}.{suffix}": image for suffix, image in rendered.items()}
            images.append((panel.title, base64.b64encode(rendered["png"]).decode()))
        if panels:
            more = f" {limit} of {len(panels):,} are drawn; --max-figures sets how many." if len(panels) > limit else ""
            yield Gallery(name, kind.TITLE, kind.NOTE + more, images)


def _title(results: Results, folders: Sequence[Path]) -> str:
    names = sorted({str(name) for run in results.runs if (name := run.record["config"].get("name")) is not None})
    return ", ".join(names if 0 < len(names) <= 5 else [folder.resolve().name for folder in folders[:5]])


def _remarks(found: Found, results: Results) -> list[str]:
    good = sum(run.ok for run in found.runs)
    remarks = [f"Runs: {good:,} finished, {sum(map(len, results.failures.values())):,} failed."]
    if results.outdated:
        remarks.append(f"Left out: {results.outdated:,} run(s) whose settings ran again with other code or files.")
    return [*remarks, *_left_out(found)]


def _left_out(found: Found) -> Iterator[str]:
    if found.untrained:
        yield f"Left out: {found.untrained:,} record(s) of graphward-purify, which trains no model."
    if paths := found.unreadable:
        examples = ", ".join(map(str, paths[:3])) + (", …" if len(paths) > 3 else "")
        yield f"Left out: {len(paths):,} record(s), damaged or from a later Graphward: {examples}"


def _replace_files(out: Path, files: dict[str, bytes]) -> None:
    manifest = out / _MANIFEST
    earlier = manifest.read_text(encoding="utf-8").split() if manifest.exists() else []
    for name, content in (files | {_MANIFEST: "\n".join(files).encode()}).items():
        with atomic_write(out / name) as file:
            file.write(content)
    for name in filter(_OWN_FILE.fullmatch, set(earlier) - files.keys()):
        (out / name).unlink(missing_ok=True)
