"""Labels and split membership, from text or from arrays."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from graphward.datasets.numeric import MISSING_WORDS
from graphward.datasets.options import FileOptions
from graphward.datasets.table import Column, TextTable, trimmed
from graphward.graph.labels import UNKNOWN
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")

Classes = tuple[np.ndarray, list[str]]

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2})?")
_PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2, "": -1}


def text_labels(column: Column, where: Callable[[int], str], options: FileOptions) -> Classes:
    """A class number for each row, and each class's name. Whole numbers count by value, so 1.0 is 1."""
    words, codes = _distinct(trimmed(column))
    words = [whole[1] if (whole := _WHOLE_NUMBER.fullmatch(word)) else word for word in words]
    unknown = {"", *(options.missing_labels or ())}
    marks = {word for word in words if word.lower() in (*MISSING_WORDS, "-1")}
    if marks and options.missing_labels is None:
        others = set(words) - marks - unknown
        if others == {"1"}:
            marks.discard("-1")  # the two classes -1 and 1
        marked = np.array([word in marks for word in words])[codes]
        listed = ",".join(f"'{mark}'" for mark in sorted(marks))
        if not all(word.isdecimal() for word in others):
            raise GraphwardError(
                f"{where(int(marked.argmax()))}: the label {listed} could be a class or a missing label. Set "
                f'"dataset.missing_labels=[{listed}]", or "dataset.missing_labels=[]" if it is a class.'
            )
        if marks:
            log.warning(
                "%s: %s node(s) labelled %s count as unlabelled. dataset.missing_labels=[] makes that a class.",
                where(int(marked.argmax())),
                f"{marked.sum():,}",
                listed,
            )
        unknown |= marks
    names = _class_names(set(words) - unknown)
    if len({name.casefold() for name in names}) < len(names):
        log.warning("%s and on: some labels differ only in case, and count as different classes.", where(0))
    number = {name: index for index, name in enumerate(names)}
    return np.array([number.get(word, UNKNOWN) for word in words], np.int64)[codes], names


def _class_names(labels: set[str]) -> list[str]:
    if not labels or not all(_WHOLE_NUMBER.fullmatch(label) for label in labels):
        return sorted(labels)
    values = sorted(map(int, labels))
    # Small numbers are class numbers already. Others, such as years, would give a model thousands of outputs.
    return list(map(str, range(values[-1] + 1) if values[0] >= 0 and values[-1] < 2 * len(values) else values))


def array_labels(labels: np.ndarray, num_nodes: int, path: Path, options: FileOptions) -> Classes:
    if labels.shape not in ((num_nodes,), (num_nodes, 1)):
        raise GraphwardError(f"{path}: the labels have shape {labels.shape}, not one for each of {num_nodes:,} nodes.")
    values, codes = np.unique(labels.ravel(), return_inverse=True)
    if values.dtype.kind == "f":
        if (values[~np.isnan(values)] != np.rint(values[~np.isnan(values)])).any():
            raise GraphwardError(f"{path}: the labels must be classes, but some have a fractional part.")
        words = ["" if np.isnan(value) else f"{value:.0f}" for value in values]
    else:
        words = values.astype(str).tolist()
    column = pc.take(words, codes)
    return text_labels(column, lambda node: f"{path}, node {node}", options)


def text_split(table: TextTable, position: int) -> list[np.ndarray] | None:
    words, codes = _distinct(pc.utf8_lower(trimmed(table.columns[position])))
    parts = _PARTS | dict.fromkeys(MISSING_WORDS, -1)
    for code, word in enumerate(words):
        if word not in parts:
            raise GraphwardError(
                f"{table.where(int((codes == code).argmax()))}: the split must be train, val, test or empty, "
                f"not {word!r}. Correct it, or set dataset.ignore_columns=[split]."
            )
    part = np.array([parts[word] for word in words], int)[codes]
    return [part == index for index in range(3)] if (part >= 0).any() else None


def _distinct(column: Column) -> tuple[list[str], np.ndarray]:
    words = pc.unique(column)
    return words.to_pylist(), np.asarray(pc.index_in(column, words))
