"""`classifier.npz`: a JSON header and arrays. Reading it runs no code from the file, and imports nothing it names."""

import inspect
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.transforms import BaseTransform

import graphward.models  # noqa: F401  (so that the built-in classes are found among the imported ones)
from graphward.classifiers.encoding import Encoding
from graphward.defenses.patch import Patch
from graphward.graph.randomness import seeded
from graphward.support.errors import GraphwardError
from graphward.support.files import atomic_write, reading, require_known_format
from graphward.support.folders import PathLike
from graphward.training.checkpoint import load_state
from graphward.training.factory import Fit, ModelFactory, build
from graphward.training.inference import detached_copy

if TYPE_CHECKING:
    from graphward.classifiers.classifier import Classifier

FORMAT = 1
FILE_NAME = "classifier.npz"


class UnknownCodeError(GraphwardError):
    """The file names a class or function that this process has not been given."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(
            f"{path} needs {name}, and a saved classifier never imports code. Add the --config-dir that names it; "
            "or in Python, import the class first, or give the function in trusted=[...]."
        )
        self.name = name


def save(classifier: "Classifier", folder: PathLike) -> None:
    if not classifier.is_fitted:
        raise GraphwardError("This classifier is not fitted. Call fit(data) first.")
    if not getattr(classifier.models[0], "has_state_dict", True):
        raise GraphwardError(f"{type(classifier.models[0]).__name__} has no weights that could be saved.")
    writer = _Writer()
    header = {
        "model": writer.factory(classifier.make_model),
        "states": [writer.value(dict(model.state_dict())) for model in classifier.models],
        "purifier": writer.value(classifier.purifier),
        "patch": classifier.patch and writer.value([classifier.patch.anchors, classifier.patch.num_nodes]),
        "metric": classifier.recipe.metric,
        "model_width": classifier.model_width,
        "known_labels": writer.value(classifier.known_labels),
        "encoding": asdict(classifier.encoding),
    }
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomic_write(Path(folder) / FILE_NAME) as file:
        np.savez(file, graphward_classifier_format=FORMAT, header=text, **writer.arrays)


def load(
    kind: type["Classifier"], path: PathLike, model: nn.Module | ModelFactory | None, trusted: Sequence[Any]
) -> "Classifier":
    path = Path(str(path)).expanduser()
    path = path / FILE_NAME if path.is_dir() else path
    with reading(path, "a saved classifier"), path.open("rb") as file:
        stored = np.load(file)
        require_known_format(stored["graphward_classifier_format"], FORMAT, path)
        header, reader = json.loads(stored["header"].tobytes()), _Reader(path, stored, trusted)
        classifier = kind(None, metric=header.get("metric", "auto"))  # earlier files have none
        classifier.is_frozen, classifier.encoding = True, Encoding(**header["encoding"])
        model = reader.factory(header["model"]) if model is None else model
        classifier.make_model = None if isinstance(model, nn.Module) else model
        classifier.model_width, classifier.known_labels = header["model_width"], reader.value(header["known_labels"])
        classifier.fits = [Fit(reader.model(model, state, classifier)) for state in header["states"]]
        classifier.purifier = classifier.defense = reader.value(header["purifier"])
        classifier.patch = header["patch"] and Patch(*reader.value(header["patch"]))
    return classifier


def name_of(code: Any) -> str:
    """Graphward's own go by their public name, which outlasts the layout of its files."""
    public = ".".join(code.__module__.split(".")[:2])
    is_ours = public.startswith("graphward.") and getattr(sys.modules[public], code.__name__, None) is code
    return f"{public if is_ours else code.__module__}:{code.__qualname__}"


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}

    def factory(self, make_model: ModelFactory | None) -> dict[str, Any] | None:
        """None where the file cannot say how to build the model, so that `load` has to be told."""
        kind, settings = getattr(make_model, "func", make_model), getattr(make_model, "keywords", {})
        if "<" in getattr(kind, "__qualname__", "<") or (isinstance(make_model, partial) and make_model.args):
            return None
        settings = {key: each for key, each in settings.items() if key not in getattr(kind, "training_settings", ())}
        try:
            return {"factory": name_of(kind), "settings": self.value(settings)}
        except GraphwardError:
            return None

    def value(self, value: Any) -> Any:
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Tensor | np.ndarray):
            return self._array(value)
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": [self.value(each) for each in value]}
        if isinstance(value, dict):
            return {"dict": [[self.value(key), self.value(each)] for key, each in value.items()]}
        if isinstance(value, BaseTransform):
            return {"object": name_of(type(value)), "attributes": self.value(vars(value))}
        if isinstance(value, partial) and not value.args:
            return {"partial": self.value(value.func), "settings": self.value(value.keywords)}
        if isinstance(value, type) and issubclass(value, nn.Module):
            return {"model": name_of(value)}
        if inspect.isfunction(value):
            return {"function": name_of(value)}
        raise GraphwardError(f"The classifier holds a {type(value).__name__}, which cannot be saved without a pickle.")

    def _array(self, value: Tensor | np.ndarray) -> dict[str, Any]:
        try:
            array = value.detach().cpu().numpy() if isinstance(value, Tensor) else value
        except TypeError as error:
            raise GraphwardError(f"The classifier holds a tensor that cannot be saved: {error}") from error
        if array.dtype.hasobject:
            raise GraphwardError("The classifier holds an array of objects, which cannot be saved without a pickle.")
        self.arrays[name := f"array_{len(self.arrays)}"] = array
        return {"tensor" if isinstance(value, Tensor) else "array": name}


