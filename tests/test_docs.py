"""The manual's examples, run as they are written. docs/development.md tells how a page marks its blocks."""

import contextlib
import io
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from commands import command, in_subprocess, records

from graphward.cli.cells import Composer
from graphward.runs.registry import options

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))]
TUTORIALS = [page for page in PAGES if page.startswith("docs/tutorials/")]

_BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@dataclass
class Block:
    is_run: bool
    language: str
    text: str

    @property
    def file(self):
        """The file that a comment on the first line names."""
        named = re.match(r"# ([\w/]+\.(?:py|yaml))\n", self.text)
        return named and Path(named[1])

    @property
    def lines(self):
        return self.text.replace("\\\n", "").splitlines()


def blocks(page):
    return [Block(not marked, language, text) for marked, language, text in _BLOCK.findall((ROOT / page).read_text())]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder from which Python imports, as it does for a reader."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def run_python(block, names):
    """Write a block that is a file, and run one that is not. Returns what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if block.file:
            block.file.parent.mkdir(parents=True, exist_ok=True)
            block.file.write_text(block.text)
        elif block.language == "python":
            exec(block.text, names)
    return printed.getvalue()


def run_line(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "head":
        count, file = arguments
        return "".join(Path(file).read_text().splitlines(keepends=True)[: -int(count)])
    ended = command(Path.cwd(), *arguments, module=program.partition("-")[2] or "run")
    assert ended.status == 0, ended.err
    return ended.err + ended.out


def in_outline(text):
    """Numbers vary with the machine, and the padding of columns with them."""
    return [" ".join(re.sub(r"-?\d+([.,]\d+)*(e-?\d+)?", "0", line).split()) for line in text.splitlines()]


def follow(tutorial):
    """Do each step, and compare each output that the page shows with the real one. Returns the Python names."""
    names, printed = {}, ""
    for block in blocks(tutorial):
        if not block.is_run:
            for arguments in runs_in([block]):
                dry_run(arguments)
        elif block.language == "text":
            for shown in in_outline(block.text):
                pattern = ".*".join(map(re.escape, shown.split("…")))
                assert any(re.fullmatch(pattern, line) for line in in_outline(printed)), f"{shown}\nnot in\n{printed}"
        elif block.language == "bash":
            printed = "".join(map(run_line, block.lines))
        else:
            printed = run_python(block, names)
    return names


def record_of(name):
    (record,) = records(name).values()
    return record


def first_experiment(_):
    transferred, adaptive = (record_of(f"outputs/{name}")["metrics"] for name in ("transferred", "adaptive"))
    assert adaptive["test_accuracy"] < transferred["attacked_accuracy"] < transferred["test_accuracy"]
    assert len(records("outputs/comparison")) == 6


def audit_my_model(names):
    audit = names["audit"]
    assert float(names["accuracy"]) == pytest.approx(audit.accuracy)
    assert audit.accuracy < audit.clean_accuracy - 0.1 and not audit.warnings
    plain, defended = (record_of(f"outputs/{name}")["metrics"] for name in ("plain", "defended"))
    assert plain["clean_accuracy"] == pytest.approx(audit.clean_accuracy)
    assert max(plain["test_accuracy"], defended["test_accuracy"]) < audit.clean_accuracy


def own_graph(_):
    trained, audited = (record_of(f"outputs/{name}")["metrics"] for name in ("fraud", "audit"))
    assert trained["metric"] == "auroc" and trained["test_auroc"] >= 0.8 > audited["test_auroc"]
    rows = [len(Path(name).read_text().splitlines()) for name in ("outputs/audit/risk.csv", "predictions.csv")]
    assert rows == [1001, 1051]
    assert record_of("cleaned")["defense"]["edges_removed"] > 0
    assert "talos + gcn" in Path("outputs/shop/report/index.html").read_text()


def add_a_defense(_):
    transferred, adaptive = (record_of(f"outputs/{name}") for name in ("transferred", "adaptive"))
    assert transferred["methods"]["defense"] == "common_neighbours" and transferred["defense"]["edges_removed"] > 0
    assert transferred["metrics"]["attacked_accuracy"] < transferred["metrics"]["test_accuracy"]
    assert adaptive["metrics"]["test_accuracy"] < transferred["metrics"]["test_accuracy"]


CLAIMS = {
    "first-experiment": first_experiment,
    "audit-my-model": audit_my_model,
    "own-graph": own_graph,
    "add-a-defense": add_a_defense,
}


@pytest.mark.parametrize("page", TUTORIALS)
def test_a_tutorial_runs_as_typed_and_its_claims_hold(folder, monkeypatch, page):
    monkeypatch.setenv("GRAPHWARD_DATA", str(folder / "no_data"))
    CLAIMS[Path(page).stem](follow(page))
    assert not (folder / "no_data").exists()


def has_python(page):
    return page not in TUTORIALS and any(block.is_run and block.language == "python" for block in blocks(page))


@pytest.mark.parametrize("page", list(filter(has_python, PAGES)))
def test_the_python_of_a_page_runs_from_top_to_bottom(folder, real_data, page):
    names = {}
    for block in blocks(page):
        if block.is_run and block.language in ("python", "yaml"):
            for graph in re.findall(r'load\("(cora|citeseer)"', block.text):
                real_data(f"graphs/{graph}.npz", "prognn")
            run_python(block, names)
    if page == "README.md":
        assert names["data"].num_edges < names["attacked"].num_edges > names["purified"].num_edges


def test_the_bare_command_prints_its_summary_and_nothing_else(tmp_path):
    ended = in_subprocess(tmp_path)
    accuracy = dict(re.findall(r"(clean|attacked|defended) +([\d.]+)%", ended.out))
    assert float(accuracy["attacked"]) < min(float(accuracy["clean"]), float(accuracy["defended"]))
    assert (ended.status, ended.err) == (0, "")


# A plan checks each of these apart from the others. A model's settings depend on the dataset.
_CHECKED_TOGETHER = [
    {"dataset", "split"},
    {"attack", "threat", "inductive", "rate_of"},
    {"defense"},
    {"model", "dataset"},
]


def covering(grid):
    """The cells that give some check values that it has not had: about a sum of the grid's axes, not their product."""
    seen, kept = set(), []
    for cell in grid:
        group = {key: re.match(r"\W*(\w+)", key)[1] for key in cell}
        views = set()
        for groups in _CHECKED_TOGETHER:
            elsewhere = set().union(*_CHECKED_TOGETHER) - groups
            views.add(frozenset((key, value) for key, value in cell.items() if group[key] not in elsewhere))
        if not views <= seen:
            seen |= views
            kept.append(cell)
    return kept


