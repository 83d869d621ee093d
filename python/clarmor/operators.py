"""Linear operators. A shape is sizes by axis name, slowest first, or sizes of which the last are z, y and x."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _fourier, _native
from ._app import ClApp, DeviceData, Place, app_at
from ._arrays import Array, Axes, ShapeLike
from ._data import Data, named
from ._errors import InputError
from ._fourier import on_host
from ._operator import Operator, callback

__all__ = ["difference", "fft", "from_functions", "nufft", "sense", "wavelet"]


def sense(
    maps: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    traj: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    device: Place = None,
) -> Operator:
    """From images to the k-space of each coil: M·F·S, or along a trajectory √w·F·S.

    Args:
        maps: Coil maps. A bare array is (coil, y, x) or (coil, z, y, x).
        mask: Not zero where Cartesian k-space is sampled; by default everywhere. A bare array broadcasts over the
            maps as in NumPy, and one more axis before theirs is time.
        traj: A trajectory instead, as for `clarmor.nufft`.
        weights: w for its samples. The data that the operator explains is √w times what was measured.
    """
    app = app_at(device, maps)
    maps = on_host(maps)
    space = _arrays.SPACE[-2 if np.ndim(maps) <= 3 else -3 :]
    parts = {"maps": named(maps, ("coil", *space), "the array of coil maps", np.complex64)}
    if traj is None:
        if weights is not None:
            raise InputError("`weights` are for the samples of a trajectory, but `traj` is not given")
        axes = ("time", *(axis for axis in parts["maps"].axes if axis != "map-set"))
        sampled = named(True if mask is None else on_host(mask), axes, "the mask")
        parts["mask"] = sampled.with_array((sampled.array != 0).astype(np.float32))
    else:
        if mask is not None:
            raise InputError("`mask` is for Cartesian k-space; with `traj`, give `weights` instead")
        parts |= _sampling(traj, weights)
    return _encoding(app, {name: app.add(part) for name, part in parts.items()}, {})


def _encoding(app: ClApp, parts: Mapping[str, DeviceData], further: Mapping[str, int]) -> Operator:
    """The operator of k-space with these parts, and with `further` axes that they may lack."""
    coil_images = {axis: size for axis, size in parts["maps"].sizes.items() if axis != "map-set"}
    if "mask" in parts:
        kspace = parts["mask"].sizes | coil_images
    else:
        kspace = {axis: size for axis, size in parts["trajectory"].sizes.items() if axis != "component"}
        kspace |= {axis: size for axis, size in coil_images.items() if axis not in _arrays.SPACE}
    kspace.update(further)
    dims = [(axis, kspace[axis]) for axis in _arrays.standard(kspace)]
    resident = {name: part._resident for name, part in parts.items()}
    with app._turn() as native:
        return Operator(_native.Operator.encoding(native, dims, resident), app)


def nufft(
    shape: ShapeLike,
    traj: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    accuracy: float = _fourier.ACCURACY,
    device: Place = None,
) -> Operator:
    """`clarmor.nufft` on images of this shape, times the root of `weights`. Its normal operator needs no gridding."""
    app, parts = app_at(device, traj), _sampling(traj, weights)
    if isinstance(shape, Sequence):
        axes = _arrays.trailing(_fourier.image_axes_along(parts["trajectory"]), shape, "the image")
        shape = dict(zip(axes, shape, strict=True))
    resident = {name: app.add(part)._resident for name, part in parts.items()}
    with app._turn() as native:
        made = _native.Operator.nufft(
            native, _dims(shape), resident["trajectory"], resident.get("weights"), accuracy
        )
    return Operator(made, app)


def fft(
    shape: ShapeLike, axes: Axes | Sequence[int] | int | None = None, *, device: Place = None
) -> Operator:
    """`clarmor.fft` on arrays of this shape."""
    return _made(_native.Operator.fft(_dims(shape), _picked(shape, axes)), device)


def wavelet(
    shape: ShapeLike,
    axes: Axes | Sequence[int] | int | None = None,
    *,
    haar: bool = False,
    levels: int | None = None,
    device: Place = None,
) -> Operator:
    """The orthogonal, periodic transform in Daubechies' db2 or in Haar's wavelet; by default three levels in space."""
    return _made(_native.Operator.wavelet(_dims(shape), haar, _picked(shape, axes), levels), device)


def difference(shape: ShapeLike, axis: str | int, *, cyclic: bool = False, device: Place = None) -> Operator:
    """x[n + 1] − x[n] along one axis. The last difference is zero, or if `cyclic`, leads back to the first element."""
    along = _picked(shape, axis)
    if len(along) != 1:
        raise InputError(f"a difference is along one axis, but got {axis!r}")
    return _made(_native.Operator.difference(_dims(shape), along[0], cyclic), device)


def from_functions(
    forward: Callable[[Array], ArrayLike],
    adjoint: Callable[[Array], ArrayLike],
    domain: ShapeLike,
    range: ShapeLike | None = None,
    *,
    device: Place = None,
) -> Operator:
    """An operator from two functions of NumPy arrays, which run on the host. By default its range is its domain."""
    source, target = _arrays.sizes(domain), _arrays.sizes(domain if range is None else range)
    there = callback(lambda x: forward(x.array.reshape(*source.values())), target, "`forward`")
    back = callback(lambda y: adjoint(y.array.reshape(*target.values())), source, "`adjoint`")
    return _made(_native.Operator.functions(_dims(source), _dims(target), there, back), device)


def _made(native: _native.Operator, device: Place) -> Operator:
    """An operator with no data can work in any app."""
    return Operator(native, None if device is None else app_at(device))


def _dims(shape: ShapeLike) -> list[tuple[str, int]]:
    return list(_arrays.sizes(shape).items())


def _picked(shape: ShapeLike, axes: Axes | Sequence[int] | int | None) -> tuple[str, ...]:
    return _arrays.picked(list(_arrays.sizes(shape)), axes)


def _sampling(traj: ArrayLike, weights: ArrayLike | None) -> dict[str, Data]:
    path = _fourier.trajectory(traj)
    if weights is None:
        return {"trajectory": path}
    axes = tuple(axis for axis in path.axes if axis != "component")
    each = named(on_host(weights), axes, "the array of weights", np.float32)
    if not (each.array >= 0).all():
        raise InputError("the weights must be zero or positive")
    return {"trajectory": path, "weights": each}
