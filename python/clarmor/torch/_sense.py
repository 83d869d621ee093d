"""The SENSE operator, with gradients for its coil maps."""

from __future__ import annotations

import functools

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _arrays, operators
from .._app import Place, app_at
from .._data import Data
from .._errors import InputError
from ._linear import Batched, Fft, Linear, Nufft, Way, constant
from ._tensors import BATCH, check, lent

_OF_ONE_FRAME = (BATCH, "shot", "sample", "component")


class Sense(Linear):
    """From images (batch, [z,] y, x) to the k-space of each coil: M·F·S, or along a trajectory √w·F·S.

    Args:
        maps: (batch, coil, [z,] y, x), where a batch of 1 serves all items. They get a gradient if they require one.
        mask: 1 where Cartesian k-space is sampled, and else 0; by default everywhere. It broadcasts over (batch, 1, [z,] y, x).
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
            self._frames = 0
            self._parts = {"mask": Data(_flags(mask, maps), self._axes)}
            self._transform: Linear = Fft(coil_images, device=device)
        else:
            self._parts = operators._sampling(
                constant(traj, "the trajectory"), constant(weights, "the weights")
            )
            # A trajectory that changes from frame to frame gives the images those frames.
            frames = {
                axis: size
                for axis, size in self._parts["trajectory"].sizes.items()
                if axis not in _OF_ONE_FRAME
            }
            self._frames = len(frames)
            self._transform = Nufft(frames | coil_images, traj, weights=weights, device=device)
        self._planned_for: tuple[Tensor, Tensor] | None = None

    def _applied(self, way: Way, x: Tensor) -> Tensor:
        if not (self.maps.requires_grad and torch.is_grad_enabled()):
            return super()._applied(way, x)
        self._for(x, way)
        return self._with_maps(way, x, self.maps)

    def _with_maps(self, way: Way, x: Tensor, maps: Tensor) -> Tensor:
        """The same in steps, through whose products PyTorch finds the gradient of the `maps`."""
        mask = torch.from_numpy(self._parts["mask"].array).to(x.device) if "mask" in self._parts else 1
        coil = 1 + self._frames
        maps = maps.reshape(len(maps), *[1] * self._frames, *maps.shape[1:])
        kspace: Tensor = mask * (x if way == "adjoint" else self._transform(maps * x.unsqueeze(coil)))
        return kspace if way == "forward" else (maps.conj() * self._transform.adjoint(kspace)).sum(coil)

    def _for(self, x: Tensor, way: Way) -> Batched:
        check(self.maps, None, "the coil maps")
        check(x, None, "the input")
        if way != "adjoint" and x.ndim < self.maps.ndim - 1:
            check(x, self.maps.shape[2:], "the input")
        # Maps can change in ways that PyTorch does not count, as through `.data` or NumPy, so their values are looked at.
        maps, fingerprint = self.maps, _fingerprint(self.maps)
        known = self._planned_for
        if (
            known is None
            or known[0] is not maps
            or known[1].device != maps.device
            or not torch.equal(known[1], fingerprint)
        ):
            self._made.clear()
            self._planned_for = maps, fingerprint
        operator = super()._for(x, way)
        if x.device != self.maps.device:
            raise InputError(
                f"the input is on the device {x.device}, but the coil maps are on {self.maps.device}"
            )
        return operator

    def _make(self, count: int) -> Batched:
        counts = {"coil maps": len(self.maps)} | {
            name: part.sizes.get(BATCH, 1) for name, part in self._parts.items()
        }
        for name, own in counts.items():
            if own not in (1, count):
                raise InputError(f"the input is a batch of {count}, but the {name} of {own}")
        app = app_at(self._device)
        # The maps go first, as each change between CUDA and OpenCL holds the card up.
        parts = {"maps": lent(app, self.maps, self._axes)}
        parts |= {name: app.add(part) for name, part in self._parts.items()}
        return Batched(operators._encoding(app, parts, {BATCH: count}), takes_all=True)


def _fingerprint(maps: Tensor) -> Tensor:
    """A sum along each row with a weight of its own for each column. It takes one pass, and no copy."""
    return maps.detach() @ _chirp(maps.shape[-1], maps.device)


@functools.lru_cache(maxsize=8)
def _chirp(length: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.exp(1j * np.arange(length) ** 2).astype(np.complex64)).to(device)


def _flags(mask: ArrayLike | None, maps: Tensor) -> _arrays.Array:
    """The mask as ones and zeros with the axes of the maps, and with size 1 along those where it is constant."""
    values = np.asarray(True if mask is None else constant(mask, "the mask"))
    flags = values != 0
    if (values != flags).any():
        raise InputError("a mask holds only 0 and 1; for weights, multiply the k-space yourself")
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
