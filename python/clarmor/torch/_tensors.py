"""Tensors in and out of the library."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .._arrays import Array
from .._data import Data
from .._errors import InputError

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
    """A dense CPU tensor's own memory. OpenCL cannot reach CUDA's, which therefore goes through pinned memory."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.is_cuda:
        tensor = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor)
    array: Array = tensor.contiguous().numpy()
    return array


def beside(result: Data, shape: Sequence[int], tensor: Tensor) -> Tensor:
    """A batch of arrays of this `shape` on the device of `tensor`. On the CPU it is the result's own memory."""
    return torch.from_numpy(result.array.reshape(-1, *shape)).to(tensor.device)
