"""The terms w·R(x) that `clarmor.solve` adds to ½‖A·x − y‖². Their weights are absolute."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native
from ._app import ClApp
from ._arrays import Array, Axes
from ._data import Data
from ._errors import InputError
from ._operator import Operator, callback

__all__ = ["Penalty", "l1", "low_rank", "prox", "tv", "wavelet"]


class Penalty:
    """One term of a problem."""

    def __init__(self, native: _native.Penalty, operator: Operator | None = None) -> None:
        """Use the functions of this module."""
        self._native, self._operator = native, operator

    def of(self, operator: Operator) -> Penalty:
        """w·R(K·x), with K inside. It needs the solver `admm` or `pdhg`, which `auto` knows."""
        inner = operator if self._operator is None else self._operator @ operator
        return Penalty(self._native.of(inner._native), inner)

    @property
    def _app(self) -> ClApp | None:
        return None if self._operator is None else self._operator._app


def l1(weight: float) -> Penalty:
    """The sum of the magnitudes."""
    return Penalty(_native.Penalty.l1(_checked(weight)))


def wavelet(
    weight: float, axes: Axes | None = None, *, haar: bool = False, levels: int | None = None
) -> Penalty:
    """The sum of the magnitudes of the details in db2 or Haar wavelets, with cycle spinning; by default in space."""
    along = None if axes is None else _arrays.names(axes)
    return Penalty(_native.Penalty.wavelet(_checked(weight), haar, along, levels))


def tv(weight: float, axis: str | None = None, *, cyclic: bool = False) -> Penalty:
    """Total variation: isotropic in space, or along one axis, where it may be cyclic."""
    if cyclic and axis is None:
        raise InputError("only total variation along one axis can be cyclic; give `axis`")
    return Penalty(_native.Penalty.tv(_checked(weight), axis, cyclic))


def low_rank(weight: float, axis: str = "time") -> Penalty:
    """The sum of the singular values of each small block's voxels × frames."""
    return Penalty(_native.Penalty.low_rank(_checked(weight), axis))


def prox(function: Callable[[Array, Array], ArrayLike], weight: float = 1.0) -> Penalty:
    """Any R, by its proximal operator: `function(v, t)` returns the z that minimises ½‖z − v‖² + t·R(z).

    It runs on the host. `t` broadcasts over `v`, with one value for each independent problem.
    """

    def call(v: Data, thresholds: Data) -> ArrayLike:
        return function(v.array, np.reshape(thresholds, [thresholds.sizes.get(axis, 1) for axis in v.axes]))

    return Penalty(_native.Penalty.function(_checked(weight), callback(call, None, "the function")))


def _checked(weight: float) -> float:
    if not 0 <= weight < np.inf:
        raise InputError(f"a weight must be finite, and zero or positive, but is {weight}")
    return weight
