"""Trained weights from a user's file, read without running code from it."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor, nn

from graphward.support.errors import GraphwardError
from graphward.support.files import reading
from graphward.support.folders import PathLike
from graphward.support.torch_files import load_safely
from graphward.training.inference import frozen_copy

# Where Lightning and common training scripts put the state dict, beside the epoch and the optimiser.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model_state", "model")


def load_checkpoint(model: nn.Module, path: PathLike) -> nn.Module:
    """Give `model` every one of its weights from the file."""
    path = Path(str(path)).expanduser()
    with reading(path, "a file from torch.save", "Check checkpoint."):
        state = load_safely(path, "Save the weights alone: torch.save(model.state_dict(), path).")
    if isinstance(state, Mapping):
        state = next((state[key] for key in _USUAL_KEYS if isinstance(state.get(key), Mapping)), state)
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise GraphwardError(f"{path} holds no state dict. Save one with torch.save(model.state_dict(), path).")
    return load_state(model, _unwrapped(state, model), path)


def load_state(model: nn.Module, state: Mapping[str, Tensor], path: Path) -> nn.Module:
    """The model, frozen, with the weights that came from `path`."""
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        cause = " ".join(str(error).split()).partition(": ")[2][:300]
        raise GraphwardError(f"{path} does not fit {type(model).__name__} with these settings: {cause}") from error
    return frozen_copy(model)


def _unwrapped(state: Mapping[str, Tensor], model: nn.Module) -> Mapping[str, Tensor]:
    """A LightningModule, DataParallel or torch.compile puts a prefix before each of the model's names."""
    names = list(model.state_dict())
    prefixes = (key.removesuffix(names[0]) for key in state if names and key.endswith(f".{names[0]}"))
    fitting = [prefix for prefix in prefixes if {prefix + name for name in names} == state.keys()]
    return {name: state[fitting[0] + name] for name in names} if fitting else state
