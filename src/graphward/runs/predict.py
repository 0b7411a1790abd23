"""Using a saved classifier on a user's files, and answering in their ids and class names."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphward.classifiers import Classifier
from graphward.classifiers.saving import UnknownCodeError, name_of
from graphward.datasets.export import write_table
from graphward.datasets.files import SourceGraph
from graphward.runs.job import Job
from graphward.runs.registry import configured, named_in_configs
from graphward.support.errors import GraphwardError, check_flag


def predict_to_file(job: Job) -> tuple[pd.DataFrame, list[Path]]:
    config = job.config
    out, overwrite = Path(str(config["out"])).expanduser(), check_flag("overwrite", config["overwrite"])
    if out.is_dir():
        raise GraphwardError(f"out={out} is a folder. Name a file, such as {out / 'predictions.csv'}.")
    if out.exists() and not overwrite:
        raise GraphwardError(f"{out} already exists. Choose another file for out, or set overwrite=true.")
    classifier = _load(str(config["classifier"]), job.script_folders)
    source = _read(job, classifier)
    if out.exists() and any(out.samefile(path) for path in source.paths):
        raise GraphwardError(f"{out} is the input. Choose another file for out.")
    graph, place = _known_nodes_first(source, classifier) if classifier.knows_nodes else (source.data, None)
    logits = classifier.predict(graph, place)
    names = classifier.encoding.classes or [str(number) for number in range(logits.shape[1])]
    table = pd.DataFrame(
        logits.softmax(1).numpy(), columns=[f"probability_{name}" for name in names[: logits.shape[1]]]
    )
    table.insert(0, "predicted", np.array(names, dtype=object)[logits.argmax(1).numpy()])
    table.insert(0, "id", source.ids)
    if classifier.why_no_certificate(graph) is None:
        table["certified_flips"] = classifier.certify(graph, place).numpy()
    return table, write_table(out, table)


def _load(path: str, folders: tuple[str, ...]) -> Classifier:
    """The user's own code is imported only if their config folders name it: the classifier's file has no say."""
    trusted: dict[str, Any] = {}
    while True:
        try:
            return Classifier.load(path, trusted=list(trusted.values()))
        except UnknownCodeError as error:
            package = error.name.replace(":", ".").partition(".")[0]
            named = {name_of(code): code for code in named_in_configs(package, folders)}
            if named.keys() <= trusted.keys():
                raise
            trusted |= named


def _read(job: Job, classifier: Classifier) -> SourceGraph:
    """A table is read as in training: the same columns by name, in any order, and no labels."""
    settings = dict(job.config["dataset"])
    if job.methods["dataset"] == "file":
        settings |= {"label_column": None, "ignore_columns": []}
        loaded = configured("dataset", settings, job.script_folders)(like=classifier)
    else:
        loaded = configured("dataset", settings, job.script_folders)()
    return SourceGraph.of(loaded) if isinstance(loaded, Data) else loaded


def _known_nodes_first(source: SourceGraph, classifier: Classifier) -> tuple[Data, Tensor]:
    """The graph with each known node at the number that it had in training, and the place of each of the file's nodes.

    A known node that the file lacks keeps its place, without edges or features.
    """
    known, data = classifier.encoding.ids, source.data
    if known is None:
        raise GraphwardError(
            "This classifier knows its nodes by number, and was saved without their ids. Use it from Python, or "
            "train it with the graphward command, which saves them."
        )
    place = torch.from_numpy(pd.Index(known).get_indexer(source.ids.tolist()))
    new = place < 0
    if new.all():
        raise GraphwardError(
            f"The files hold none of the nodes that this classifier was fitted on, such as {known[0]!r}."
        )
    place[new] = len(known) + torch.arange(int(new.sum()))
    graph = Data(edge_index=place[data.edge_index], num_nodes=len(known) + int(new.sum()))
    graph.edge_weight = data.get("edge_weight")
    if data.get("x") is not None:
        graph.x = torch.zeros(graph.num_nodes, data.x.shape[1]).index_copy_(0, place, data.x.to_dense())
    return graph, place
