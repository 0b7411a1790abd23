"""Purifiers take an edge between unlike nodes for a bad one. On a heterophilous graph that needs evidence first."""

import math
from collections.abc import Callable

from torch_geometric.data import Data

from graphward.defenses.judges import Verdict
from graphward.defenses.selection import CLEAR_ERRORS
from graphward.graph.edges import pairs_of
from graphward.graph.labels import homophily_above_chance, labelled_ends

# From 0 for random wiring to 1. Citation graphs stay above this under attacks on a quarter of their edges.
_LEAST_HOMOPHILY, _ENOUGH_EDGES = 0.15, 20


def is_heterophilous(data: Data) -> bool:
    """By the labelled edges of the validation nodes, since poisoning gathers at the training nodes."""
    pairs = pairs_of(data)
    pairs = pairs[:, data.val_mask[pairs].any(0)]
    homophily = homophily_above_chance(pairs, data.y)
    if homophily is None or labelled_ends(pairs, data.y).shape[1] < _ENOUGH_EDGES:
        return False
    return homophily < _LEAST_HOMOPHILY


def gains_clearly(judge: Callable[[Data], Verdict], given: Data, purified: Data) -> bool:
    gain = judge(given).val_loss - judge(purified).val_loss
    return bool(gain.mean() > CLEAR_ERRORS * gain.std(correction=0) / math.sqrt(len(gain)))
