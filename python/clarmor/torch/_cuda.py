"""Memory of an NVIDIA card that both CUDA and OpenCL reach.

PyTorch's own allocations cannot be exported, so tensors are copied, on the card, through one that can.
"""

from __future__ import annotations

import ctypes
import functools
import logging
import math
import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import cast

import torch
from torch import Tensor

from .. import _native
from .._app import ClApp, DeviceData
from .._errors import DeviceError, Error
from .._process import Process

# From CUDA's driver API.
_PINNED = _FILE_DESCRIPTOR = _ON_DEVICE = 1
_READ_WRITE = 3


class _Properties(ctypes.Structure):
    """`CUmemAllocationProp`"""

    _fields_ = (
        ("type", c_int),
        ("handle_types", c_int),
        ("location", c_int * 2),
        ("win32", c_void_p),
        ("flags", c_uint64),
    )


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise DeviceError(f"CUDA's {name} failed with error {status}")


def _uuid(card: int) -> bytes:
    uuid = ctypes.create_string_buffer(16)
    _call("cuDeviceGetUuid_v2", uuid, card)
    return uuid.raw


class _Allocation:
    """At least so many bytes on a card. PyTorch takes it for an array, and keeps it for as long as a tensor needs it."""

    def __init__(self, card: int, least: int) -> None:
        properties = _Properties(_PINNED, _FILE_DESCRIPTOR, (_ON_DEVICE, card))
        grain, address, self._handle = c_size_t(), c_uint64(), c_uint64()
        _call("cuMemGetAllocationGranularity", byref(grain), byref(properties), 0)
        self.bytes = -(-least // grain.value) * grain.value
        size, zero = c_size_t(self.bytes), c_uint64(0)

        _call("cuMemCreate", byref(self._handle), size, byref(properties), zero)
        self._at_end("cuMemRelease", self._handle)
        _call("cuMemAddressReserve", byref(address), size, zero, zero, zero)
        self._at_end("cuMemAddressFree", address, size)
        _call("cuMemMap", address, size, zero, self._handle, zero)
        self._at_end("cuMemUnmap", address, size)
        _call("cuMemSetAccess", address, size, (c_int * 3)(_ON_DEVICE, card, _READ_WRITE), c_size_t(1))
        self.__cuda_array_interface__ = {
            "shape": (self.bytes // 8,),
            "typestr": "<c8",
            "data": (address.value, False),
            "version": 2,
        }

    def _at_end(self, name: str, *arguments: object) -> None:
        """Finalisers run last to first. When the process ends, the driver frees all by itself."""
        weakref.finalize(self, _call, name, *arguments).atexit = False

    def imported_by(self, app: ClApp) -> _native.ExternalMemory:
        file = c_int()
        _call("cuMemExportToShareableHandle", byref(file), self._handle, _FILE_DESCRIPTOR, c_uint64(0))
        try:
            with app._turn() as native:
                return _native.ExternalMemory(native, file.value, self.bytes)
        finally:
            os.close(file.value)


class Bridge:
    """Copies tensors to an app on the same card, and back. It grows to the largest of them."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._ends: tuple[Tensor, _native.ExternalMemory] | None = None
        #: It may still be reading the last result.
        self._stream = torch.cuda.current_stream(device)

    def __del__(self) -> None:
        self._stream.synchronize()

    def send(self, app: ClApp, tensor: Tensor, sizes: Mapping[str, int]) -> DeviceData:
        with app._turn() as native:
            _, theirs = self._holding(app, tensor, 0)
            return DeviceData(app, theirs.read(native, list(sizes.items())))

    def run(
        self, app: ClApp, process: Process, x: Tensor, sizes: Mapping[str, int], shape: Sequence[int]
    ) -> Tensor:
        """What the process makes of `x`, which has this `shape`."""
        with app._turn() as native:
            ours, theirs = self._holding(app, x, math.prod(shape))
            theirs.run(native, list(sizes.items()), process._native)
            return ours[: math.prod(shape)].view(shape).clone()

    def _holding(self, app: ClApp, tensor: Tensor, room: int) -> tuple[Tensor, _native.ExternalMemory]:
        """The memory as PyTorch and as the app see it, once it starts with the `tensor`. It has `room` for so many elements."""
        room, stream = max(room, tensor.numel()), torch.cuda.current_stream(self._device)
        if self._ends is None or len(self._ends[0]) < room:
            self._stream.synchronize()
            self._ends = None
            # Its cache may have filled the card. This happens only a few times.
            torch.cuda.empty_cache()
            allocation = _Allocation(self._device.index, 8 * room)
            # One made in inference mode could not be written outside it.
            with torch.inference_mode(False):
                self._ends = torch.as_tensor(allocation, device=self._device), allocation.imported_by(app)
        if stream != self._stream:
            stream.wait_stream(self._stream)
            self._stream = stream
        self._ends[0][: tensor.numel()].view(tensor.shape).copy_(tensor.detach())
        stream.synchronize()
        return self._ends


def bridge(app: ClApp, device: torch.device) -> Bridge | None:
    """That from the tensors of `device` to `app`, if they are on one card whose driver shares its memory."""
    # PyTorch calls AMD's cards `cuda` too.
    if device.type != "cuda" or torch.version.cuda is None:
        return None
    if device not in app._bridges:
        app._bridges[device] = _new_bridge(app, device)
    return cast(Bridge | None, app._bridges[device])


def _new_bridge(app: ClApp, device: torch.device) -> Bridge | None:
    with app._turn() as native:
        uuid = native.sharing_uuid()
    if uuid is None or uuid != _uuid(device.index):
        return None
    try:
        _Allocation(device.index, 1).imported_by(app)
    except Error as refusal:
        logging.getLogger("clarmor").warning("CUDA tensors go through the host, which is slow: %s", refusal)
        return None
    return Bridge(device)
