"""On a CUDA GPU: beside the peers on the same GPU, and each method's time and result beside its own on the CPU."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from bench_interfaces import NOT_OURS, Method
from measure import run_cases, timed
from torch_geometric.data import Data

import graphward
from graphward import Classifier, Threat
from graphward.attacks import DICE, Attack
from graphward.models import GCN
from graphward.runs.registry import options
from graphward.threats import Budget
from graphward.training import Recipe

GRAPH, RATE, EPOCHS = os.environ.get("BENCH_GRAPH", "cora_ml"), 0.05, 50
BESIDE_PEERS = {
    "training": ("cora", "photo", "repeats"),
    "pyg": ("networks", "grbcd"),
    "attacks": ("metattack", "prbcd"),
    "audit": ("cora", "pubmed"),
    "talos": ("computers",),
}
# These take minutes on the CPU, or are made of methods that have a row of their own.
LEFT_OUT = ("prognn", "gprgae", "gprgnn_adversarial", "suite")


def peers() -> None:
    for suite, cases in BESIDE_PEERS.items():
        script = Path(__file__).with_name(f"bench_{suite}.py")
        subprocess.run([sys.executable, script, *cases], env=os.environ | {"BENCH_DEVICE": "cuda"}, check=True)


def accuracy_with(method: Method, data: Data) -> float:
    """A model or a defense meets DICE, and an attack meets a GCN."""
    model, recipe, defense, attack = GCN, Recipe(epochs=EPOCHS), None, DICE()
    if method.group == "model":
        model, recipe = method.factory(), replace(Recipe(**method.config()["training"]), epochs=EPOCHS)
    elif method.group == "defense":
        defense = method.factory()()
    else:
        attack = method.factory()()
    threat = Threat(constraint=Budget(rate=RATE)) if isinstance(attack, Attack) else Threat()
    return graphward.evaluate(Classifier(model, defense, recipe=recipe), data, attack, threat).accuracy


def beside_the_cpu(group: str) -> None:
    data = graphward.load(GRAPH)
    print(f"\n| `{group}=` | CPU | GPU | Accuracy, CPU | Accuracy, GPU |\n{'|---' * 5}|")
    for method in (Method(group, name) for name in options(group) if not name.startswith(NOT_OURS + LEFT_OUT)):
        on_cpu, on_gpu = (partial(accuracy_with, method, data.clone().to(device)) for device in ("cpu", "cuda"))
        on_gpu()  # loads its kernels
        (cpu_seconds, cpu_accuracy), (gpu_seconds, gpu_accuracy) = timed(on_cpu), timed(on_gpu)
        times = f"{cpu_seconds:.2g} s | {gpu_seconds:.2g} s"
        print(f"| `{method.name}` | {times} | {cpu_accuracy:.1%} | {gpu_accuracy:.1%} |", flush=True)


def models() -> None:
    beside_the_cpu("model")


def defenses() -> None:
    beside_the_cpu("defense")


def attacks() -> None:
    beside_the_cpu("attack")


if __name__ == "__main__":
    if torch.cuda.is_available():
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {torch.get_num_threads()} CPU threads")
        run_cases(peers, models, defenses, attacks)
    else:
        print("There is no CUDA device, so nothing was measured.")