class _Reader:
    def __init__(self, path: Path, stored: Any, trusted: Sequence[Any]) -> None:
        self.path, self.stored, self.trusted = path, stored, {name_of(each): each for each in trusted}

    def factory(self, saved: dict[str, Any] | None) -> ModelFactory:
        if saved is None:
            raise GraphwardError(
                f"{self.path} holds weights, and not how to build their model. Load it with "
                "Classifier.load(path, model=...), giving the module or its factory."
            )
        name = saved["factory"]
        return partial(self.trusted.get(name) or self._class(name, nn.Module), **self.value(saved["settings"]))

    def model(self, model: nn.Module | ModelFactory, state: Any, classifier: "Classifier") -> nn.Module:
        widths = classifier.model_width, classifier.encoding.class_count
        if isinstance(model, nn.Module):
            return load_state(detached_copy(model), self.value(state), self.path)
        if widths[0] is None or widths[1] is None:
            raise GraphwardError(f"{self.path} does not hold its model's widths. Give model= a module, not its class.")
        with seeded(0):
            return load_state(build(model, widths[0], widths[1]), self.value(state), self.path)

    def value(self, saved: Any) -> Any:
        match saved:
            case {"tensor": name}:
                return torch.from_numpy(self.stored[name])
            case {"array": name}:
                return self.stored[name]
            case {"list": items}:
                return [self.value(each) for each in items]
            case {"tuple": items}:
                return tuple(self.value(each) for each in items)
            case {"dict": items}:
                return {self.value(key): self.value(each) for key, each in items}
            case {"object": name, "attributes": attributes}:
                made: Any = object.__new__(self._class(name, BaseTransform))
                vars(made).update(self.value(attributes))
                return made
            case {"partial": function, "settings": settings}:
                return partial(self.value(function), **self.value(settings))
            case {"model": name}:
                return self._class(name, nn.Module)
            case {"function": name} if name in self.trusted:
                return self.trusted[name]
            case {"function": name}:
                raise UnknownCodeError(self.path, name)
        return saved

    def _class(self, name: str, base: Any) -> type:
        module, _, path = name.partition(":")
        found = self.trusted.get(name)
        if found is None and module in sys.modules:
            found = sys.modules[module]
            for part in path.split("."):
                found = inspect.getattr_static(found, part, None)  # a module's __getattr__ could import
        if not (isinstance(found, type) and issubclass(found, base)):
            raise UnknownCodeError(self.path, name)
        return found
