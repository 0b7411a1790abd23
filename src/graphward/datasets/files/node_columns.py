"""Which columns of a table of nodes are its labels, its split and its features."""

import logging
import re

import numpy as np

from graphward.datasets.files.cells import Cells
from graphward.datasets.files.content import FileContent
from graphward.datasets.files.encoders import Features, feature_spans, read_features
from graphward.datasets.files.labels import text_labels, text_split
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import TextTable, plain_name
from graphward.graph.labels import MASKS, UNKNOWN
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")

# The names, in words, of columns that identify a node, give its class away or belong to a split.
_NO_FEATURE = re.compile(
    r"(.* )?(id|uuid|guid)|index|idx|unnamed \d+|(true |node )?(class|label|target)(s| name| index| idx| code)?"
    r"|ground truth|.* mask|is (train|val|valid|test)|(split|fold)( .*)?"
)
# With fewer labelled nodes, or fewer that stand out, a column could match the labels by chance.
_LEAST_LABELLED, _LEAST_STANDING_OUT = 20, 5
_FEW_VALUES, _MANY_COLUMNS = 100, 100


def describe_nodes(content: FileContent, nodes: TextTable, id_column: int, options: FileOptions) -> None:
    """Fill in labels, split and features."""
    graph = content.graph
    ignored = {nodes.named("dataset.ignore_columns", name) for name in options.ignore_columns}
    if options.label_column in ("label", None):
        label = nodes.find([options.remembered("label_column") or "label"])
    else:
        label = nodes.named("dataset.label_column", str(options.label_column))
    split = nodes.find(["split"])
    if options.label_column is not None and label is not None and label not in ignored:
        graph.labels, content.class_names = text_labels(nodes.columns[label], nodes.where, options)
    if options.label_column is not None:
        is_split = split is not None and split not in ignored
        graph.masks = text_split(nodes, split) if split is not None and is_split else _masks(nodes, ignored, options)

    categories = {nodes.named("dataset.category_columns", name) for name in options.category_columns}
    if (names := options.like.get("features") or options.feature_columns) is not None:
        exact = {name: position for position, name in enumerate(nodes.names)}
        positions = {name: exact[name] if name in exact else nodes.named("Among the features", name) for name in names}
        if label in positions.values() and not options.like:
            raise GraphwardError(f"dataset.feature_columns names {nodes.title(label or 0)}, which holds the labels.")
    else:
        positions = _unasked_features(nodes, {id_column, label, split, *ignored}, categories)
    content.features = read_features(nodes, positions, options, categories)
    if content.features is not None:
        graph.features = content.features.values
        if graph.labels is not None:
            _refuse_copies(nodes, content.features, graph.labels)


def _masks(nodes: TextTable, ignored: set[int], options: FileOptions) -> list[np.ndarray] | None:
    """A split from the columns train_mask, val_mask and test_mask, if it has all three."""
    found = [position for key in MASKS if (position := nodes.find([key])) is not None and position not in ignored]
    cells = Cells(nodes, found, options)
    return [cells.numbers(position) > 0 for position in found] if len(found) == len(MASKS) else None


def _unasked_features(nodes: TextTable, taken: set[int | None], categories: set[int]) -> dict[str, int]:
    positions, left_out = dict[str, int](), []
    for position, name in enumerate(nodes.names):
        if position in taken:
            continue
        words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
        is_row_number = position == 0 and not plain_name(name)  # as pandas and R write unasked
        if position not in categories and (is_row_number or _NO_FEATURE.fullmatch(words)):
            left_out.append(name or "the first column")
        else:
            positions[name if name and name not in positions else f"{name}#{position + 1}"] = position
    if left_out:
        log.info(
            "%s: left out, as named like an id, a label or a split: %s. dataset.feature_columns can ask for them.",
            nodes.path.name,
            ", ".join(left_out),
        )
    return positions


def _refuse_copies(nodes: TextTable, features: Features, labels: np.ndarray) -> None:
    """A column that gives the class away would make a perfect model that is of no use."""
    rows = np.flatnonzero(labels != UNKNOWN)
    _, first, classes = np.unique(labels[rows], return_index=True, return_inverse=True)
    if len(rows) < max(_LEAST_LABELLED, 4 * len(first)):
        return
    values, few = features.values, slice(0, None, len(rows) // 100 + 1)
    # Of thousands of words, only those that seem constant within each class need a closer look.
    is_suspect = (values[rows[few]] == values[rows[first][classes[few]]]).all(0)
    spans, _ = feature_spans(features.names, features.encoders)
    for name, span in spans.items():
        encoder = features.encoders.get(name, {"kind": "plain"})
        if encoder["kind"] in ("text", "date") or (
            encoder["kind"] == "plain" and not is_suspect[span.start] and len(spans) > _MANY_COLUMNS
        ):
            continue
        block = values[rows, span]
        is_category = encoder["kind"] == "category"
        is_filled = (
            block.any(1) if is_category else block[:, -1] == 0 if encoder.get("gaps") else np.ones(len(rows), bool)
        )
        cells = np.where(is_filled, block.argmax(1) if is_category else block[:, 0], np.inf)
        if _match(cells, classes) or (not is_filled.all() and _match(cells[is_filled], classes[is_filled])):
            raise GraphwardError(
                f"{nodes.path}: column {name!r} copies the labels, so a model would learn nothing else. "
                "Name it in dataset.ignore_columns."
            )


def _match(cells: np.ndarray, classes: np.ndarray) -> bool:
    """Whether a few values decide the class, or the class decides the value, on too many nodes for chance."""
    distinct, codes = np.unique(cells, return_inverse=True)
    if len(cells) < max(_LEAST_LABELLED, 8 * len(distinct)) or len(distinct) > _FEW_VALUES:
        return False
    standing_out = min(len(each) - np.bincount(each).max() for each in (codes, classes))
    pairs = len(np.unique(codes * (classes.max() + 1) + classes))
    return standing_out >= _LEAST_STANDING_OUT and pairs in (len(distinct), len(np.unique(classes)))
