"""A generated graph that behaves like a citation network: uneven degrees, homophily and bag-of-words features."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch_geometric.data import Data

from graphward.datasets.canonical import RawGraph, canonical, require_room
from graphward.support.errors import GraphwardError, check_count, check_number
from graphward.support.folders import PathLike

_WORDS_PER_NODE = 20
# The share of a node's words that come from its class (the rest are noise), and how many more it copies.
_CLASS_SHARE = 0.3
_COPIED_SHARE = 0.25
_MEAN_POPULARITY = 4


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
    """Draws nodes in proportion to their popularity, in constant time each."""

    def __init__(self, generator: np.random.Generator, labels: np.ndarray, popularity: np.ndarray) -> None:
        order = np.argsort(labels, kind="stable")
        self.generator, self.labels = generator, labels
        self.tickets = np.repeat(order, popularity[order])
        self.sizes = np.bincount(labels[self.tickets])
        self.starts = self.sizes.cumsum() - self.sizes

    def nodes(self, count: int) -> np.ndarray:
        return self.generator.choice(self.tickets, count)

    def pair_keys(self, sources: np.ndarray, same_class: bool) -> np.ndarray:
        """Find each source a partner, and return the distinct pairs as sorted keys."""
        start, size = self.starts[self.labels[sources]], self.sizes[self.labels[sources]]
        if not same_class:  # the tickets after the class's own, wrapping round
            start, size = start + size, len(self.tickets) - size
        targets = self.tickets[(start + self.generator.integers(size)) % len(self.tickets)]
        keys = np.minimum(sources, targets) * len(self.labels) + np.maximum(sources, targets)
        keys = np.sort(keys[sources != targets])
        return keys[np.diff(keys, prepend=-1) > 0]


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
    popular = _Urn(generator, labels, generator.geometric(1 / _MEAN_POPULARITY, nodes))
    even = _Urn(generator, labels, np.ones(nodes, int))
    # Every node starts one edge while edges last, so that hardly any is isolated.
    edges = within + between
    sources = np.concatenate([generator.permutation(nodes)[:edges], popular.nodes(max(edges - nodes, 0))])
    keys = []
    for same_class, own, room in ((True, sources[:within], room_within), (False, sources[within:], room_between)):
        redraw = partial(_uniform_keys, even, same_class)
        keys.append(_top_up(generator, popular.pair_keys(own, same_class), len(own), room, redraw))
    return np.stack(np.divmod(np.concatenate(keys), nodes))


def _uniform_keys(urn: _Urn, same_class: bool, count: int) -> np.ndarray:
    return urn.pair_keys(urn.nodes(count), same_class)


def _top_up(
    generator: np.random.Generator, keys: np.ndarray, wanted: int, room: int, draw: Callable[[int], np.ndarray]
) -> np.ndarray:
    """Replace the draws that were loops or repeats. The fuller the graph, the more draws a new pair takes."""
    while missing := wanted - len(keys):
        fresh = np.setdiff1d(draw(2 * missing * room // (room - len(keys))), keys, assume_unique=True)
        keys = np.concatenate([keys, generator.permutation(fresh)[:missing]])
    return keys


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
