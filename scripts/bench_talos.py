"""Talos's scores beside the paper's dense formula, and beside its own sketch."""

from functools import partial

import torch
from measure import compare, in_fresh_process, on_device, peak_gigabytes, run_cases, timed_warm
from scipy.stats import spearmanr
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj

from graphward.defenses import Talos
from graphward.graph.adjacency import adjacency
from graphward.graph.walks import spectral_radius

ALPHA = 0.3


def dense_scores(data: Data) -> Tensor:
    """Equations 4, 10 and 11 of the paper, in single precision. The spectral radius is Lanczos's, as ours is."""
    nodes, sets = data.num_nodes, (data.x != 0).float()
    step = ALPHA / spectral_radius(adjacency(data.edge_index, None, nodes))
    walks = torch.linalg.inv(
        torch.eye(nodes, device=sets.device) - step * to_dense_adj(data.edge_index, max_num_nodes=nodes)[0]
    )
    similarity = sets @ sets.T / (sets.shape[1] - (1 - sets) @ (1 - sets).T).clamp(min=1)
    return (walks @ similarity @ walks)[tuple(data.edge_index)]


def measured(name: str, solver: str) -> tuple[float, float, list[float]]:
    data = on_device(name)
    score = dense_scores if solver == "dense" else Talos(alpha=ALPHA, solver=solver).score
    runs = [timed_warm(partial(score, data)) for _ in range(1 if solver == "dense" and name != "cora" else 3)]
    return sorted(run[0] for run in runs)[len(runs) // 2], peak_gigabytes(), runs[0][1].tolist()


def scores(name: str) -> None:
    dense_seconds, dense_memory, dense = in_fresh_process(measured, name, "dense")
    for solver in ("exact", "sketch"):
        took, memory, ours = in_fresh_process(measured, name, solver)
        error = float((torch.tensor(ours) / torch.tensor(dense) - 1).abs().max())
        agreement = (
            f"largest relative error {error:.1e}" if solver == "exact" else f"Spearman {spearmanr(ours, dense)[0]:.4f}"
        )
        compare(
            f"{name}, {solver}",
            took,
            "dense formula",
            dense_seconds,
            f"{memory:.1f} GB against {dense_memory:.1f}; {agreement}",
        )


def cora() -> None:
    scores("cora")


def computers() -> None:
    scores("computers")


if __name__ == "__main__":
    run_cases(cora, computers)
