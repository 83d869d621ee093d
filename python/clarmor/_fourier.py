"""Fourier transforms: unitary, centred at N // 2 in both domains, and forward with the sign exp(−2πi k·x)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays
from ._app import DeviceData, Place, app_at
from ._arrays import Axes
from ._data import Data, as_data, named
from ._errors import InputError
from ._registry import process

ACCURACY = 1e-4


def fft(data: ArrayLike, axes: Axes | Sequence[int] | int | None = None, *, device: Place = None) -> Data:
    """The centred, unitary FFT in single precision, of any size.

    `axes` are those to transform, by name or by position. By default they are x, y and z, which for a bare array
    are its last three.
    """
    return _transform("fft", data, axes, device)


def ifft(data: ArrayLike, axes: Axes | Sequence[int] | int | None = None, *, device: Place = None) -> Data:
    """The inverse of `fft`."""
    return _transform("ifft", data, axes, device)


def _transform(name: str, values: ArrayLike, axes: Axes | Sequence[int] | int | None, device: Place) -> Data:
    data = as_data(on_host(values))
    step = process(name, axes=_arrays.picked(data.axes, axes))
    return step(_single(data), device=app_at(device, values)).transpose(data.axes)


def nufft(image: ArrayLike, traj: ArrayLike, *, accuracy: float = ACCURACY, device: Place = None) -> Data:
    """The samples of 2-D or 3-D images along a trajectory. Where k is whole they are those of `fft`.

    Args:
        image: A bare array is (y, x) or (z, y, x), perhaps after coil, and before that time.
        traj: k in cycles per field of view. A bare array is (sample), (shot, sample) or (time, shot, sample), of
            kx + i·ky or with a last axis for (kx, ky) or (kx, ky, kz).
        accuracy: The relative error, from 1e-5 to 0.1.
    """
    path = trajectory(traj)
    images = named(on_host(image), image_axes_along(path), "the image")
    return process("nufft", accuracy=accuracy)(_single(images), path, device=app_at(device, image))


def nufft_adjoint(
    samples: ArrayLike,
    traj: ArrayLike,
    shape: Sequence[int],
    *,
    accuracy: float = ACCURACY,
    device: Place = None,
) -> Data:
    """The adjoint of `nufft`, to images whose `shape` is (y, x) or (z, y, x). It applies no density weights.

    A bare array of samples has the trajectory's shots and samples, perhaps after coil, and before that time.
    """
    path = trajectory(traj)
    kspace = named(on_host(samples), sample_axes_along(path), "the samples", np.complex64)
    step = process("nufft-adjoint", matrix=list(shape)[::-1], accuracy=accuracy)
    return step(kspace, path, device=app_at(device, samples))


def on_host(values: ArrayLike) -> ArrayLike:
    return values.get() if isinstance(values, DeviceData) else values


def _single(data: Data) -> Data:
    return named(data, (), "the data", np.complex64 if data.dtype.kind == "c" else np.float32)


def trajectory(traj: ArrayLike) -> Data:
    """A trajectory as float32 vectors along `component`."""
    traj = on_host(traj)
    if not isinstance(traj, Data):
        array = _arrays.numeric(traj)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1)
        if array.ndim < 2 or array.shape[-1] not in (2, 3):
            raise InputError(
                f"the trajectory has shape {array.shape}, but its last axis must hold 2 or 3 coordinates"
            )
        traj = array
    return named(traj, ("time", "shot", "sample", "component"), "the trajectory", np.float32)


def image_axes_along(path: Data) -> tuple[str, ...]:
    """The axes of bare images that go with this trajectory."""
    return ("time", "coil", *_arrays.SPACE[-path.sizes.get("component", 2) :])


def sample_axes_along(path: Data) -> tuple[str, ...]:
    """The axes of bare samples that go with this trajectory."""
    return ("time", "coil", *(axis for axis in ("shot", "sample") if axis in path.axes))
