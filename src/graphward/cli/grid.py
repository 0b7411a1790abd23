"""From a preset's `cells` and the command line to the overrides of each job."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from graphward.cli.arguments import quote_text
from graphward.support.errors import GraphwardError

Overrides = dict[str, str]  # each key with its value, as written on a command line
Axes = dict[str, list[str]]

_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\([^)]*\)|\[[^\]]*\]|\S)+""")


def parse_axes(words: Iterable[str], parser: OverridesParser) -> Axes:
    overrides = parser.parse_overrides([quote_text(word) for word in words])
    return {override.get_key_element(): _values(override) for override in overrides}


def _values(override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if not override.is_discrete_sweep():
        raise GraphwardError(f"{override.input_line} is no list of values. To search it, add hydra/sweeper=optuna.")
    return list(dict.fromkeys(override.sweep_string_iterator()))


def expand(cells: Any, parser: OverridesParser, alternatives: bool = False) -> list[Overrides]:
    """A line is a grid. The items of a list multiply, those of a list inside it are alternatives, and so on in turn."""
    if isinstance(cells, str):
        axes = parse_axes(_WORD.findall(cells), parser)
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if not isinstance(cells, Sequence):
        raise GraphwardError(f"hydra.sweeper.cells holds lines such as `defense=none,talos` and lists, not {cells!r}.")
    parts = [expand(item, parser, not alternatives) for item in cells]
    if alternatives:
        return [cell for part in parts for cell in part]
    joined: list[Overrides] = [{}]
    for part in parts:
        joined = [left | right for left in joined for right in part if _agree(left, right)]
    return joined


def _agree(left: Overrides, right: Overrides) -> bool:
    """Lines that name the same key combine only where they give it the same value."""
    return all(_same(left[key], right[key]) for key in left.keys() & right.keys())


def _same(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return first == second


def narrow(cells: list[Overrides], axes: Axes) -> list[Overrides]:
    """A value that the preset lists selects the cells that have it. Any other value is given to every cell."""
    preset = cells
    for key, values in axes.items():
        listed = [value for value in values if any(key in cell and _same(cell[key], value) for cell in preset)]
        cells = [
            cell | {key: value}
            for cell in cells
            for value in values
            if value not in listed or _agree(cell, {key: value})
        ]
    return cells


def with_references(cells: list[Overrides], references: list[Overrides]) -> list[Overrides]:
    """Each cell again for each reference, whose defense and model take the place of the cell's own."""
    return [
        {key: value for key, value in cell.items() if not re.match(r"[+~]*(defense|model)\b", key)} | reference
        for cell in cells
        for reference in references
    ]


def as_arguments(overrides: Overrides) -> list[str]:
    return [f"{key}={value}" for key, value in overrides.items()]
