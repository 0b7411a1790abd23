"""`siege` and the suite against a GCN at 5%, beside PyG's PR-BCD on the same model. All read the test labels."""

import torch
from measure import compare, in_fresh_process, on_device, peak_gigabytes, run_cases, timed, timed_warm
from torch_geometric.contrib.nn import PRBCDAttack
from torch_geometric.data import Data

import graphward
from graphward import Classifier
from graphward.attacks import Siege
from graphward.models import GCN
from graphward.training import accuracy

RATE = 0.05


def beside_pyg(name: str) -> tuple[Classifier, Data]:
    data = on_device(name)
    classifier = Classifier(GCN).fit(data)
    ours, result = timed_warm(lambda: graphward.evaluate(classifier, data, Siege(), rate=RATE))
    peer, attacked = PRBCDAttack(classifier.models[0], block_size=250_000, log=False), data.clone()
    torch.manual_seed(0)
    inputs = (data.x, data.edge_index, data.y, len(result.perturbation), data.test_mask.nonzero().flatten())
    theirs, (attacked.edge_index, _) = timed_warm(lambda: peer.attack(*inputs))
    left = accuracy(classifier.predict(attacked), data.y, data.test_mask)
    note = f"accuracy {result.clean_accuracy:.1%} to {result.accuracy:.1%}, and PyG {left:.1%}"
    compare(f"siege on {name}", ours, "PyG's PR-BCD", theirs, note)
    return classifier, data


def cora() -> None:
    classifier, data = beside_pyg("cora")
    seconds, audit = timed(lambda: graphward.audit(classifier, data, RATE))
    print(
        f"the suite on cora: {seconds:.3g} s; accuracy {audit.accuracy:.1%}; risk {timed(lambda: audit.risk)[0]:.3g} s"
    )


def pubmed() -> None:
    beside_pyg("pubmed")


def _generated(nodes: int) -> str:
    data = graphward.load("synthetic", nodes=nodes)
    classifier = Classifier(GCN).fit(data)
    seconds, result = timed(lambda: graphward.evaluate(classifier, data, Siege(), rate=RATE))
    accuracies = f"accuracy {result.clean_accuracy:.1%} to {result.accuracy:.1%}"
    return f"siege on {nodes:,} nodes: {seconds:.3g} s, {peak_gigabytes():.1f} GB; {accuracies}"


def large() -> None:
    print(in_fresh_process(_generated, 200_000))


if __name__ == "__main__":
    run_cases(cora, pubmed, large)
