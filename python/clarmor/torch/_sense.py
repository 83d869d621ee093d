"""The SENSE operator, with gradients for its coil maps."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _arrays, operators
from .._app import DeviceData, Place, app_at
from .._data import Data, pack
from .._errors import InputError
from ._linear import Batched, Fft, Linear, Nufft, Way, constant
from ._tensors import BATCH, check, on_host


class Sense(Linear):
    """From images (batch, [z,] y, x) to the k-space of each coil: M·F·S, or along a trajectory √w·F·S.

    Args:
        maps: (batch, coil, [z,] y, x), where a batch of 1 serves all items. They get a gradient if they require one.
        mask: Not zero where Cartesian k-space is sampled; by default everywhere. It broadcasts over (batch, 1, [z,] y, x).
            One with size 1 along x makes the normal operator several times faster.
        traj: A trajectory for all items instead, as for `clarmor.nufft`.
        weights: w for its samples.
        device: clarmor's device or app, whatever that of the tensors is.
    """

    maps: Tensor

    def __init__(
        self,
        maps: Tensor,
        mask: ArrayLike | None = None,
        *,
        traj: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        device: Place = None,
    ) -> None:
        super().__init__()
        check(maps, None, "the coil maps")
        if maps.ndim not in (4, 5):
            raise InputError(
                f"the coil maps have shape {tuple(maps.shape)}, but must have (batch, coil, [z,] y, x)"
            )
        if (mask if traj is not None else weights) is not None:
            raise InputError("Cartesian k-space takes a `mask`, and a trajectory takes `weights`")
        if isinstance(maps, torch.nn.Parameter):
            self.maps = maps
        else:
            self.register_buffer("maps", maps, persistent=False)
        self._device, self._axes = device, (BATCH, "coil", *_arrays.SPACE[2 - maps.ndim :])
        coil_images = dict(zip(self._axes[1:], maps.shape[1:], strict=True))
        if traj is None:
            self._parts = {"mask": Data(_flags(mask, maps), self._axes)}
            self._transform: Linear = Fft(coil_images, device=device)
        else:
            self._parts = operators._sampling(
                constant(traj, "the trajectory"), constant(weights, "the weights")
            )
            self._transform = Nufft(coil_images, traj, weights=weights, device=device)
        self._planned_for: object = None

    def _applied(self, way: Way, x: Tensor) -> Tensor:
        if not (self.maps.requires_grad and torch.is_grad_enabled()):
            return super()._applied(way, x)
        self._for(x, way)
        return self._with_maps(way, x, self.maps)

    def _with_maps(self, way: Way, x: Tensor, maps: Tensor) -> Tensor:
        """The same in steps, through whose products PyTorch finds the gradient of the `maps`."""
        mask = torch.from_numpy(self._parts["mask"].array).to(x.device) if "mask" in self._parts else 1
        kspace: Tensor = mask * (x if way == "adjoint" else self._transform(maps * x[:, None]))
        return kspace if way == "forward" else (maps.conj() * self._transform.adjoint(kspace)).sum(1)

    def _for(self, x: Tensor, way: Way) -> Batched:
        # An optimiser changes maps in place, which PyTorch counts. It cannot for those of inference mode.
        state = self.maps.data_ptr(), object() if self.maps.is_inference() else self.maps._version
        if state != self._planned_for:
            self._made.clear()
            self._planned_for = state
        operator = super()._for(x, way)
        if x.device != self.maps.device:
            raise InputError(
                f"the input is on the device {x.device}, but the coil maps are on {self.maps.device}"
            )
        return operator

    def _make(self, count: int) -> Batched:
        app, maps = app_at(self._device), Data(on_host(self.maps), self._axes)
        for name, part in {"coil maps": maps, **self._parts}.items():
            if part.sizes.get(BATCH, 1) not in (1, count):
                raise InputError(f"the input is a batch of {count}, but the {name} of {part.sizes[BATCH]}")
        parts = {name: app.add(part) for name, part in self._parts.items()}
        with app._turn() as native:
            parts["maps"] = DeviceData(app, native.lend(pack(maps)))
        return Batched(operators._encoding(app, parts, {BATCH: count}), takes_all=True)


def _flags(mask: ArrayLike | None, maps: Tensor) -> _arrays.Array:
    """The mask as ones and zeros with the axes of the maps, and with size 1 along those where it is constant."""
    flags = np.asarray(True if mask is None else constant(mask, "the mask")) != 0
    flags = flags.reshape((1,) * (maps.ndim - flags.ndim) + flags.shape)
    wanted = (len(flags), 1, *maps.shape[2:])
    if flags.ndim != maps.ndim or any(
        size not in (1, whole) for size, whole in zip(flags.shape, wanted, strict=True)
    ):
        raise InputError(
            f"the mask has shape {flags.shape}, which does not broadcast over (batch, {', '.join(map(str, wanted[1:]))})"
        )
    for axis in range(2, flags.ndim):
        first = flags.take([0], axis)
        flags = first if (flags == first).all() else flags
    return flags.astype(np.float32)
