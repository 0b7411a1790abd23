"""A stand-in for a GPU. Its tensors live on the CPU and carry a mark, and what CUDA would refuse is noted."""

import traceback
from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from graphward.training import trainer as trainer_module

DEVICE = torch.device("cpu", 1)

_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_ACROSS_DEVICES = {"copy_", "to", "type_as", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}
_SPLITS = {"tensor_split", "new_tensor", "reshape_as"}


def _holder(tensor):
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _is_marked(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(_holder(tensor), "on_second_device", False)


def _tensors(values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def _mark(values, marked=True):
    with torch._C.DisableTorchFunction():
        for tensor in _tensors(values):
            _holder(tensor).on_second_device = marked
    return values


class _Inheritance(TorchDispatchMode):
    """Reaches the backward pass too."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        given = _tensors([args[:1] if func._schema.is_mutable else args, kwargs])
        result = func(*args, **kwargs or {})
        return _mark(result) if any(map(_is_marked, given)) else result


class _Rules(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.faults = set()

    def note(self, what):
        frame = next((each for each in reversed(traceback.extract_stack()) if "/graphward/" in each.filename), None)
        if frame is not None:
            self.faults.add(f"{frame.filename.rpartition('/graphward/')[2]}:{frame.lineno}: {what}")

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        is_own = bool(args) and isinstance(args[0], Tensor) and _is_marked(args[0])
        if name == "__get__":
            answers = {"device": DEVICE, "is_cpu": False} if is_own else {}
            return answers[func.__self__.__name__] if func.__self__.__name__ in answers else func(*args)
        if name in ("to", "cpu"):
            return self.moved(func, args, kwargs, is_own)
        if name in ("numpy", "__array__") and is_own:
            self.note("NumPy reads a tensor of the device")
        wanted = kwargs.get("device")
        tensors = _tensors([args, kwargs])
        marks = {_is_marked(each) for each in tensors if each.dim() or _is_marked(each)}
        if name in _INDEXING and is_own:  # the indices may be on the CPU, and so may what `=` copies into a slice
            copies = name == "__setitem__" and not _tensors(args[1])
            marks = {True} | {_is_marked(each) for each in _tensors(args[2:]) if each.dim() and not copies}
        elif name == "__setitem__" and not _tensors(args[1]):
            marks = {False}
        if len(marks) > 1 and name not in _ACROSS_DEVICES | _SPLITS:
            self.note(f"{name} mixes devices")
        is_there = torch.device(wanted) == DEVICE if wanted is not None else True in marks
        if is_there and (generator := kwargs.get("generator")) and not isinstance(generator, _Generator):
            self.note(f"{name} draws on the device with a generator of the CPU")
        result = func(*args, **kwargs | ({"device": "cpu"} if wanted is not None else {}))
        if wanted is not None and name == "as_tensor" and tensors and _is_marked(result) != is_there:
            result = result.clone()
        return _mark(result, is_there) if wanted is not None or marks == {True} else result

    def moved(self, func, args, kwargs, is_own):
        places = [each for each in (*args[1:], kwargs.get("device")) if isinstance(each, torch.device | str | Tensor)]
        if func.__name__ == "to" and not places:
            return func(*args, **kwargs)
        there = any(_is_marked(each) if isinstance(each, Tensor) else torch.device(each) == DEVICE for each in places)
        plain = ["cpu" if isinstance(each, torch.device) else each for each in args]
        result = func(*plain, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
        return result if there == is_own else _mark(result.clone(), there)


class _Generator(torch.Generator):
    pass


@contextmanager
def second_device():
    """Gives the set of faults, which fills while the block runs."""
    make_trainer, make_generator = trainer_module.Trainer, torch.Generator

    def trainer(**options):
        made = make_trainer(**options | {"devices": 1})
        if options["devices"] == [DEVICE.index]:
            made.strategy._root_device = DEVICE
            made.accelerator.setup_device = lambda device: None
        return made

    class Generator(make_generator):
        def __new__(cls, device="cpu"):
            return _Generator() if device == DEVICE else make_generator()

    with (
        mock.patch.object(trainer_module, "Trainer", trainer),
        mock.patch.object(torch, "Generator", Generator),
        _Inheritance(),
        _Rules() as rules,
    ):
        yield rules.faults
