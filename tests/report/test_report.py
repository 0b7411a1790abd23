import copy
import csv
import itertools
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from statistics import fmean, pstdev

import pytest
from commands import FIXED_TALOS, TINY, command, records

from graphward.report.drawing import kinds
from graphward.report.results import Results
from graphward.report.runs import find_runs
from graphward.runs.record import write_record

ODD = "<script>alert(1)</script> =1+1 _%& $x^{$ \\input{f} | [a](b)\n#"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    assert command(folder, *TINY, *FIXED_TALOS, "baselines=false", "paths.cache=cache").status == 0
    (record,) = records(folder).values()
    record["graph"]["unsplit_digest"] = "whole"
    return record


@pytest.fixture
def add(real, tmp_path):
    """Writes a real record with other accuracies, and with other values at the given paths."""
    numbers = itertools.count()

    def write(test=(0.5,), val=0.5, **changes):
        record, number = copy.deepcopy(real), next(numbers)
        record["finished"] = f"{number:04}"
        record["config"]["repeats"] = len(test)
        for part, values in (("test", test), ("val", [val] * len(test))):
            record["metrics"] |= {f"{part}_accuracy": fmean(values), f"{part}_accuracy_std": pstdev(values)}
            record["metrics"][f"{part}_accuracies"] = list(values)
        for path, value in changes.items():
            *parents, key = path.split("__")
            node = record
            for parent in parents:
                node = node[parent]
            node[key] = value
        if record["status"] != "ok":
            record = {key: record[key] for key in ("format", "status", "finished", "methods", "config", "error")}
        write_record(record, tmp_path / "runs" / str(number))

    return write


def report(folder, *arguments, figures=0):
    ended = command(folder, "runs", *arguments, "--max-figures", figures, module="report")
    assert ended.status == 0, ended.err
    return ended