def dry_run(line):
    """Compose and check the cells of a command, without their graphs."""
    arguments = [each for each in shlex.split(line) if not each.startswith(("-m", "hydra/launcher", "hydra.launcher"))]
    checks = ("hydra.sweeper.dry_run=true", "hydra.sweeper.check_graphs=false")
    every_cell = Composer.cells
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Composer, "cells", lambda self, grid, *rest: every_cell(self, covering(grid), *rest))
        ended = command(Path.cwd(), "-m", *arguments, *checks)
    assert ended.status == 0, ended.err


def runs_in(some_blocks):
    """The arguments of each `graphward` line."""
    text = "\n".join(line for block in some_blocks if block.language == "bash" for line in block.lines)
    return [" ".join(line.split()) for line in re.findall(r"(?:^|&& )graphward ([^#\n]*)", text, re.MULTILINE)]


def documented_runs():
    """Each preset, and each line outside the tutorials that needs no file of the user's and no other sweeper."""
    lines = {line.removeprefix("-m ") for page in PAGES if page not in TUTORIALS for line in runs_in(blocks(page))}
    lines |= {f"experiment={preset}" for preset in options("experiment")}
    return sorted(
        each for each in lines if not re.search(r"^$|path=|--config-dir|optuna|OVERRIDES|deeprobust|\$", each)
    )


@pytest.mark.parametrize("line", documented_runs())
def test_each_preset_and_documented_run_passes_its_checks(folder, line):
    dry_run(line)


@pytest.mark.parametrize("mistake", ["defense.alpha=0.1,7", "attack.rate=0.1,-1", "model.training.epochs=5,-5"])
def test_a_mistake_in_the_last_cells_of_a_grid_is_still_found(folder, mistake):
    with pytest.raises(AssertionError, match=mistake.partition("=")[0]):
        dry_run(f"dataset=cora,citeseer defense=jaccard,talos {mistake}")
