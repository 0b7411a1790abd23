"""`data.schema`: the names and encoders of a graph from a user's files, as plain data that `torch.save` can hold."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from graphward.datasets.files.encoders import Features, feature_spans, read_features
from graphward.datasets.files.options import FileOptions
from graphward.datasets.files.table import TextTable
from graphward.support.errors import GraphwardError

_REMEMBERED = (
    "label_column",
    "missing_labels",
    "label_case",
    "header",
    "fill_missing",
    "decimal",
    "dates",
    "source_column",
    "target_column",
    "id_column",
    "weight_column",
    "directed",
)


def schema_of(features: Features | None, classes: list[str], nodes: Tensor, options: FileOptions) -> dict[str, Any]:
    """What a classifier must remember to read later files alike, and to answer in the user's own terms."""
    reader = {key: value for key in _REMEMBERED if (value := options.setting(key)) is not None and value is not False}
    reader |= {"directed": True} if options.remembered("directed") else {}
    schema: dict[str, Any] = {
        "features": features and features.names,
        "classes": classes or None,
        "reader": reader,
        "encoders": {},
    }
    if features and features.encoders:
        # A classifier that was fitted on other files needs the cells themselves.
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, features.cells.schema) as writer:
            writer.write_table(features.cells.take(nodes.numpy()))
        schema |= {"encoders": features.encoders, "cells": torch.from_numpy(np.array(stream.getvalue(), np.uint8))}
    return schema


def recoded(x: Tensor, schema: dict[str, Any], like: dict[str, Any]) -> Tensor:
    """The features `x`, which were read as `schema` says, as if they had been read as `like` says."""
    names, encoders = schema["features"] or list(map(str, range(x.shape[1]))), schema.get("encoders", {})
    cells = pa.ipc.open_stream(schema["cells"].cpu().numpy().tobytes()).read_all() if encoders else {}
    values, (spans, width) = x.to_dense().cpu().numpy(), feature_spans(names, encoders)
    changed = GraphwardError(
        "This graph's columns were encoded otherwise than the classifier's, and it has been changed since. "
        "Load it with graphward.load(path, like=classifier) before you change it."
    )
    if width != x.shape[1] or (encoders and len(cells) != len(x)):
        raise changed
    columns = [cells[name] if name in encoders else pa.chunked_array([values[:, spans[name].start]]) for name in names]
    table = TextTable(Path("The graph"), names, columns, np.arange(len(x)), unit="node")
    place = {name: position for position, name in enumerate(names)}

    def encoded(wanted: list[str], how: dict[str, Any]) -> np.ndarray:
        if missing := [name for name in wanted if name not in place]:
            raise GraphwardError(
                f"The graph lacks {len(missing):,} of the classifier's features, such as {missing[0]!r}."
            )
        features = read_features(table, {name: place[name] for name in wanted}, FileOptions(like=how, decimal="point"))
        assert features is not None
        return np.ascontiguousarray(features.values)

    if encoders and not np.allclose(encoded(names, schema), values, atol=1e-4):
        raise changed
    return torch.from_numpy(encoded(like["features"] or names, like)).to(x.device)
