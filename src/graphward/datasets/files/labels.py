"""Labels and split membership, from text or from arrays."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from graphward.datasets.files.cells import GAPS, MISSING_WORDS
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import Column, TextTable, trimmed
from graphward.graph.labels import UNKNOWN
from graphward.support.errors import GraphwardError

log = logging.getLogger("graphward")

Classes = tuple[np.ndarray, list[str]]

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2})?")
_UNLABELLED = ("unlabelled", "unlabeled", "unk")
_SENTINEL = re.compile(r"-(1|99+|100+)")
_PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2, "": -1}


def text_labels(column: Column, where: Callable[[int], str], options: FileOptions, is_array: bool = False) -> Classes:
    """A class number for each row, and each class's name. Whole numbers count by value, so 1.0 is 1.

    An array's labels were made for a model, so there -1 always means unlabelled and small numbers stay class numbers.
    """
    words, codes = _distinct(pc.utf8_normalize(trimmed(column), "NFC"))
    words = [whole[1] if (whole := _WHOLE_NUMBER.fullmatch(word)) else word for word in words]
    if not {"0", "1"}.isdisjoint(words):
        words = [{"true": "1", "false": "0"}.get(word.lower(), word) for word in words]
    words = _in_one_case(words, codes, where, options)
    given = {"", *(options.setting("missing_labels") or ())}
    given = given if options.setting("label_case") == "exact" else {word.casefold() for word in given}
    unknown = {
        word for word in words if (word if options.setting("label_case") == "exact" else word.casefold()) in given
    }
    if options.setting("missing_labels") is None:
        unknown |= _marks_of_no_label(words, codes, where, is_array)
    names = _class_names(set(words) - unknown, is_array)
    known = options.like.get("classes") or []  # they keep their numbers, even if some do not occur here
    names = known + [name for name in names if name not in known]
    number = {name: index for index, name in enumerate(names)}
    return np.array([number.get(word, UNKNOWN) for word in words], np.int64)[codes], names


def _in_one_case(words: list[str], codes: np.ndarray, where: Callable[[int], str], options: FileOptions) -> list[str]:
    """Each word in the commonest of its spellings. Short ones, such as Co and CO, may well differ in meaning."""
    if options.setting("label_case") == "exact":
        return words
    commonest: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes), kind="stable"):
        word = words[code]
        if (
            commonest.setdefault(word.casefold(), word) != word
            and len(word) <= 2
            and options.setting("label_case") is None
        ):
            raise GraphwardError(
                f"{where(int((codes == code).argmax()))}: the labels {word!r} and {commonest[word.casefold()]!r} could "
                "be one class or two. Set dataset.label_case to ignore or exact."
            )
    return [commonest[word.casefold()] for word in words]


def _marks_of_no_label(words: list[str], codes: np.ndarray, where: Callable[[int], str], is_array: bool) -> set[str]:
    marks = {word for word in words if (word and word.lower() in (*GAPS, *_UNLABELLED)) or _SENTINEL.fullmatch(word)}
    others = set(words) - marks - {""}
    if others == {"1"}:
        marks.discard("-1")  # the two classes -1 and 1
    if not marks:
        return marks
    marked = np.array([word in marks for word in words])[codes]
    listed = ",".join(f"'{mark}'" for mark in sorted(marks))
    is_signed_scale = "-1" in marks and others == {"0", "1"} and not is_array
    if is_signed_scale or not all(word.isdecimal() or word.lower() in ("true", "false") for word in others):
        raise GraphwardError(
            f"{where(int(marked.argmax()))}: the label {listed} could be a class or a missing label. Set "
            f'"dataset.missing_labels=[{listed}]", or "dataset.missing_labels=[]" if it is a class.'
        )
    log.warning(
        "%s: %s node(s) labelled %s count as unlabelled. dataset.missing_labels=[] makes that a class.",
        where(int(marked.argmax())),
        f"{marked.sum():,}",
        listed,
    )
    return marks


def _class_names(labels: set[str], is_array: bool) -> list[str]:
    if not labels or not all(_WHOLE_NUMBER.fullmatch(label) for label in labels):
        return sorted(labels)
    values = sorted(map(int, labels))
    # Small numbers are class numbers already. Others, such as years, would give a model thousands of outputs.
    are_class_numbers = (values[0] >= 0 if is_array else values[0] == 0) and values[-1] < 2 * len(values)
    return list(map(str, range(values[-1] + 1) if are_class_numbers else values))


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
    is_array = path.suffix.lower() != ".mat"  # whose classes count from 1, as a table's may
    return text_labels(pc.take(words, codes), lambda node: f"{path}, node {node}", options, is_array=is_array)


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
