"""A user's denoiser, as the reconstruction calls it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from . import _arrays, _native
from ._arrays import Array
from ._data import Data
from ._errors import InputError
from ._operator import callback

#: A function of one complex image as a NumPy array, or a `torch.nn.Module` of a batch of them.
Denoiser: TypeAlias = Callable[[Any], Any]

#: Plug and play has no objective, and so no sure test of convergence.
ITERATIONS = 30


def as_prox(denoiser: Denoiser) -> _native._Function:
    """Each image is scaled to about 1 for the denoiser, since a whitened scan has no scale that it could know."""
    if not callable(denoiser):
        raise TypeError(f"a denoiser is a function or a torch.nn.Module, but got {type(denoiser).__name__}")

    def denoise(images: Data, _thresholds: Data) -> Array:
        space = [size for axis, size in images.sizes.items() if axis in _arrays.SPACE and size > 1]
        batch = images.array.reshape(-1, *space)
        levels = np.percentile(abs(batch), 99, tuple(range(1, batch.ndim)), keepdims=True).astype(np.float32)
        cleaned = _applied(denoiser, batch / np.where(levels > 0, levels, 1))
        if cleaned.shape != batch.shape or cleaned.dtype.kind != "c":
            raise InputError(
                f"the denoiser must return complex images of shape {batch.shape[1:]}, "
                f"but returned {cleaned.dtype} of {cleaned.shape[1:]}"
            )
        if not np.isfinite(cleaned).all():
            raise InputError("the denoiser returned NaN or infinity")
        return np.reshape(cleaned * np.where(levels > 0, levels, 1), images.shape)

    return callback(denoise, None, "the denoiser")


def _applied(denoiser: Denoiser, batch: Array) -> Array:
    # Whoever has a module has imported PyTorch.
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(denoiser, torch.nn.Module):
        return np.stack([denoiser(image) for image in batch])
    device = next((weights.device for weights in denoiser.parameters()), "cpu")
    with torch.no_grad():
        return np.asarray(denoiser(torch.from_numpy(batch).to(device)).resolve_conj().cpu())