def table(folder, name="accuracy"):
    with (folder / f"runs/report/tables/{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def means(folder, victim="talos + gcn †", name="accuracy"):
    return [float(row[f"{victim} mean"]) for row in table(folder, name)]


def test_validation_picks_among_settings_and_nothing_is_averaged(add, tmp_path):
    add([0.9], val=0.6, config__defense__alpha=0.1)
    add([0.7], val=0.8, config__defense__alpha=0.5)
    report(tmp_path)
    assert means(tmp_path) == [70]
    assert [row["Settings"] for row in table(tmp_path, "settings")] == ["defense.alpha=0.5"]
    assert [row["Picked"] for row in table(tmp_path, "all_settings")] == ["0", "1"]


@pytest.mark.parametrize(
    ("change", "column", "label"),
    [
        ({"graph__digest": "other", "config__split__train": 0.6}, "Graph", "synthetic"),
        ({"graph__digest": "other", "config__dataset__seed": 1}, "Graph", "synthetic dataset.seed=1"),
        ({"graph__digest": "other", "graph__unsplit_digest": "edited", "config__split__seed": 1}, "Graph", "synthetic"),
        ({"config__inductive": True}, "Graph", "synthetic inductive=true"),
        ({"attack__digest": "edited"}, "Attack", "dice"),
        ({"graph__digest": "edited"}, "Graph", "synthetic #"),
        ({"attack__threat": "evasion", "config__threat": "evasion"}, "Threat model", "evasion, transfer"),
        ({"attack__adaptive": True, "config__attack__adaptive": True}, "Threat model", "poisoning, adaptive"),
        ({"config__attack__seed": 1}, "Attack", "dice attack.seed=1"),
    ],
)
def test_graphs_protocols_threats_and_flips_get_rows_of_their_own(add, tmp_path, change, column, label):
    add([0.5])
    add([0.7], **change)
    report(tmp_path)
    adaptive = "attack__adaptive" in change
    found = dict(zip(means(tmp_path, "talos + gcn" if adaptive else "talos + gcn †"), table(tmp_path), strict=True))
    assert found.keys() == {50, 70} and found[70][column].startswith(label) and found[50][column] != found[70][column]


def on_split(seed):
    return {"graph__digest": f"split {seed}", "config__split__seed": seed, "attack__digest": f"flips {seed}"}


def test_splits_pool_and_settings_are_picked_by_their_mean_on_all_of_them(add, tmp_path):
    for seed, (easy, steady) in enumerate([(0.9, 0.7), (0.3, 0.7)]):
        add([0.1], val=easy, config__defense__alpha=0.1, config__attack__seed=seed, **on_split(seed))
        add([0.5 + seed / 5] * (1 + seed), val=steady, config__attack__seed=seed, **on_split(seed))
    add([0.2], val=1, config__defense__alpha=0.9, **on_split(0))
    add([0.99], methods__defense="jaccard", **on_split(0))
    report(tmp_path)
    # With one degree of freedom, t is 12.706.
    assert "| 99.00 (1)‡ | 60.00 ± 127.06 (2 splits) |" in (tmp_path / "runs/report/report.md").read_text()


def test_records_from_before_a_setting_existed_pool_with_later_ones(add, tmp_path):
    add([0.5], graph__unsplit_digest=None, **on_split(0))
    later = {"config__metric": "auto", "config__dataset__nodes_file": None, "metrics__metric": "accuracy"}
    add([0.7], **later, **on_split(1))
    report(tmp_path)
    assert means(tmp_path) == [60] and not (tmp_path / "runs/report/tables/settings.csv").exists()


def test_an_attack_that_made_no_flip_says_so(add, tmp_path):
    add(config__attack__rate=0.1, attack__flips=0)
    add()
    report(tmp_path)
    assert [(row["Rate (%)"], row["Flips made"]) for row in table(tmp_path)] == [("10", "0"), ("25", "75")]
    note = "fewer flips than allowed: synthetic, dice at 10% (poisoning, transfer), 0."
    assert note in (tmp_path / "runs/report/tables/accuracy_by_rate.md").read_text()


def test_each_metric_has_its_own_table_and_picks_by_its_own_validation(add, tmp_path):
    add([0.97])
    for alpha, val, accuracy, auroc in ((0.1, 0.6, 0.9, 0.55), (0.5, 0.8, 0.1, 0.75)):
        scores = {"metrics__test_auroc": auroc, "metrics__test_auroc_values": [auroc], "metrics__val_auroc": val}
        scores |= {"metrics__metric": "auroc", "metrics__val_auroc_values": [val]}
        add(val=accuracy, config__defense__alpha=alpha, **scores)
    assert "Test AUROC (%)" in report(tmp_path).out
    assert means(tmp_path) == [97] and means(tmp_path, name="auroc") == [75]


def test_a_certificate_is_shown(add, tmp_path):
    add([0.6], metrics__certified_accuracy=0.4)
    report(tmp_path)
    assert [means(tmp_path, column, "certified") for column in ("Certified", "Under attack")] == [[40], [60]]


@pytest.mark.parametrize(
    ("key", "column"), [("bits", "Bits per node"), ("radius", "Radius"), ("injected", "Injected nodes")]
)
def test_other_kinds_of_strength_are_columns_too(add, tmp_path, key, column):
    for amount, accuracy in ((0, 0.9), (2, 0.7), (10, 0.4)):
        attack = {"bits": None, "radius": None, "injected": None, "targets": None, key: amount}
        add([accuracy], methods__attack="other", config__attack=attack)
    report(tmp_path)
    assert [row[column] for row in table(tmp_path)] == ["0", "2", "10"] and means(tmp_path) == [90, 70, 40]
    assert means(tmp_path, "10", f"accuracy_by_{key}") == [40]


def test_the_worst_case_is_found_on_each_split_and_then_averaged(add, tmp_path):
    for (attack, accuracies), split in itertools.product({"dice": (0.2, 0.8), "random": (0.6, 0.4)}.items(), (0, 1)):
        add([accuracies[split]], methods__attack=attack, config__rate_of="test_edges", **on_split(split))
    report(tmp_path)
    assert [(float(row["25%"]), row["Splits"]) for row in table(tmp_path, "worst_case")] == [(30, "2")]


def test_each_seed_counts_once_and_only_under_the_newest_code(add, tmp_path):
    add([0.1] * 9, stamp={"code": "old"})
    add([0.2, 0.2])
    add([0.4, 0.6], config__baselines=True, config__threat="poisoning")
    add([0.8], config__seed=2, config__paths__cache="elsewhere")
    assert "1 run(s) whose settings ran again" in report(tmp_path, tmp_path / "runs/1").out
    (row,) = table(tmp_path)
    assert [float(row[f"talos + gcn † {part}"]) for part in ("mean", "std", "n")] == pytest.approx(
        [60, pstdev([40, 60, 80]), 3]
    )


def test_the_papers_layout_with_best_missing_and_failed_cells(add, tmp_path):
    robust = {"methods__defense": "none", "methods__model": "robustgcn"}
    add([0.8, 0.82], methods__attack="none", attack__flips=0)
    add([0.606, 0.614])
    add([0.5, 0.5], **robust)
    add([0.696, 0.705], **{"methods__defense@defense.then": "jaccard"})
    add(status="failed", error="out of memory", config__attack__rate=0.1, **robust)
    report(tmp_path)
    assert (tmp_path / "runs/report/tables/accuracy.md").read_text().splitlines()[2:7] == [
        "| Graph | Attack | Threat model | Rate (%) | Flips made | "
        "robustgcn † | talos + gcn † | talos + jaccard + gcn † |",
        "| --- | --- | --- | --- | ---: | ---: | ---: | ---: |",
        "| synthetic | dice | poisoning, transfer | 0 | 0 | missing | 81.00 ± 1.00 (2) | missing |",
        "|  |  |  | 10 |  | failed | missing | missing |",
        "|  |  |  | 25 | 75 | 50.00 ± 0.00 (2) | 61.00 ± 0.40 (2) | **70.05 ± 0.45 (2)** |",
    ]
    assert [row["Error"] for row in table(tmp_path, "failures")] == ["out of memory"]

    add(config__attack__rate=0.1, **robust)
    report(tmp_path)
    assert not (tmp_path / "runs/report/tables/failures.csv").exists()


def test_a_baseline_stands_in_only_for_a_missing_undefended_run(add, tmp_path):
    baseline = {"metrics__attacked_accuracy": 0.3, "metrics__attacked_accuracy_std": 0}
    add(config__attack__rate=0.1, **baseline)
    add(config__attack__rate=0.2, **baseline)
    add([0.4], config__attack__rate=0.2, methods__defense="none")
    report(tmp_path)
    assert means(tmp_path, "gcn †") == [30, 40]


def test_targeted_runs_have_their_own_table_and_headline(add, tmp_path):
    add([0.9])
    for flips, accuracy in ((1, 0.6), (2, 0.4)):
        attack = {"targets": 10, "flips_per_target": flips}
        add([0.9], methods__attack="nettack", config__attack=attack, metrics__target_accuracy=accuracy)
    report(tmp_path)
    assert means(tmp_path) == [90] and means(tmp_path, name="target_accuracy") == [60, 40]
    assert [row["Flips per target"] for row in table(tmp_path, "target_accuracy")] == ["1", "2"]


def test_foreign_and_damaged_records_are_named_and_left_out(add, tmp_path):
    add()
    add(methods={"dataset": "file", "defense": "talos"})
    add(format=99)
    add(metrics={})
    add()
    (tmp_path / "runs/4/result.json").write_text('{"format": ')
    out = report(tmp_path).out
    assert "1 finished" in out and "1 record(s) of graphward-purify" in out and "3 record(s), damaged" in out


def test_only_failures_still_make_a_report(add, tmp_path):
    add(status="failed", error="")
    assert "0 finished, 1 failed" in report(tmp_path, figures=5).out


@pytest.mark.parametrize(("folder", "told"), [("nowhere", "is not a folder"), (".", "holds no result.json")])
def test_nothing_to_report_is_one_line(tmp_path, folder, told):
    ended = command(tmp_path, folder, module="report")
    assert ended.status == 1 and told in ended.err and ended.err.count("\n") == 1


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def odd_report(add, tmp_path):
    odd = {"config__name": ODD, "methods__dataset": "=1+1", "methods__model": ODD}
    for rate, alpha in itertools.product((0.1, 0.2), (0.1, 0.3)):
        add(config__attack__rate=rate, config__defense__alpha=alpha, **odd)
    add(status="failed", error=f"@{ODD}", **odd)
    return tmp_path / "runs/report"


def test_odd_text_stays_text_and_no_torch_is_needed(odd_report, tmp_path):
    script = "import sys; from graphward.cli.report import main; main(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "runs", "--max-figures", "1"], cwd=tmp_path, check=True)
    page = Page((odd_report / "index.html").read_text())
    assert "script" not in page.tags and ODD in page.text
    assert page.tags.count("img") == len(list(odd_report.glob("figures/*.pdf"))) == 3
    assert all(link.startswith(("#", "data:")) for link in page.links)

    cells = {
        cell
        for path in odd_report.glob("tables/*.csv")
        for row in csv.reader(path.read_text().splitlines())
        for cell in row
    }
    assert "'=1+1" in cells and not any(cell.startswith(("=", "@", "+")) for cell in cells)
    assert not re.search(r"<script|[^\\]\[a\]", (odd_report / "report.md").read_text())
    rows = [line for line in (odd_report / "tables/failures.md").read_text().splitlines() if line.startswith("|")]
    assert len({len(re.findall(r"(?<!\\)\|", row)) for row in rows}) == 1
    latex = (odd_report / "tables/accuracy.tex").read_text()
    assert r"\textless{}script\textgreater{}" in latex and r"\_\%\& \$x" in latex and r"\input" not in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_tables_compile_and_fit_the_page(odd_report, add, tmp_path, packages):
    for rate, split in itertools.product(range(1, 60), (0, 1)):
        add([0.5 + split / 10], config__attack__rate=rate / 100, **on_split(split))
    report(tmp_path)
    body = "".join(path.read_text() for path in odd_report.glob("tables/*.tex"))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    )
    ended = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert ended.returncode == 0 and b"Float too large" not in ended.stdout, ended.stdout
    assert "graphicx" not in packages or not re.search(rb"Overfull .hbox \(\d{3}", ended.stdout)


