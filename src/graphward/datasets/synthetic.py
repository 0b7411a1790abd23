"""A generated graph that behaves like a citation network: uneven degrees, homophily and bag-of-words features."""

import math

import numpy as np
from torch_geometric.data import Data

from graphward.datasets.canonical import RawGraph, canonical, require_room
from graphward.support.errors import GraphwardError, check_count, check_number
from graphward.support.folders import PathLike

_WORDS_PER_NODE = 20
# The share of a node's words that come from its class (the rest are noise), and how many more it copies.
_CLASS_SHARE = 0.25
_COPIED_SHARE = 0.25
_MEAN_POPULARITY = 4
# Edges between classes start at a few stray nodes, each drawn to one other class. Spread evenly they would
# average out, and a GCN would be nearly perfect. The share of strays is this times the share of such edges.
_STRAY_FACTOR = 0.8


def generate(
    nodes: int = 2000,
    degree: float = 5,
    homophily: float = 0.85,
    features: int = 300,
    classes: int = 5,
    seed: int = 0,
    largest_component: bool = False,
    root: PathLike | None = None,
) -> Data:
    """A graph with exactly this mean degree and edge homophily, up to rounding.

    `root` is a key of every dataset; this one reads no file.
    """
    classes = check_count("dataset.classes", classes, 2)
    nodes = check_count("dataset.nodes", nodes, classes)
    features = check_count("dataset.features", features, 1)
    edges = round(nodes * check_number("dataset.degree", degree, 0, nodes - 1, ends="(]") / 2)
    within = round(edges * check_number("dataset.homophily", homophily, 0, 1, ends="[]"))
    generator = np.random.default_rng(check_count("dataset.seed", seed))
    require_room(nodes, edges, nodes * features)

    labels = generator.permutation(nodes) % classes
    pairs = _draw_edges(generator, labels, within, edges - within)
    words = _draw_words(generator, labels, pairs, features)
    return canonical(RawGraph(nodes, pairs, words, labels), "synthetic", largest_component)[0]


class _Urn:
    """Draws nodes of a given class in proportion to their popularity, in constant time each."""

    def __init__(self, generator: np.random.Generator, labels: np.ndarray, popularity: np.ndarray) -> None:
        order = np.argsort(labels, kind="stable")
        self.generator, self.labels = generator, labels
        self.tickets = np.repeat(order, popularity[order])
        self.sizes = np.bincount(labels[self.tickets])
        self.starts = self.sizes.cumsum() - self.sizes

    def other_classes(self, nodes: np.ndarray) -> np.ndarray:
        return (self.labels[nodes] + self.generator.integers(1, len(self.sizes), len(nodes))) % len(self.sizes)

    def pair_keys(self, sources: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Find each source a partner in the class given for it, and return the distinct pairs as keys."""
        targets = self.tickets[self.starts[classes] + self.generator.integers(self.sizes[classes])]
        keys = np.minimum(sources, targets) * len(self.labels) + np.maximum(sources, targets)
        keys = np.sort(keys[sources != targets])
        return keys[np.diff(keys, prepend=-1) > 0]

    def top_up(self, keys: np.ndarray, wanted: int, room: int, same_class: bool) -> np.ndarray:
        """Replace the draws that were loops or repeats. The fuller the graph, the more draws a new pair takes."""
        while missing := wanted - len(keys):
            sources = self.generator.choice(self.tickets, 2 * missing * room // (room - len(keys)))
            drawn = self.pair_keys(sources, self.labels[sources] if same_class else self.other_classes(sources))
            fresh = np.setdiff1d(drawn, keys, assume_unique=True)
            keys = np.concatenate([keys, self.generator.permutation(fresh)[:missing]])
        return keys


def _draw_edges(generator: np.random.Generator, labels: np.ndarray, within: int, between: int) -> np.ndarray:
    nodes, sizes = len(labels), np.bincount(labels)
    room_within = int((sizes * (sizes - 1) // 2).sum())
    room_between = nodes * (nodes - 1) // 2 - room_within
    if within > room_within or between > room_between:
        raise GraphwardError(
            f"{nodes:,} nodes in {len(sizes):,} classes have room for {room_within:,} edges within classes and "
            f"{room_between:,} between them, not {within:,} and {between:,}. Lower dataset.degree, or change "
            "dataset.homophily or dataset.classes."
        )
    stray_count = min(math.ceil(_STRAY_FACTOR * nodes * between / max(within + between, 1)), nodes - 1)
    strays, regulars = np.split(generator.permutation(nodes), [stray_count])
    popularity = generator.geometric(1 / _MEAN_POPULARITY, nodes)
    popularity[strays] = 1
    popular, even = _Urn(generator, labels, popularity), _Urn(generator, labels, np.ones(nodes, int))

    # Nodes take turns to start an edge, so that hardly any is isolated.
    starters = np.resize(regulars, within)
    keys_within = popular.pair_keys(starters, labels[starters])
    keys_between = popular.pair_keys(np.resize(strays, between), np.resize(popular.other_classes(strays), between))
    keys = even.top_up(keys_within, within, room_within, True), even.top_up(keys_between, between, room_between, False)
    return np.stack(np.divmod(np.concatenate(keys), nodes))


def _draw_words(generator: np.random.Generator, labels: np.ndarray, pairs: np.ndarray, features: int) -> np.ndarray:
    nodes, classes = len(labels), labels.max() + 1
    shape = (nodes, min(_WORDS_PER_NODE, max(features // 4, 1)))
    # Each class favours its own stretch of the vocabulary.
    topical = ((labels[:, None] + generator.random(shape)) * features / classes).astype(int).clip(max=features - 1)
    words = np.where(generator.random(shape) < _CLASS_SHARE, topical, generator.integers(features, size=shape))

    # Linked papers share more words than their classes explain, which is what similarity defenses rely on.
    copies = generator.poisson(_COPIED_SHARE * shape[1] / np.bincount(pairs.ravel())[pairs.ravel()])
    takers, givers = np.repeat(pairs.ravel(), copies), np.repeat(pairs[::-1].ravel(), copies)
    taken = words[givers, generator.integers(shape[1], size=len(givers))]

    x = np.zeros((nodes, features), np.float32)
    x[np.arange(nodes)[:, None], words] = 1
    x[takers, taken] = 1
    return x
