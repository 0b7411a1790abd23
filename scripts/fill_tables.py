"""Write the manual's tables of results from records: `python scripts/fill_tables.py outputs`.

A table goes between `<!-- NAME -->` and `<!-- end -->`, where NAME is one of the functions below. The commands
that make its records stand beside it. A table whose folder is absent is left as it is.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from graphward.report.results import Results
from graphward.report.robustness import robustness, robustness_of_test_edges
from graphward.report.runs import Run, find_runs

SCRIPTS = Path(__file__).parent
ROW = ["dataset", "attack", "rate"]
GRAPH_ORDER = ["cora", "citeseer", "photo", "computers"]
TABLES: dict[str, tuple[str, Callable[[Path], pd.DataFrame]]] = {}


def table(folder: str) -> Callable:
    def register(make: Callable[[Path], pd.DataFrame]) -> Callable:
        TABLES[make.__name__] = (folder, make)
        return make

    return register


def records(folder: Path) -> pd.DataFrame:
    """One row for each run, with accuracies in percent."""
    frame = pd.json_normalize([run.record for run in find_runs([folder]).runs if run.ok])
    accuracies = frame.filter(regex=r"^metrics\..*accuracy$").rename(columns=lambda name: name.split(".")[1]) * 100
    rate = (100 * frame.get("config.attack.rate", pd.Series(0, frame.index)).fillna(0)).round().astype(int)
    return frame.join(accuracies).assign(
        dataset=frame["methods.dataset"],
        attack=frame["methods.attack"].where(frame["attack.flips"] > 0, "none"),
        rate=rate,
        defense=frame["methods.defense"],
        model=frame["methods.model"],
        victim=frame["methods.defense"] + "+" + frame["methods.model"],
    )


def with_alpha(frame: pd.DataFrame) -> pd.DataFrame:
    alpha = frame["config.defense.alpha"].map(", α = {:g}".format, na_action="ignore").fillna("")
    return frame.assign(defense=frame.defense + alpha)


def mean_table(frame: pd.DataFrame, rows: list[str], column: str, value: str = "test_accuracy") -> pd.DataFrame:
    def position(level: pd.Index) -> pd.Index:
        names = ["none", *GRAPH_ORDER]
        return level.map(lambda each: str(names.index(each)) if each in names else each)

    return frame.pivot_table(value, rows, column).sort_index(key=position).sort_index(axis=1, key=position)


def with_variants(frame: pd.DataFrame) -> pd.DataFrame:
    """Marks the two victims that run a second time, with other settings."""
    tuned = (frame.defense == "jaccard") & (frame.get("config.defense.threshold") == "auto")
    narrow = (frame.model == "midgcn") & (frame["config.model.hidden"] == 16)
    return frame.assign(variant=pd.Series("", frame.index).mask(tuned, "tuned ").mask(narrow, "narrow "))


def beside_the_paper(folder: Path, tables: list[str], rows: list[str], column: str) -> pd.DataFrame:
    """Ours, and the paper's in brackets. Ours is bold where Talos is more than 2 points under the paper."""
    paper = pd.read_csv(SCRIPTS / "talos_published.csv", comment="#", dtype={"table": str})
    paper = paper[paper.table.isin(tables)].melt(["table", "dataset", "attack", "victim"], None, "rate", "paper")
    paper["rate"] = paper.rate.astype(int)
    ours = with_variants(records(folder))
    clean = ours[ours.rate == 0]
    ours = pd.concat([ours[ours.rate > 0], *(clean.assign(attack=attack) for attack in paper.attack.unique())])
    both = ours.merge(paper, on=[*ROW, "victim"])
    both["victim"], both["defense"] = both.variant + both.victim, both.variant + both.defense
    both["paper"] = both.paper.where(both.variant != "tuned ")
    mine = mean_table(both, rows, column)
    theirs = mean_table(both, rows, column, "paper").reindex_like(mine)
    short = both.assign(gap=(both.paper - both.test_accuracy > 2) & (both.defense == "talos"))
    marks = (mean_table(short, rows, column, "gap") > 0).map(lambda gap: "**" * gap)
    brackets = theirs.map(lambda each: "" if pd.isna(each) else f" ({each:.1f})")
    return (marks + mine.map("{:.1f}".format) + marks + brackets).where(mine.notna())


