"""A table's columns as features. Fitting reads no label, and what it learns is plain data that a classifier can save.

Flags, bags of words and embeddings are features already, and stay as they are. Each other column gets an encoder:

- `number` and `date`: `scale` is a median, a spread, and the mean and deviation after asinh; `gaps` adds a flag.
- `category`: a flag for each of `values`.
- `text`: a flag for each of `words`.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphward.datasets.canonical import require_room
from graphward.datasets.files.cells import Cells
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import Column, TextTable, as_text, trimmed

log = logging.getLogger("graphward")

Encoder = dict[str, Any]

_MOST_CATEGORIES, _MOST_WORDS = 32, 256
_LEAST_ROWS = 20  # to estimate a scale from
_LEAST_BAG = 20  # columns
# Numbers are of one scale if none is larger than this, and no column varies this many times less than the largest.
_MODEST, _SCALE_RATIO = 10, 20
_NAMES_SHOWN = 8


@dataclass
class Features:
    """`names` are the columns that were used, in order. `cells` holds those of them that have an encoder."""

    values: np.ndarray
    names: list[str]
    encoders: dict[str, Encoder]
    cells: pa.Table


def array_table(path: Path, values: np.ndarray) -> TextTable:
    """Its columns are named by their numbers."""
    columns = [pa.chunked_array([column]) for column in np.ascontiguousarray(values.T)]
    return TextTable(path, list(map(str, range(len(columns)))), columns, np.arange(len(values)), unit="node")


def read_features(
    table: TextTable, positions: dict[str, int], options: FileOptions, categories: Collection[int] = ()
) -> Features | None:
    """Encode the columns at these positions, as `options.like` says or else as suits them."""
    cells = Cells(table, [position for position in positions.values() if position not in categories], options)
    numbers: dict[str, np.ndarray] = {}
    if options.like:
        encoders = options.like.get("encoders", {})
    else:
        encoders, numbers = _fit(cells, positions, categories)
    used = {name: position for name, position in positions.items() if encoders.get(name, True)}
    if not options.like:
        _announce(table.path, {name: encoders.get(name, {"kind": "plain"}) for name in positions})
    if not used:
        return None
    encoders = {name: encoders[name] for name in used if name in encoders}
    spans, width = feature_spans(used, encoders)
    require_room(len(table), 0, len(table) * width)
    values = np.empty((len(table), width), np.float32, order="F")
    for name, position in used.items():
        values[:, spans[name]] = _transform(cells, position, encoders.get(name), numbers.pop(name, None))
    return Features(
        values,
        list(used),
        encoders,
        pa.table({name: _portable(cells, used[name], encoders[name]) for name in encoders}),
    )


def feature_spans(names: Iterable[str], encoders: dict[str, Encoder]) -> tuple[dict[str, slice], int]:
    """The features that each of these columns becomes, and how many there are in all."""
    spans, end = {}, 0
    for name in names:
        encoder, start = encoders.get(name, {}), end
        end += len(encoder.get("values") or encoder.get("words") or [0]) + encoder.get("gaps", 0)
        spans[name] = slice(start, end)
    return spans, end


def _fit(
    cells: Cells, positions: dict[str, int], categories: Collection[int]
) -> tuple[dict[str, Encoder], dict[str, np.ndarray]]:
    """The encoders, with an empty one for a column that is of no use; and the numbers of the columns without one."""
    encoders: dict[str, Encoder] = {}
    numbers: dict[str, np.ndarray] = {}
    for name, position in positions.items():
        values = None if position in categories else cells.plain_numbers(position)
        kind = "category" if position in categories else "number" if values is not None else cells.kind(position)
        if kind in ("category", "text"):
            encoders[name] = _fit_text(_words(cells.table.columns[position]), is_category=kind == "category")
            continue
        values = _values(cells, position, kind) if values is None else values
        gaps = np.isnan(values)
        if gaps.all():
            encoders[name] = {}
            continue
        if kind == "date" or gaps.any():
            encoders[name] = {"kind": kind, "scale": None, "gaps": bool(gaps.any())}
        if kind == "date":
            encoders[name]["day_first"] = cells.day_first(position)
        numbers[name] = values.astype(np.float32)
    scaled, weight = _needing_scale(numbers, is_mixed=any(encoders.values()))
    wanted = len(cells.table) >= _LEAST_ROWS if cells.options.scale is None else cells.options.scale
    for name in numbers:
        kind = encoders.get(name, {}).get("kind", "number")
        if kind == "date" or (wanted and name in scaled):
            scale = _fit_scale(_values(cells, positions[name], kind), weight)
            encoders[name] = encoders.get(name, {"kind": kind, "gaps": False}) | {"scale": scale}
    return encoders, {name: values for name, values in numbers.items() if name not in encoders}


def _needing_scale(numbers: dict[str, np.ndarray], is_mixed: bool) -> tuple[set[str], float]:
    """Those columns, and the deviation to give them: beside a bag of words, one of them must not outweigh it."""
    if not numbers:
        return set(), 1
    least, share, size, rms, deviation, is_flag = np.array([_statistics(each) for each in numbers.values()]).T
    is_sparse = (least == 0) & (share <= 0.5) & (size <= _MODEST)
    has_bag = is_sparse.sum() >= _LEAST_BAG
    word_size = _SCALE_RATIO * np.median(size[is_sparse]) if has_bag else 0
    is_word = has_bag & (least >= 0) & (size <= np.where(share <= 0.5, word_size, word_size / 4))
    is_measure = ~is_word & (is_flag == 0)
    varying = deviation[is_measure & (deviation > 0)]
    largest = max(rms.max(), 0.1)
    if not (is_mixed or has_bag) and largest <= _MODEST and (varying >= largest / _SCALE_RATIO).all():
        return set(), 1
    weight = min(1, float(np.linalg.norm(rms[is_word])) / 4) if has_bag else 1
    return {name for name, measure in zip(numbers, is_measure, strict=True) if measure}, weight or 1


def _statistics(values: np.ndarray) -> tuple[float, ...]:
    filled = values[values != 0]
    gaps = np.isnan(filled)
    count, filled = len(values) - np.count_nonzero(gaps), filled[~gaps].astype(np.float64)
    if len(filled) == 0:
        return 0, 0, 1, 0, 0, True
    least, mean, square = filled.min(), filled.sum() / count, filled @ filled / count
    size, deviation = abs(filled).sum() / len(filled), max(square - mean**2, 0) ** 0.5
    return min(least, 0), len(filled) / count, size, square**0.5, deviation, least == size == 1


def _fit_scale(values: np.ndarray, weight: float) -> list[float]:
    """asinh keeps the bulk of the values linear, and pulls in a long tail as a logarithm would."""
    from sklearn.preprocessing import RobustScaler, StandardScaler  # slow to import

    robust = RobustScaler(unit_variance=True)
    standard = StandardScaler().fit(np.arcsinh(robust.fit_transform(values[:, None])))
    return [float(each[0]) for each in (robust.center_, robust.scale_, standard.mean_, standard.scale_ / weight)]


def _fit_text(cells: np.ndarray, is_category: bool) -> Encoder:
    from sklearn.feature_extraction.text import CountVectorizer

    filled = cells[cells != ""]
    counted = pc.value_counts(pa.array(filled, pa.string())).to_pylist()
    counts = {each["values"]: each["counts"] for each in counted}
    is_prose = 2 * sum(" " in value for value in counts) > len(counts)
    if is_prose and not is_category and len(counts) > _MOST_CATEGORIES:
        try:
            words = CountVectorizer(binary=True, min_df=3, max_features=_MOST_WORDS).fit(filled)
        except ValueError:  # no word recurs
            return {}
        return {"kind": "text", "words": words.get_feature_names_out().tolist()}
    if len(counts) > _MOST_CATEGORIES and not is_category and 2 * len(counts) > len(filled):
        return {}
    commonest = sorted(counts, key=lambda value: (-counts[value], value))[
        : _MOST_WORDS if is_category else _MOST_CATEGORIES
    ]
    return {"kind": "category", "values": sorted(commonest)} if commonest else {}


def _words(column: Column) -> np.ndarray:
    """Case, Unicode form, a full stop and the `.0` of a number do not make another category."""
    text = pc.utf8_lower(pc.utf8_normalize(trimmed(column), "NFKC"))
    return np.asarray(pc.replace_substring_regex(text, r"^(\d+)\.0$|(.)\.$", r"\1\2"))


def _values(cells: Cells, position: int, kind: str, day_first: bool | None = None) -> np.ndarray:
    if kind == "date":
        return cells.dates(position, day_first)
    values, fill = cells.numbers(position), cells.options.setting("fill_missing")
    return values if fill is None else np.nan_to_num(values, nan=fill)


def _transform(cells: Cells, position: int, encoder: Encoder | None, known: np.ndarray | None) -> np.ndarray:
    if known is not None:
        return known[:, None]
    encoder = encoder or {"kind": "number", "scale": None, "gaps": False}
    if encoder["kind"] in ("category", "text"):
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.preprocessing import OneHotEncoder

        words = _words(cells.table.columns[position])
        if encoder["kind"] == "text":
            return CountVectorizer(binary=True, vocabulary=encoder["words"], dtype=np.int8).transform(words).toarray()
        flags = OneHotEncoder(categories=[encoder["values"]], handle_unknown="ignore", dtype=np.int8)
        return flags.fit_transform(words[:, None]).toarray()
    values = _values(cells, position, encoder["kind"], encoder.get("day_first"))
    gaps, usual = np.isnan(values), 0.0
    if encoder["scale"]:
        median, spread, mean, deviation = encoder["scale"]
        values = (np.arcsinh((values - median) / spread) - mean) / deviation
    elif gaps.any() and not gaps.all() and not encoder["gaps"]:
        usual = float(np.nanmedian(values))
    if gaps.any() and not encoder["gaps"]:
        log.warning(
            "%s: filled %s gap(s) in column %s with a usual value.",
            cells.table.path,
            f"{gaps.sum():,}",
            cells.table.title(position),
        )
    return np.stack([np.where(gaps, usual, values), gaps][: 1 + encoder["gaps"]], axis=1)


def _portable(cells: Cells, position: int, encoder: Encoder) -> Column:
    """The column in a spelling that needs no setting to be read again."""
    if encoder["kind"] in ("category", "text"):
        return as_text(cells.table.columns[position])
    values = pa.chunked_array(
        [pa.array(_values(cells, position, encoder["kind"], encoder.get("day_first")), from_pandas=True)]
    )
    return (
        values
        if encoder["kind"] == "number"
        else as_text(pc.multiply(values, 1e6).cast(pa.int64(), safe=False).cast(pa.timestamp("us")))
    )


def _announce(path: Path, encoders: dict[str, Encoder]) -> None:
    groups = defaultdict(list)
    for name, encoder in encoders.items():
        how = {
            None: "left out, as empty or different for nearly every node",
            "plain": "numbers, as they are",
            "number": "numbers, rescaled" if encoder.get("scale") else "numbers, as they are",
            "date": "dates, rescaled",
            "category": "categories",
            "text": "text, by its words",
        }[encoder.get("kind")]
        count = len(encoder.get("values") or encoder.get("words") or ())
        groups[how + ", with a flag for gaps" * encoder.get("gaps", False)].append(name + f" ({count})" * bool(count))
    for how, names in groups.items():
        shown = len(names) if len(names) <= 5 * _NAMES_SHOWN else _NAMES_SHOWN
        more = f" and {len(names) - shown:,} more" * (len(names) > shown)
        log.info("%s: %s: %s%s.", path.name, how, ", ".join(names[:shown]), more)
