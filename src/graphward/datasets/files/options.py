"""The settings that say how to read a user's files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from graphward.support.errors import GraphwardError, check_choice, check_count, check_flag, check_number

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_CHOICES = {
    "delimiter": tuple(DELIMITERS),
    "decimal": ("point", "comma"),
    "dates": ("day_first", "month_first"),
    "label_case": ("ignore", "exact"),
}

# The settings that apply to any format, to a table of nodes, and to delimited text.
_COMMON_SETTINGS = ("drop_unknown", "directed", "weight_column", "scale", "like")
LABEL_SETTINGS = ("missing_labels", "label_case")
NODE_SETTINGS = (
    *LABEL_SETTINGS,
    "label_column",
    "feature_columns",
    "ignore_columns",
    "category_columns",
    "fill_missing",
    "decimal",
    "dates",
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
    source_column: str | None = None
    target_column: str | None = None
    id_column: str | None = None
    weight_column: str | None = None
    directed: bool = False
    category_columns: Sequence[Any] = ()
    scale: bool | None = None
    dates: str | None = None
    label_case: str | None = None
    like: dict[str, Any] = field(default_factory=dict)  # the schema of an earlier graph, to read this one alike

    @classmethod
    def checked(cls, given: dict[str, Any]) -> "FileOptions":
        for key in given:
            check_choice("A setting of dataset=file", key, [each.name for each in fields(cls)])
        return cls(**given)

    def refuse_all_but(self, usable: Sequence[str], path: Path) -> None:
        """A setting that a format has no use for is refused, since ignoring it would mislead."""
        for key, default in vars(FileOptions()).items():
            reads_no_labels = key == "label_column" and self.label_column is None
            if not reads_no_labels and key not in (*usable, *_COMMON_SETTINGS) and getattr(self, key) != default:
                raise GraphwardError(f"dataset.{key} does not apply to {path}. Leave it out.")

    def remembered(self, key: str) -> Any:
        """A setting as it was for the earlier graph."""
        return self.like.get("reader", {}).get(key)

    def setting(self, key: str) -> Any:
        """As it is given, or else as it was for the earlier graph."""
        return self.remembered(key) if getattr(self, key) is None else getattr(self, key)

    def __post_init__(self) -> None:
        check_flag("dataset.drop_unknown", self.drop_unknown)
        check_flag("dataset.directed", self.directed)
        for key in ("label_column", "source_column", "target_column", "id_column", "weight_column"):
            setattr(self, key, None if getattr(self, key) is None else str(getattr(self, key)))
        if (self.source_column is None) != (self.target_column is None):
            raise GraphwardError("Give both dataset.source_column and dataset.target_column, or neither.")
        self.category_columns = _words("dataset.category_columns", self.category_columns)
        if self.feature_columns is not None:
            self.feature_columns = _words("dataset.feature_columns", self.feature_columns)
        self.ignore_columns = _words("dataset.ignore_columns", self.ignore_columns)
        if self.missing_labels is not None:
            self.missing_labels = _words("dataset.missing_labels", self.missing_labels)
        if self.fill_missing is not None:
            check_number("dataset.fill_missing", self.fill_missing, -math.inf, ends="()")
        if self.split_column is not None:
            check_count("dataset.split_column", self.split_column)
        for key in ("header", "scale"):
            if getattr(self, key) is not None:
                check_flag(f"dataset.{key}", getattr(self, key))
        for key, choices in _CHOICES.items():
            if getattr(self, key) is not None:
                check_choice(f"dataset.{key}", getattr(self, key), choices)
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