@table("talos")
def table2(folder: Path) -> pd.DataFrame:
    victims = ["none+gcn", "jaccard+gcn", "svd+gcn", "none+robustgcn", "none+gnnguard", "none+prognn", "talos+gcn"]
    return beside_the_paper(folder, ["2"], ROW, "victim").reindex(columns=[*victims, "tuned jaccard+gcn"])


@table("talos")
def table4(folder: Path) -> pd.DataFrame:
    both = beside_the_paper(folder, ["4"], ["dataset", "model", "defense"], "rate")
    return both.drop("tuned jaccard", level="defense", errors="ignore")


@table("talos")
def midgcn(folder: Path) -> pd.DataFrame:
    both = beside_the_paper(folder, ["2", "B1"], ["dataset", "attack", "victim"], "rate")
    return both[both.index.isin(["none+midgcn", "narrow none+midgcn", "talos+gcn"], "victim")]


@table("talos_fixed")
def fixed_cut(folder: Path) -> pd.DataFrame:
    return mean_table(records(folder), ["dataset", "defense"], "rate")


@table("crowding")
def crowding(folder: Path) -> pd.DataFrame:
    frame = records(folder)
    frame["flips at a node"] = frame["config.attack.flips_per_node"].map("{:g}".format, na_action="ignore")
    return mean_table(frame.fillna({"flips at a node": "any"}), ["flips at a node"], "attack.flips_per_gradient")


@table("talos_table3")
def table3(folder: Path) -> pd.DataFrame:
    frame = records(folder)
    frame["seconds"] = frame["seconds.defense"] + frame["seconds.train"] / frame["config.repeats"]
    return mean_table(frame, ["victim"], "dataset", "seconds")


@table("talos_second_order")
def second_order(folder: Path) -> pd.DataFrame:
    return mean_table(records(folder), ["defense"], "rate")


@table("talos_pubmed")
def pubmed(folder: Path) -> pd.DataFrame:
    return mean_table(records(folder), ["victim"], "rate")


@table("talos_separation")
def separation(folder: Path) -> pd.DataFrame:
    frame = with_alpha(records(folder)).set_index(["dataset", "defense"])
    frame = frame.filter(regex=r"detection\.(ks|separation_rate|auroc)$")
    return frame.rename(columns=lambda name: name.split(".")[1]).sort_index().map("{:.2f}".format)


@table("talos_alpha")
def alpha(folder: Path) -> pd.DataFrame:
    frame = records(folder).query("defense == 'talos' and rate in (0, 25)").rename(columns={"defense.alpha": "alpha"})
    return mean_table(frame, ["rate", "alpha"], "defense.share_removed")


