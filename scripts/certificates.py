"""Print the tables of docs/results/certificates.md: `python scripts/certificates.py cora citeseer --caution 0 0.2 0.5`.

Each figure is a mean over inductive splits, on test nodes that the models were trained without.
"""

import argparse
from functools import partial

import pandas as pd
from fill_tables import markdown
from torch_geometric.data import Data

import graphward
from graphward import Budget, Classifier
from graphward.evaluation.certificates import survivors
from graphward.graph.edges import degrees, pairs_of
from graphward.models import APPNP, GCN, MLP, Ballot, Distilled
from graphward.training import Recipe, accuracy

RATES = (0.1, 0.25, 0.5)
REFERENCES = {"gcn": GCN, "appnp": APPNP, "mlp": MLP, "distilled": Distilled}


def fitted(model: object, data: Data) -> Classifier:
    recipe = Recipe() if model is GCN else Recipe(input_step=0.25)  # as in conf/model
    return Classifier(model, recipe=recipe, metric="accuracy").fit(data, without=data.test_mask)


def certified(classifier: Classifier, data: Data) -> dict[str, float]:
    test = data.test_mask
    right = classifier.predict(data, test).argmax(1) == data.y[test]
    fewest, degree = classifier.certify(data, test)[right], degrees(pairs_of(data), data.num_nodes)[test][right]
    counts = {"ballot, clean": len(fewest)}
    for rate in RATES:
        counts[f"ε = {rate:.0%}"] = survivors(fewest, Budget(rate=rate, rate_of="test_edges").total(data), True)
    counts |= {"own degree": int((fewest > degree).sum()), "any budget": int(fewest.isinf().sum())}
    return {name: count / len(right) for name, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--splits", nargs="+", type=int, default=[0, 1, 2], help="their seeds")
    parser.add_argument("--caution", nargs="+", type=float, help="compare these settings, in place of other models")
    options, rows = parser.parse_args(), []
    for graph in options.graphs:
        for seed in options.splits:
            data = graphward.load(graph, split="inductive", split_seed=seed)
            for caution in options.caution or ():
                classifier = fitted(partial(Ballot, caution=caution), data)
                rows.append({"graph": graph, "caution": f"{caution:g}"} | certified(classifier, data))
            if not options.caution:
                others = {
                    name: accuracy(fitted(model, data).predict(data), data.y, data.test_mask)
                    for name, model in REFERENCES.items()
                }
                rows.append({"graph": graph} | others | certified(fitted(Ballot, data), data))
    print(
        markdown(100 * pd.DataFrame(rows).groupby(["graph", "caution"][: 1 + bool(options.caution)], sort=False).mean())
    )


if __name__ == "__main__":
    main()
