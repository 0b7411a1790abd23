"""What a sweep adds to each cell, and how long a large report takes."""

import copy
import itertools
import random
import tempfile
from pathlib import Path

from measure import command, run_cases

from graphward.runs.record import FILE_NAME, Record, read_record, write_record

TINY = ["dataset.nodes=200", "model.training.epochs=2", "defense.alpha=0.3", "defense.edges_removed=0.2"]


def records(folder: Path) -> list[Record]:
    return [record for path in folder.rglob(FILE_NAME) if (record := read_record(path.parent))]


def overhead() -> None:
    """Wall time that no record accounts for. The difference between two sweeps leaves out Python's start."""
    few, many = 2, 102
    with tempfile.TemporaryDirectory() as name:
        folder, extra, again = Path(name), {}, {}
        for cells in (few, many):
            sweep = ("-m", *TINY, f"seed=range({cells})", f"name={cells}")
            wall = command(folder, "graphward", *sweep)[0]
            extra[cells] = wall - sum(record["seconds"]["total"] for record in records(folder / f"outputs/{cells}"))
            again[cells] = command(folder, "graphward", *sweep)[0]
    per_cell, per_skip = ((seconds[many] - seconds[few]) / (many - few) for seconds in (extra, again))
    print(f"Local sweep: {per_cell:.3f} s of overhead a cell, after {extra[few] - few * per_cell:.1f} s to start")
    print(f"  start included, over {many} cells: {extra[many] / many:.3f} s a cell")
    print(f"  repeating it once it is finished: {per_skip:.3f} s a cell", flush=True)


def report() -> None:
    """Copies of one real record, with other settings and accuracies, over a grid that fills every kind of figure."""
    shares = [step / 20 for step in range(10)]
    grid = itertools.product(range(5), ("dice", "random"), range(1, 6), ("gcn", "gat"), shares, shares)
    noise = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command(folder, "graphward", *TINY, "repeats=10", "name=real")
        (real,) = records(folder)
        for number, (graph, attack, rate, model, alpha, removed) in enumerate(grid):
            record = copy.deepcopy(real)
            record["methods"] |= {"dataset": f"graph{graph}", "attack": attack, "model": model}
            record["graph"]["digest"] = str(graph)
            record["config"]["attack"]["rate"] = rate / 20
            record["config"]["defense"] |= {"alpha": alpha, "edges_removed": removed}
            for part in ("test", "val"):
                values = [noise.uniform(0.6, 0.8) for _ in range(10)]
                record["metrics"] |= {f"{part}_accuracies": values, f"{part}_accuracy": sum(values) / 10}
            write_record(record, folder / "many" / str(number))
        wall = command(folder, "graphward-report", "many")[0]
        figures = len(list(folder.glob("many/report/figures/*.png")))
    print(f"Report over {number + 1:,} records, with {figures} figures: {wall:.1f} s", flush=True)


if __name__ == "__main__":
    run_cases(overhead, report)