def patched(frame: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    before = frame.pivot_table(["clean_target_accuracy", "attacked_target_accuracy"], rows, sort=False)
    return (
        before.set_axis(["clean", "attacked"], axis=1)
        .join(mean_table(frame, rows, "defense", "target_accuracy"))
        .sort_index()
    )


@table("guard_published")
def guard_published(folder: Path) -> pd.DataFrame:
    return patched(records(folder).assign(attack=lambda frame: frame["config.attack.method"]), ["dataset", "attack"])


@table("guard_attacks")
def guard_attacks(folder: Path) -> pd.DataFrame:
    return patched(records(folder), ["dataset", "model", "attack"])


@table("guard_clean")
def guard_clean(folder: Path) -> pd.DataFrame:
    return mean_table(records(folder), ["dataset", "model"], "defense")


@table("guard_anchors")
def guard_anchors(folder: Path) -> pd.DataFrame:
    frame = with_alpha(records(folder)).rename(columns={"attack.adaptive": "adaptive"})
    return mean_table(frame, ["adaptive", "defense"], "defense.k", "target_accuracy")


def best_on_validation(frame: pd.DataFrame) -> pd.DataFrame:
    """Of the settings that a model ran with, the one that did best on validation nodes of the graph it trained on."""
    frame = frame.assign(setting=frame.filter(like="config.model.").map(str).agg(" ".join, axis=1))
    victim = ["dataset", "config.split.seed", "victim"]
    clean = frame[frame.attack == "none"].set_index([*victim, "setting"]).val_accuracy.rename("clean_val")
    frame = frame.join(clean, on=[*victim, "setting"])
    frame["seen"] = frame.val_accuracy.where(frame["attack.threat"] == "poisoning", frame.clean_val)
    return frame.sort_values(["seen", "setting"]).groupby([*victim, "attack"]).tail(1)


def against_the_target(folder: Path) -> pd.DataFrame:
    """With the points that mend and the best other victim lose from the clean GCN."""
    means = mean_table(best_on_validation(records(folder)), ["dataset", "attack"], "victim")
    means["none+mlp"] = means["none+mlp"].groupby("dataset").transform("max")
    lost = means.rsub(means["none+gcn"].xs("none", level="attack"), axis=0, level="dataset")
    ours, rival = lost["mend+gcn"], lost.drop(columns="mend+gcn").min(axis=1)
    clean = means.index.get_level_values("attack") == "none"
    met = (ours <= (rival.clip(lower=0) / 2).mask(clean, 0.5)).map({True: "yes", False: "no"})
    first = ["none+gcn", "none+mlp"]
    means = means[[*first, *means.columns.difference([*first, "mend+gcn"]), "mend+gcn"]]
    return means.assign(**{"mend loses": ours, "best other loses": rival, "target met": met})


@table("mend_table")
def mend_table(folder: Path) -> pd.DataFrame:
    """With the best that any other victim reaches if its setting is picked by test accuracy, which favours it."""
    others = records(folder).query("defense != 'mend'")
    best = others.groupby(["dataset", "attack", "victim", "config.split.seed"]).test_accuracy.max()
    upper_bound = best.groupby(level=[0, 1, 2]).mean().groupby(level=[0, 1]).max()
    return against_the_target(folder).assign(**{"best other, tuned on test": upper_bound})


@table("mend_unseen")
def mend_unseen(folder: Path) -> pd.DataFrame:
    return against_the_target(folder)


@table("published")
def published(folder: Path) -> pd.DataFrame:
    return mean_table(records(folder), ["dataset", "rate"], "defense")


@table("suite")
def suite(folder: Path) -> pd.DataFrame:
    """With the result of the best gradient member beside the worst case."""
    frame = records(folder)
    is_fixed = frame.get("config.defense.neighbours", pd.Series(0, frame.index)) == 20
    frame["victim"] = frame.victim.mask(is_fixed, "fixed mend+gcn")
    attacked = frame.query("rate > 0").set_index(["dataset", "victim", "rate"])
    members = (
        attacked["attack.members"].map(lambda each: {one["name"]: one["accuracy"] for one in each}).apply(pd.Series)
    )
    members = 100 * members.astype(float)
    clean = frame.query("rate == 0").set_index(["dataset", "victim"]).test_accuracy
    return pd.DataFrame(
        {
            "clean": clean.reindex(attacked.index.droplevel("rate")).to_numpy(),
            "transferred PR-BCD": members["transferred prbcd"],
            "best adaptive gradient attack": members.filter(regex="^[pg]rbcd").min(axis=1),
            "worst case": attacked.test_accuracy,
        }
    ).sort_index(ascending=[False, True, True])


@table("poisoning")
def poisoning(folder: Path) -> pd.DataFrame:
    """Each member's result."""
    members = records(folder).set_index("victim")["attack.members"].sort_index(key=lambda names: names != "none+gcn")
    return pd.DataFrame(
        {victim: {one["name"]: 100 * one["accuracy"] for one in each} for victim, each in members.items()}
    ).rename_axis("member")


@table("robust")
def robust(folder: Path) -> pd.DataFrame:
    return mean_table(records(folder), ["model"], "rate")


@table("audit")
def audit(folder: Path) -> pd.DataFrame:
    worst = robustness_of_test_edges(Results(find_runs([folder]).runs))
    return pd.DataFrame(worst.rows, columns=worst.header).set_index("Victim").drop(columns=["Graph", "Threat"])


def over_splits(runs: list[Run]) -> pd.DataFrame:
    """A row for each victim on each split."""
    splits = sorted({run.split for run in runs})
    tables = [robustness(Results([run for run in runs if run.split == split])) for split in splits]
    frames = [pd.DataFrame(each.rows, columns=each.header) for each in tables if each.rows]
    return pd.concat(frames).drop(columns=["Graph", "Threat"])


@table("rauc")
def rauc(folder: Path) -> pd.DataFrame:
    """The tuned GCN stands apart: a report would pick between it and the default one."""
    runs = [run for run in find_runs([folder]).runs if run.ok]
    tuned = [run for run in runs if run.settings.get("model.dropout") == 0.9]
    floors = [run for run in runs if run.victim.model == "mlp"]
    usual = over_splits([run for run in runs if run.settings.get("model.dropout") != 0.9])
    splits = pd.concat([usual, over_splits(tuned + floors).assign(Victim="tuned gcn")]).groupby("Victim")
    frame = splits.mean()
    spans = splits.RAUC.agg(lambda each: f"{each.mean():.2f} ({each.min():.2f} to {each.max():.2f})")
    return frame.assign(RAUC=spans)


@table("node_threats")
def node_threats(folder: Path) -> pd.DataFrame:
    def transferred(members: list[dict]) -> float:
        return 100 * min(member["accuracy"] for member in members if not member["adaptive"])

    runs = records(folder)
    columns = {"Clean": runs[runs["attack.kind"] == "flips"].groupby("victim").test_accuracy.mean()}
    for kind, title in (("features", "3 bits"), ("injection", "20 nodes")):
        met = runs[runs["attack.kind"] == kind]
        columns[f"{title}, transferred"] = met["attack.members"].map(transferred).groupby(met.victim).mean()
        columns[f"{title}, worst case"] = met.groupby("victim").test_accuracy.mean()
    return pd.DataFrame(columns).sort_values("3 bits, worst case", ascending=False).rename_axis("Victim")


@table("grb")
def grb(folder: Path) -> pd.DataFrame:
    return mean_table(records(folder), ["victim"], "attack").rename_axis("Victim")


def markdown(frame: pd.DataFrame) -> str:
    def text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if pd.isna(cell) else f"{cell:.1f}"
        return str(cell).replace("none+", "").replace(" + ", "+").replace("+", " + ")

    flat = frame.reset_index()
    header = [text(name) if isinstance(name, str) else f"{name:g}" for name in flat.columns]
    rows = [header, ["---"] * len(header), *(map(text, row) for row in flat.astype(object).to_numpy())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main(outputs: Path) -> None:
    def filled(match: re.Match) -> str:
        folder, make = TABLES[match[1]]
        if not (outputs / folder).is_dir():
            return match[0]
        return f"<!-- {match[1]} -->\n{markdown(make(outputs / folder))}<!-- end -->"

    for page in (
        SCRIPTS.parent / "docs" / name
        for name in ("results/reproduction.md", "results/accuracy.md", "results/features-and-injection.md")
    ):
        page.write_text(
            re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", filled, page.read_text("utf-8"), flags=re.S), "utf-8"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
