"""The settings that say how to read a user's files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag, check_number

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}

# The settings that apply to a table of nodes, and to delimited text.
NODE_SETTINGS = (
    "drop_unknown",
    "label_column",
    "feature_columns",
    "ignore_columns",
    "missing_labels",
    "fill_missing",
    "decimal",
)
TEXT_SETTINGS = ("delimiter", "encoding")


@dataclass
class FileOptions:
    """Each field is a key of `dataset=file`. None leaves the matter to the file, which must then be unambiguous."""

    drop_unknown: bool = False
    label_column: str | None = "label"
    feature_columns: Sequence[Any] | None = None
    ignore_columns: Sequence[Any] = ()
    missing_labels: Sequence[Any] | None = None
    fill_missing: float | None = None
    split_column: int | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"

    @classmethod
    def checked(cls, given: dict[str, Any]) -> "FileOptions":
        for key in given:
            check_choice("A setting of dataset=file", key, [field.name for field in fields(cls)])
        return cls(**given)

    def refuse_all_but(self, usable: Sequence[str], path: Path) -> None:
        """A setting that a format has no use for is refused, since ignoring it would mislead."""
        for key, default in vars(FileOptions()).items():
            if key not in usable and getattr(self, key) != default:
                raise GraphwardError(f"dataset.{key} does not apply to {path}. Leave it out.")

    def __post_init__(self) -> None:
        check_flag("dataset.drop_unknown", self.drop_unknown)
        self.label_column = None if self.label_column is None else str(self.label_column)
        if self.feature_columns is not None:
            self.feature_columns = _words("dataset.feature_columns", self.feature_columns)
        self.ignore_columns = _words("dataset.ignore_columns", self.ignore_columns)
        if self.missing_labels is not None:
            self.missing_labels = _words("dataset.missing_labels", self.missing_labels)
        if self.fill_missing is not None:
            check_number("dataset.fill_missing", self.fill_missing, -math.inf, ends="()")
        if self.split_column is not None:
            check_count("dataset.split_column", self.split_column)
        if self.header is not None:
            check_flag("dataset.header", self.header)
        if self.delimiter is not None:
            check_choice("dataset.delimiter", self.delimiter, DELIMITERS)
        if self.decimal is not None:
            check_choice("dataset.decimal", self.decimal, ("point", "comma"))
        try:
            "".encode(self.encoding)
        except (LookupError, TypeError) as error:
            raise GraphwardError(
                f"dataset.encoding must name an encoding, such as cp1252 or utf-16, not {self.encoding!r}."
            ) from error


def _words(key: str, value: Any) -> list[str]:
    """A list as text: the command line turns -1 or 2020 into numbers."""
    words = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if not all(isinstance(word, str | int | float) for word in words):
        raise GraphwardError(f"{key} must be a list such as [a,b], with null in quotes, not {value!r}.")
    return [str(word) for word in words]
