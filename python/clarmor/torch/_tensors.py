"""Tensors in and out of the library."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from .._app import ClApp, DeviceData
from .._arrays import Array
from .._errors import InputError
from .._operator import shaped
from .._process import Process

#: The axis that counts the items of a batch. It is the slowest, and no operator couples it.
BATCH = "slice"
#: Results of so many shapes keep their memory on the host.
_MOST_SCRATCH = 4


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
    """A dense CPU tensor's own memory. OpenCL cannot reach CUDA's, which therefore goes through pinned memory."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.is_cuda:
        tensor = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor)
    array: Array = tensor.contiguous().numpy()
    return array


class Runner:
    """Runs processes on tensors. Each result is on the device of its input."""

    def __init__(self, app: ClApp) -> None:
        self._app = app
        self._scratch: dict[object, DeviceData] = {}

    def __call__(self, process: Process, x: Tensor, sizes: Mapping[str, int], shape: Sequence[int]) -> Tensor:
        """The result is a batch of this `shape`. It is no view, which autograd would not let users change in place."""
        data = shaped(on_host(x), sizes, "the input")
        if not x.is_cuda:
            return torch.from_numpy(process(data, device=self._app).array.reshape(-1, *shape))
        result = self._app.run(process, data)
        key = result.axes, result.shape
        if key not in self._scratch:
            if len(self._scratch) == _MOST_SCRATCH:
                self._scratch.clear()
            self._scratch[key] = self._app.add(np.zeros(result.shape, np.complex64), result.axes)
        pinned = torch.empty(math.prod(result.shape), dtype=torch.complex64, pin_memory=True)
        with self._app._turn() as app:
            app.fetch(result._resident, self._scratch[key]._resident, pinned.numpy())
        return pinned.reshape(-1, *shape).to(x.device, non_blocking=True)


@functools.lru_cache(maxsize=1)
def runner(app: ClApp) -> Runner:
    """The one of the app that was used last, so that all layers share its memory."""
    return Runner(app)
