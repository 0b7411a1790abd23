"""Five million nodes from end to end, and each method on a million nodes beside a tenth of that."""

import json
import tempfile
from functools import partial
from pathlib import Path

import torch
from measure import command, in_fresh_process, peak_gigabytes, run_cases, seconds, timed, write_csv
from scipy.sparse.csgraph import reverse_cuthill_mckee

import graphward
from graphward.attacks import DICE, PRBCD
from graphward.defenses import Guard, Jaccard, Mend
from graphward.graph.adjacency import adjacency
from graphward.graph.undirected import to_scipy
from graphward.models import GCN, SAGE, SGC
from graphward.training import Recipe, fit

# Linear work by construction, to show what the memory system alone adds.
CONTROL = "30 bare sparse products"
SIZES = (100_000, 1_000_000)
generated = partial(graphward.load, "synthetic", degree=20, features=100, classes=10)


def write_generated(folder: Path, nodes: int) -> None:
    write_csv(folder, generated(nodes=nodes))


def purify() -> None:
    """The whole `graphward-purify` command with its defaults, from CSV to CSV."""
    times = []
    for nodes in SIZES:
        with tempfile.TemporaryDirectory() as name:
            in_fresh_process(write_generated, Path(name, "graph"), nodes)
            took, peak = command(Path(name), "graphward-purify", "dataset.path=graph", "out=cleaned")
            record = json.loads(Path(name, "cleaned/result.json").read_bytes())
        stages = ", ".join(f"{stage} {value:.0f}" for stage, value in record["seconds"].items())
        print(
            f"{nodes:,} nodes: {took:.1f} s ({stages}), {peak:.1f} GB",
            flush=True,
        )
        times.append(took)
    print(f"Ten times the graph took {times[1] / times[0]:.1f} times as long.")


def five_million() -> None:
    """The `graphward` command: default Talos, then GraphSAGE in batches, then a prediction for every node."""
    graph = "dataset.nodes=5000000 dataset.degree=20 dataset.features=100 dataset.classes=10"
    run = "attack=none defense=talos model=sage model.training.batch_size=1024 model.training.epochs=20 baselines=false"
    with tempfile.TemporaryDirectory() as name:
        took, peak = command(Path(name), "graphward", *graph.split(), *run.split(), "name=large")
        record = json.loads(Path(name, "outputs/large/result.json").read_bytes())
    stages = ", ".join(f"{stage} {value:.0f}" for stage, value in record["seconds"].items())
    print(
        "{nodes:,} nodes, {edges:,} edges:".format(**record["graph"]),
        f"{took:.0f} s ({stages}), {peak:.1f} GB;",
        f"{record['defense']['edges_removed']:,} edges removed; accuracy {record['metrics']['test_accuracy']:.1%}",
        flush=True,
    )


def reordering() -> None:
    """What numbering the nodes for locality does to a sparse product. The classes are this graph's only communities."""
    data = generated(nodes=SIZES[-1])
    matrix, operand = adjacency(data.edge_index, None, data.num_nodes), data.x[:, :32].contiguous()
    orders = {
        "as generated": torch.arange(data.num_nodes),
        "reverse Cuthill-McKee": torch.from_numpy(reverse_cuthill_mckee(to_scipy(matrix), symmetric_mode=True).copy()),
        "by true class": data.y.argsort(),
    }
    for name, order in orders.items():
        renumbered = adjacency(order.argsort()[data.edge_index], None, data.num_nodes)
        print(f"A product of 32 columns, {name}: {seconds(partial(renumbered.times, operand)):.3f} s", flush=True)


def one_method(name: str, nodes: int) -> str:
    took, data = timed(partial(generated, nodes=nodes))
    budget, ten_epochs = data.num_edges // 200, Recipe(epochs=10)
    matrix = adjacency(data.edge_index, None, nodes) if name == CONTROL else None
    work = {
        CONTROL: lambda: [matrix @ data.x[:, :16] for _ in range(30)],
        "DICE at 1%": lambda: DICE()(data, budget).apply(data),
        "PR-BCD at 1%, 2 epochs": lambda: PRBCD(epochs=2, model=GCN(100, 10))(data, budget),
        "Jaccard": lambda: Jaccard(edges_removed=0.2)(data),
        "mend": lambda: Mend(edges_removed=0.2, neighbours=20)(data),
        "GUARD": lambda: Guard().fit(data),
        **{f"{model.__name__}, 10 epochs": partial(fit, model, data, ten_epochs) for model in (GCN, SGC, SAGE)},
    }
    if name != "generator":
        took, _ = timed(work[name])
    return f"{took:.1f} s, {peak_gigabytes():.1f} GB"


def methods() -> None:
    names = ["generator", CONTROL, "DICE at 1%", "PR-BCD at 1%, 2 epochs", "Jaccard", "mend", "GUARD"]
    for name in names + [f"{model}, 10 epochs" for model in ("GCN", "SGC", "SAGE")]:
        print(f"{name}: {'; '.join(in_fresh_process(one_method, name, nodes) for nodes in SIZES)}", flush=True)


if __name__ == "__main__":
    run_cases(five_million, purify, methods, reordering)
