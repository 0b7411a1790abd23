"""The manual's examples, run as they are written."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest
from commands import command, in_subprocess, records

from graphward.runs.registry import options

ROOT = Path(__file__).parents[1]
MODULES = {
    "graphward": "run",
    "graphward-predict": "predict",
    "graphward-purify": "purify",
    "graphward-report": "report",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_line(folder, line):
    program, *arguments = shlex.split(line)
    ended = command(folder, *arguments, module=MODULES[program])
    assert ended.status == 0, ended.err


def test_from_a_shops_tables_to_an_audited_model_and_its_predictions(tmp_path):
    write_files, in_python = blocks("docs/tutorials/own-graph.md", "python")
    with contextlib.chdir(tmp_path):
        exec(write_files, {})
        exec(in_python, {})
    for line in "".join(blocks("docs/tutorials/own-graph.md", "bash")).replace("\\\n", "").splitlines():
        run_line(tmp_path, line)
    trained, audited = (
        next(iter(records(tmp_path / "outputs" / name).values()))["metrics"] for name in ("fraud", "audit")
    )
    assert trained["metric"] == "auroc" and trained["test_auroc"] >= 0.8 > audited["test_auroc"]
    assert [
        len((tmp_path / name).read_text().splitlines()) for name in ("outputs/audit/risk.csv", "predictions.csv")
    ] == [1001, 1051]
    assert next(iter(records(tmp_path / "cleaned").values()))["defense"]["edges_removed"] > 0
    assert "talos + gcn" in (tmp_path / "outputs/shop/report/index.html").read_text()


@pytest.mark.parametrize(
    "page",
    [
        "docs/guides/classifiers.md",
        "docs/guides/audits.md",
        "docs/guides/features-and-injection.md",
        "docs/guides/certificates.md",
    ],
)
def test_the_python_of_a_page_runs_from_top_to_bottom(tmp_path, page):
    names = {}
    with contextlib.chdir(tmp_path):
        for block in blocks(page, "python"):
            exec(block, names)
    assert names["classifier"].is_fitted


def test_a_defense_of_ones_own(tmp_path):
    (tmp_path / "mine/defense").mkdir(parents=True)
    (tmp_path / "mine/common_neighbours.py").write_text(blocks("docs/guides/extending.md", "python")[0])
    (tmp_path / "mine/defense/common_neighbours.yaml").write_text(blocks("docs/guides/extending.md", "yaml")[0])
    run_line(tmp_path, blocks("docs/guides/extending.md", "bash")[0])
    assert next(iter(records(tmp_path).values()))["methods"]["defense"] == "common_neighbours"


@pytest.mark.parametrize(
    ("page", "written"), [("docs/guides/attacks.md", "adjacency.npz"), ("docs/guides/guard.md", "patch.npz")]
)
def test_python_examples(tmp_path, page, written):
    with contextlib.chdir(tmp_path):
        exec(blocks(page, "python")[0], {})
    assert (tmp_path / written).exists()


def test_the_bare_command_prints_its_summary_and_nothing_else(tmp_path):
    ended = in_subprocess(tmp_path)
    accuracy = dict(re.findall(r"(clean|attacked|defended) +([\d.]+)%", ended.out))
    assert float(accuracy["attacked"]) < min(float(accuracy["clean"]), float(accuracy["defended"]))
    assert (ended.status, ended.err) == (0, "")


@pytest.mark.parametrize("preset", options("experiment"))
def test_each_preset_composes_and_passes_its_checks(tmp_path, preset):
    checks = ("hydra.sweeper.dry_run=true", "hydra.sweeper.check_graphs=false")
    ended = command(tmp_path, "-m", f"experiment={preset}", *checks)
    assert ended.status == 0, ended.err


def documented_runs():
    """The arguments of each `graphward` line in the manual that needs no file of the user's and no other sweeper."""
    pages = [page.relative_to(ROOT) for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))]
    text = "".join(block for page in pages for block in blocks(page, "bash")).replace("\\\n", "")
    lines = {line.strip() for line in re.findall(r"(?:^|&& )graphward ([^#\n]*)", text, re.MULTILINE)}
    return sorted(
        line for line in lines if not re.search(r"^$|path=|--config-dir|optuna|OVERRIDES|deeprobust|\$", line)
    )


@pytest.mark.parametrize("line", documented_runs())
def test_each_documented_run_passes_its_checks(tmp_path, line):
    arguments = [each for each in shlex.split(line) if not each.startswith(("-m", "hydra/launcher", "hydra.launcher"))]
    ended = command(tmp_path, "-m", *arguments, "hydra.sweeper.dry_run=true", "hydra.sweeper.check_graphs=false")
    assert ended.status == 0, ended.err


def test_the_readmes_python_example(real_data):
    real_data("graphs/cora.npz", "prognn")
    names = {}
    exec(blocks("README.md", "python")[-1], names)
    assert names["data"].num_edges < names["attacked"].num_edges > names["purified"].num_edges


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name} links to {target}#{anchor}"