def test_a_heat_map_never_mixes_other_settings(add, tmp_path):
    for solver, alpha, removed in itertools.product(("exact", "sketch"), (0.1, "auto"), (0.1, 0.2)):
        add(config__defense__solver=solver, config__defense__alpha=alpha, config__defense__edges_removed=removed)
    panels = kinds()["alpha_heat_map"].panels(Results(find_runs([tmp_path]).runs))
    assert sorted(panel.title.split()[-1] for panel in panels) == ["defense.solver=exact", "defense.solver=sketch"]


def test_rauc_is_the_area_of_the_worst_case_above_the_mlp(add, tmp_path):
    clean = {"methods__attack": "none", "config__attack__rate": 0}
    add([0.6], **clean, methods__defense="none", methods__model="mlp")
    add([0.8], **clean)
    for attack, accuracies in (("dice", (0.75, 0.79)), ("random", (0.8, 0.4))):
        for rate, accuracy in zip((0.05, 0.15), accuracies, strict=True):
            add(
                [accuracy],
                methods__attack=attack,
                config__attack__rate=rate,
                attack__flips=round(300 * rate),
                graph__edges=300,
            )
    report(tmp_path)
    (row,) = table(tmp_path, "robustness")
    # 0.8 to 0.75 at 5%, level until the steeper attack crosses it at 6.25%, then down to the MLP at 10%.
    area = 0.05 * 0.175 + 0.0125 * 0.15 + 0.0375 * 0.075
    assert float(row["RAUC"]) == pytest.approx(area / (0.15 * 0.4), abs=1e-3)
    assert (float(row["15%"]), row["Victim"]) == (pytest.approx(40), "talos + gcn †")


def test_a_targeted_sweep_gets_its_five_figures(tmp_path):
    settings = ("attack=sga", "attack.targets=20", "defense=guard", "defense.k=5,20", "hydra.sweep.dir=runs")
    assert command(tmp_path, "-m", *TINY, *settings).status == 0
    report(tmp_path, figures=1)
    drawn = {path.stem.removesuffix("-1") for path in (tmp_path / "runs/report/figures").glob("*.png")}
    assert drawn == {name for name in kinds() if name.startswith(("target_", "attacker_"))}
    assert len(drawn) == 5
