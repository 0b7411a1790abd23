"""Each node's risk: the fewest flips found that change its predicted class. It needs no label."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch_geometric.data import Data

from graphward.attacks.siege.attack import Siege
from graphward.classifiers import Classifier
from graphward.graph.edges import arc_keys, arcs_of, degrees, pairs_of, positions
from graphward.graph.labels import without_labels
from graphward.support.cache import NO_CACHE, Arrays, Cache
from graphward.support.fingerprint import code_digest
from graphward.threats import Budget, Threat

if TYPE_CHECKING:
    import pandas as pd

# A node gets up to twice its degree in flips and this many more, but never more than the most.
_SPARE_FLIPS, _MOST_FLIPS = 10, 500


def risk_table(classifier: Classifier, data: Data, threat: Threat, cache: Cache = NO_CACHE) -> "pd.DataFrame":
    """A row for each node, by number. `flips` is missing where none were found, or the goal does not concern it.

    `inserted` and `deleted` list the flips as (source, target). `alone` tells that they were checked without any
    other node's flips in the graph, and not beside a few that lie far away.
    """
    import pandas as pd

    graph, siege = without_labels(data), Siege(labels="predicted")
    threat = replace(threat, knowledge="adaptive", goal=replace(threat.goal, targets=None, metric="accuracy"))
    threat = replace(threat, constraint=Budget(local=threat.constraint.local))
    with siege.cache_entry(classifier, graph, threat, cache, ["risk", code_digest(risk_table)]) as entry:
        if (found := entry.read()) is None:
            entry.write(found := _search(siege, classifier, graph, threat))
    table = pd.DataFrame({"predicted": found["predicted"]}).rename_axis("node")
    for name in ("flips", "becomes"):
        table[name] = pd.Series(found[name], index=found["nodes"], dtype="Int64")
    edges: dict[bool, list[list[tuple[int, int]]]] = {kind: [[] for _ in table.index] for kind in (True, False)}
    owners = found["nodes"].repeat(found["flips"]).tolist()
    for node, (source, target), inserted in zip(
        owners, found["edges"].T.tolist(), found["inserted"].tolist(), strict=True
    ):
        edges[inserted][node].append((source, target))
    return table.assign(inserted=edges[True], deleted=edges[False], alone=bool(found["alone"]))


def _search(siege: Siege, classifier: Classifier, graph: Data, threat: Threat) -> Arrays:
    nodes, goal = graph.num_nodes, threat.goal
    with siege.problem(classifier, graph, threat) as problem:
        predicted = classifier.predict(graph).argmax(1).cpu()
        most = (2 * degrees(pairs_of(graph), nodes).cpu() + _SPARE_FLIPS).clamp(max=_MOST_FLIPS)
        found = siege.fewest(problem, predicted, most * goal.concerns(predicted), torch.ones_like(most))
    groups, becomes = found.groups[found.fell], found.becomes[found.fell]
    return {
        "predicted": predicted.numpy(),
        "nodes": groups.victims.numpy(),
        "flips": groups.sizes.numpy(),
        "becomes": becomes.numpy() if goal.target_class is None else np.full(len(groups), goal.target_class),
        "edges": groups.flips.numpy(),
        "inserted": (positions(arc_keys(arcs_of(graph).cpu(), nodes), arc_keys(groups.flips, nodes)) < 0).numpy(),
        "alone": np.array(found.alone),
    }
