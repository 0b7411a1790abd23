"""The error for a user's mistake, and the checks that raise it."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any


class GraphwardError(ValueError):
    """A mistake in a setting or a file. It is a `ValueError`, and the commands print it without a traceback.

    Example:
        >>> try:
        ...     graphward.Budget(rate=5)
        ... except graphward.GraphwardError as error:
        ...     print(error)
        attack.rate must be a number in [0, 1], not 5.
    """


class NoGradientError(GraphwardError):
    """A gradient attack cannot see through this model or defense. An audit goes on with its other attacks."""


def check_number(key: str, value: Any, low: float = 0, high: float = math.inf, *, ends: str = "[)") -> float:
    """Return `value` if it lies between `low` and `high`; `ends` says which ends count, as in "[)" or "(]"."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if (number >= low if ends[0] == "[" else number > low) and (
            number <= high if ends[1] == "]" else number < high
        ):
            return number
    raise GraphwardError(f"{key} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}.")


def check_count(key: str, value: Any, low: int = 0) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= low:
        return int(value)
    raise GraphwardError(f"{key} must be a whole number of at least {low}, not {value!r}.")


def check_flag(key: str, value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise GraphwardError(f"{key} must be true or false, not {value!r}.")


def check_type(key: str, value: Any, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        given = f"the class {value.__name__} itself" if isinstance(value, type) else f"a {type(value).__name__}"
        raise GraphwardError(f"{key} must be {example}, not {given}.")


def check_choice(key: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise GraphwardError(f"{key} must be one of {', '.join(choices)}, not {value!r}.{suggestion(value, choices)}")


def suggestion(word: Any, choices: Collection[str]) -> str:
    """A sentence that names the choice closest to a misspelt word, or nothing."""
    close = get_close_matches(str(word).lower(), list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""
