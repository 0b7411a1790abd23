"""Every attack, defense, model, loader and the report, in Python and as a command, on a small and a large graph.

Neither graph had a part in tuning. Python's time is the call alone. The command's is from the start of the interpreter
to its end, on an empty cache, with a GCN of one epoch behind an attack or a defense.
"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import networkx
import torch
from hydra import compose, initialize_config_dir
from measure import command, in_fresh_process, peak_gigabytes, run_cases, timed, write_csv
from omegaconf import OmegaConf
from torch_geometric.data import Data

import graphward
from graphward.attacks import Attack
from graphward.defenses import PatchDefense
from graphward.graph.edges import pairs_of
from graphward.runs.plan import THREAT_KEYS
from graphward.runs.registry import configured, options
from graphward.support.folders import CONF
from graphward.training import Recipe, fit

GRAPHS = ("cora_ml", "coauthor_cs")
RATE, EPOCHS = 0.01, 20
BARE = {"attack": "none", "defense": "none", "baselines": "false", "model.training.epochs": 1}
# These replay a file, or are the peer's code.
NOT_OURS = ("none", "file", "published", "deeprobust")
# A recipe around a model and an attack that are timed by themselves.
COMPOSED = ("gprgnn_adversarial",)
# These need a trained victim; bench_audit.py times them.
ADAPTIVE = ("siege", "suite")
# These take many minutes on the large graph.
SMALL_ONLY = {"prognn", "gprgae"}


@dataclass(frozen=True)
class Method:
    group: str
    name: str

    def config(self) -> dict[str, Any]:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            return OmegaConf.to_container(compose("config", [f"{self.group}={self.name}"])[self.group], resolve=True)

    def factory(self) -> Callable[..., Any]:
        return configured(self.group, self.config(), optional=(*THREAT_KEYS, "training"))

    @property
    def epochs(self) -> int:
        return 1 if self.name in SMALL_ONLY else EPOCHS

    def call(self, graph: str) -> Callable[[], Any]:
        data, config, make = graphward.load(graph), self.config(), self.factory()
        if self.group == "model":
            return partial(fit, make, data, Recipe(**config["training"] | {"epochs": self.epochs}))
        method = make()
        if isinstance(method, Attack):
            return partial(method, data, method.budget(data, RATE))
        return partial(method.fit if isinstance(method, PatchDefense) else method, data)

    def arguments(self, graph: str) -> list[str]:
        settings = BARE | {"dataset": graph, self.group: self.name}
        settings |= {"attack.rate": RATE} if "rate" in self.config() else {}
        settings |= {"model.training.epochs": self.epochs} if self.group == "model" else {}
        return [f"{key}={value}" for key, value in settings.items()]


def in_python(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> str:
    return f"{timed(prepare(*arguments))[0]:.2g} s, {peak_gigabytes():.1f} GB"


def as_command(program: str, *arguments: str, folder: str | None = None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        return "{:.1f} s, {:.1f} GB".format(*command(Path(folder or scratch), program, *arguments))


def table(title: str, rows: Iterator[list[str]]) -> None:
    header = [title, *(f"{graph}, {interface}" for graph in GRAPHS for interface in ("Python", "command"))]
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row + [''] * (len(header) - len(row)))} |", flush=True)


def method_rows(group: str) -> Iterator[list[str]]:
    for method in (
        Method(group, name) for name in options(group) if not name.startswith(NOT_OURS + ADAPTIVE + COMPOSED)
    ):
        row = [f"`{method.name}`"]
        for graph in GRAPHS[: 1 if method.name in SMALL_ONLY else None]:
            row += [in_fresh_process(in_python, method.call, graph), as_command("graphward", *method.arguments(graph))]
        yield row


def attacks() -> None:
    table(f"`attack=`, at {RATE:.0%} or on 100 targets", method_rows("attack"))


def defenses() -> None:
    table("`defense=`, with its `auto` search", method_rows("defense"))


def models() -> None:
    table(f"`model=`, {EPOCHS} epochs", method_rows("model"))


def write_formats(graph: str, folder: Path) -> None:
    """With the 200 commonest features, since GraphML and CSV spell out every zero."""
    data = graphward.load(graph)
    x = data.x[:, data.x.count_nonzero(0).topk(200).indices]
    data = Data(x=x, edge_index=data.edge_index, y=data.y)
    write_csv(folder / "csv", data)
    torch.save(data, folder / "graph.pt")
    network = networkx.Graph(pairs_of(data).T.tolist())
    for node, (label, row) in enumerate(zip(data.y.tolist(), x.tolist(), strict=True)):
        network.add_node(node, label=label, **{f"word{index}": value for index, value in enumerate(row)})
    networkx.write_graphml(network, folder / "graph.graphml")
    (folder / "linqs").mkdir()
    lines = (" ".join(map(str, [node, *row, f"class{data.y[node]}"])) for node, row in enumerate(x.tolist()))
    (folder / "linqs/graph.content").write_text("\n".join(lines))
    networkx.write_edgelist(network, folder / "linqs/graph.cites", data=False)


def loading(source: str) -> Callable[[], Any]:
    return partial(graphward.load, source)


def loader_rows() -> Iterator[list[str]]:
    bare = [f"{key}={value}" for key, value in BARE.items()]
    with tempfile.TemporaryDirectory() as name:
        for graph in GRAPHS:
            Path(name, graph).mkdir()
            in_fresh_process(write_formats, graph, Path(name, graph))
        for kind in ("named .npz", "csv", "linqs", "graph.pt", "graph.graphml"):
            row = [kind]
            for graph in GRAPHS:
                source = graph if kind.startswith("named") else f"{name}/{graph}/{kind}"
                dataset = [f"dataset={graph}"] if source == graph else ["dataset=file", f"dataset.path={source}"]
                row += [in_fresh_process(in_python, loading, source), as_command("graphward", *dataset, *bare)]
            yield row


def loaders() -> None:
    table("Loader", loader_rows())


def start() -> None:
    print(f"graphward --help: {as_command('graphward', '--help')}")
    print(f"graphward, on its generated graph: {as_command('graphward')}")
    for graph in GRAPHS:
        with tempfile.TemporaryDirectory() as folder:
            cleaning = as_command("graphward-purify", f"dataset={graph}", "out=cleaned", folder=folder)
            as_command("graphward", f"dataset={graph}", "name=one", folder=folder)
            report = as_command("graphward-report", "outputs/one", folder=folder)
            saved = ("classifier=outputs/one", f"dataset={graph}", "out=predictions.csv")
            predicting = as_command("graphward-predict", *saved, folder=folder)
        print(f"{graph}: graphward-predict {predicting}")
        print(f"{graph}: graphward-purify {cleaning}; graphward-report on one record {report}", flush=True)


if __name__ == "__main__":
    run_cases(start, attacks, defenses, models, loaders)
