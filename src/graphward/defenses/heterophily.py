"""Purifiers take an edge between unlike nodes for a bad one. On a heterophilous graph that needs evidence first."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.defenses.judges import Judge, Verdict
from graphward.defenses.selection import CLEAR_ERRORS
from graphward.graph.edges import pairs_of
from graphward.graph.homophily import homophily_above_chance, labelled_ends
from graphward.graph.labels import UNKNOWN

# From 0 for random wiring to 1. Citation graphs stay above this under attacks on a quarter of their edges.
_LEAST_HOMOPHILY, _ENOUGH_EDGES = 0.15, 20
_PLENTY_OF_EDGES, _LEAST_SKILL = 60, 0.25


def is_heterophilous(data: Data, judge: Judge) -> bool:
    """By the edges of the validation nodes, since poisoning gathers at the training nodes."""
    pairs = pairs_of(data)
    pairs = pairs[:, data.val_mask[pairs].any(0)]
    labelled, homophily = labelled_ends(pairs, data.y).shape[1], homophily_above_chance(pairs, data.y)
    if labelled < _PLENTY_OF_EDGES and (guessed := _by_guessed_labels(data, judge, pairs)) is not None:
        return guessed < _LEAST_HOMOPHILY
    return homophily is not None and labelled >= _ENOUGH_EDGES and homophily < _LEAST_HOMOPHILY


def _by_guessed_labels(data: Data, judge: Judge, pairs: Tensor) -> float | None:
    """Homophily with labels guessed from the features, divided by the guesses' skill to undo their errors."""
    guesses = judge.ridge(judge.features[judge.train], judge.features).argmax(1)
    val = data.val_mask.nonzero().flatten()
    skill = homophily_above_chance(torch.stack([val, val + data.num_nodes]), torch.cat([data.y, guesses]))
    measured = homophily_above_chance(pairs, torch.where(data.y == UNKNOWN, guesses, data.y))
    if skill is None or measured is None or skill < _LEAST_SKILL or pairs.shape[1] < _ENOUGH_EDGES:
        return None
    return measured / skill


def gains_clearly(judge: Callable[[Data], Verdict], given: Data, purified: Data) -> bool:
    gain = judge(given).val_loss - judge(purified).val_loss
    return bool(gain.mean() > CLEAR_ERRORS * gain.std(correction=0) / math.sqrt(len(gain)))
