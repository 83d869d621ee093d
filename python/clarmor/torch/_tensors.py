"""Tensors in and out of the library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .._app import ClApp, DeviceData
from .._arrays import Array
from .._data import Data, pack
from .._errors import InputError
from .._operator import shaped
from .._process import Process
from ._cuda import bridge

#: The axis that counts the items of a batch. It is the slowest, and no operator couples it.
BATCH = "slice"


def check(tensor: object, shape: Sequence[int] | None, what: str) -> None:
    """Refuses anything but a batch of complex arrays of this `shape`."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{what} must be a tensor, but is {type(tensor).__name__}")
    if tensor.dtype != torch.complex64:
        raise InputError(
            f"{what} must be complex64, but is {tensor.dtype}; convert it with .to(torch.complex64)"
        )
    if tensor.device.type not in ("cpu", "cuda"):
        raise InputError(f"{what} is on the device {tensor.device}, but must be on the CPU or on CUDA")
    if shape is not None and (tuple(tensor.shape[1:]) != tuple(shape) or not len(tensor)):
        raise InputError(
            f"{what} has shape {tuple(tensor.shape)}, but must have (batch, {', '.join(map(str, shape))})"
        )


def on_host(tensor: Tensor) -> Array:
    """A dense CPU tensor's own memory, or else a copy."""
    array: Array = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous().numpy()
    return array


def lent(app: ClApp, tensor: Tensor, axes: Sequence[str]) -> DeviceData:
    """The tensor as data of the app, which may go on reading its memory."""
    if way := bridge(app, tensor.device):
        return way.send(app, tensor, dict(zip(axes, tensor.shape, strict=True)))
    with app._turn() as native:
        return DeviceData(app, native.lend(pack(Data(on_host(tensor), axes))))


def run(app: ClApp, process: Process, x: Tensor, sizes: Mapping[str, int], shape: Sequence[int]) -> Tensor:
    """The result has this `shape`, and is on the device of `x`. It is no view, which autograd would not let users change in place."""
    if way := bridge(app, x.device):
        return way.run(app, process, x, sizes, shape)
    result = process(shaped(on_host(x), sizes, "the input"), device=app)
    return torch.from_numpy(result.array.reshape(shape)).to(x.device)
