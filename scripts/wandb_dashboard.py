"""Save a W&B workspace for the runs of `logger=wandb`: `python scripts/wandb_dashboard.py ENTITY [--group SWEEP]`.

Needs `pip install 'graphward[dashboard]'` and `wandb login`.
"""

import argparse
import sys

try:
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces
except ModuleNotFoundError:
    sys.exit("Error: The dashboard needs a package. Install it with: pip install 'graphward[dashboard]'")

STAGES = ("load", "attack", "defense", "train")


def dashboard(entity: str, project: str, group: str | None = None) -> workspaces.Workspace:
    validation, victim = panels.SummaryMetric("val_score"), panels.Config("victim")
    rate, alpha, removed = map(panels.Config, ("rate", "defense.alpha", "defense.edges_removed"))
    sections = {
        "Robustness": [
            panels.LinePlot(title="Score against strength, by defense", x="strength", y=["score"], groupby=victim),
            panels.ScatterPlot(title="AUROC of the edge scores", x=rate, y=panels.SummaryMetric("detection/auroc")),
        ],
        "Settings": [
            panels.ScatterPlot(title="Alpha against edges removed (validation)", x=removed, y=alpha, z=validation),
            panels.ParallelCoordinatesPlot(
                columns=[panels.ParallelCoordinatesPlotColumn(each) for each in (rate, alpha, removed, validation)]
            ),
        ],
        "Training": [
            panels.LinePlot(title=curve, x="epoch", y=[f"curves/{curve}"]) for curve in ("train_loss", "val_accuracy")
        ],
        "Time": [
            panels.BarPlot(title="Seconds by stage", metrics=[f"seconds/{stage}" for stage in STAGES], groupby=victim)
        ],
    }
    filters = [workspaces.Summary("status") == "ok", *([workspaces.Metric("Group") == group] if group else [])]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=group or "Graphward",
        sections=[workspaces.Section(name=name, panels=each, is_open=True) for name, each in sections.items()],
        runset_settings=workspaces.RunsetSettings(filters=workspaces.And(*filters)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Save a W&B workspace for Graphward's runs.")
    parser.add_argument("entity", help="your W&B user or team")
    parser.add_argument("--project", default="graphward")
    parser.add_argument("--group", metavar="SWEEP", help="show only the sweep of this name")
    options = parser.parse_args()
    print(dashboard(options.entity, options.project, options.group).save().url)


if __name__ == "__main__":
    main()
