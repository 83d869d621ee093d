"""Linear maps between complex arrays."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native
from ._app import ClApp, DeviceData
from ._arrays import Array
from ._data import Data, pack, unpack
from ._errors import InputError
from ._process import Process


class Operator:
    """A linear map A between complex64 arrays, from `clarmor.operators`.

    `A @ B`, `A + B`, `c * A` and `A.H` are operators too, and `A.H @ A` is the fused normal operator. A result is
    where the input is: on the host, or on the device. SciPy's solvers take an operator as it is, on flat vectors.
    """

    __module__ = "clarmor"
    # So that NumPy leaves `number * A` to this class.
    __array_ufunc__ = None

    def __init__(self, native: _native.Operator, app: ClApp | None) -> None:
        """Use the functions of `clarmor.operators`. `app` holds the operator's data, if it has any."""
        self._native, self._app = native, app

    def __deepcopy__(self, memo: object) -> Operator:
        """It never changes, so copies can share it."""
        return self

    @property
    def domain(self) -> dict[str, int]:
        """The sizes of x, by axis."""
        return dict(self._native.domain())

    @property
    def range(self) -> dict[str, int]:
        """The sizes of A·x, by axis."""
        return dict(self._native.range())

    @overload
    def forward(self, x: DeviceData) -> DeviceData: ...
    @overload
    def forward(self, x: ArrayLike) -> Data: ...
    def forward(self, x: ArrayLike) -> Data | DeviceData:
        """A·x"""
        return self._forward(shaped(x, self.domain, "the input"), device=self._app)

    @overload
    def adjoint(self, y: DeviceData) -> DeviceData: ...
    @overload
    def adjoint(self, y: ArrayLike) -> Data: ...
    def adjoint(self, y: ArrayLike) -> Data | DeviceData:
        """Aᴴ·y"""
        return self._adjoint(shaped(y, self.range, "the input"), device=self._app)

    @overload
    def normal(self, x: DeviceData) -> DeviceData: ...
    @overload
    def normal(self, x: ArrayLike) -> Data: ...
    def normal(self, x: ArrayLike) -> Data | DeviceData:
        """AᴴA·x, which for SENSE and the NUFFT is much faster than the two in turn."""
        return self._normal(shaped(x, self.domain, "the input"), device=self._app)

    @property
    def H(self) -> Operator:
        """Aᴴ, as an operator."""
        return _Adjoint(self)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of its matrix."""
        return math.prod(self.range.values()), math.prod(self.domain.values())

    @property
    def dtype(self) -> np.dtype[np.complex64]:
        """Always complex64."""
        return np.dtype(np.complex64)

    def matvec(self, x: ArrayLike) -> Array:
        """`forward` on flat vectors."""
        return self.forward(np.ravel(x)).array.ravel()

    def rmatvec(self, y: ArrayLike) -> Array:
        """`adjoint` on flat vectors."""
        return self.adjoint(np.ravel(y)).array.ravel()

    def to_scipy(self) -> Any:  # noqa: ANN401
        """It as a `scipy.sparse.linalg.LinearOperator`."""
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(self.shape, matvec=self.matvec, rmatvec=self.rmatvec, dtype=self.dtype)

    @overload
    def __matmul__(self, other: Operator) -> Operator: ...
    @overload
    def __matmul__(self, other: DeviceData) -> DeviceData: ...
    @overload
    def __matmul__(self, other: ArrayLike) -> Data: ...
    def __matmul__(self, other: Operator | ArrayLike) -> Operator | Data | DeviceData:
        if not isinstance(other, Operator):
            return self.forward(other)
        if isinstance(self, _Adjoint) and self.H is other:
            return Operator(other._native.normal(), other._app)
        return Operator(other._native.followed_by(self._native), common_app(self._app, other._app))

    def __add__(self, other: Operator) -> Operator:
        if not isinstance(other, Operator):
            return NotImplemented
        return Operator(self._native.plus(other._native), common_app(self._app, other._app))

    def __sub__(self, other: Operator) -> Operator:
        return self + -other

    def __mul__(self, factor: complex) -> Operator:
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return Operator(self._native.times(factor.real, factor.imag), self._app)

    __rmul__ = __mul__

    def __neg__(self) -> Operator:
        return self * -1

    def __repr__(self) -> str:
        return f"<clarmor.Operator from {self.domain} to {self.range}>"

    @functools.cached_property
    def _forward(self) -> Process:
        return Process(self._native.process(), "forward")

    @functools.cached_property
    def _adjoint(self) -> Process:
        return Process(self._native.adjoint().process(), "adjoint")

    @functools.cached_property
    def _normal(self) -> Process:
        return Process(self._native.normal().process(), "normal")


class _Adjoint(Operator):
    """It borrows the plans of its operator, so `A.H @ y` in a loop costs what `A.adjoint(y)` does."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator._native.adjoint(), operator._app)
        self._operator = operator
        self._forward, self._adjoint = operator._adjoint, operator._forward

    @property
    def H(self) -> Operator:
        return self._operator


def common_app(*apps: ClApp | None) -> ClApp | None:
    found = {app for app in apps if app is not None}
    if len(found) > 1:
        raise InputError("the operators belong to different apps; make them with the same `device`")
    return found.pop() if found else None


def shaped(values: ArrayLike, sizes: Mapping[str, int], what: str) -> ArrayLike:
    """`values` as complex64 data with these axes. A bare array has their sizes, or is flat."""
    if isinstance(values, DeviceData):
        return values
    if isinstance(values, Data):
        return values.with_array(values.array.astype(np.complex64, copy=False)).with_parts(
            **dict.fromkeys(values.parts)
        )
    array, shape = _arrays.numeric(values), tuple(sizes.values())
    if array.squeeze().shape not in (tuple(size for size in shape if size > 1), (math.prod(shape),)):
        raise InputError(f"{what} has shape {array.shape}, but must have {shape} along {','.join(sizes)}")
    return Data(array.astype(np.complex64, copy=False).reshape(shape), list(sizes))


def callback(work: Callable[..., ArrayLike], sizes: Mapping[str, int] | None, what: str) -> _native._Function:
    """`work` as the library calls it. Its result has these sizes, or else those of its first input."""

    def call(packed: list[_native._Packed]) -> _native._Packed:
        inputs = [unpack(item) for item in packed]
        wanted = inputs[0].sizes if sizes is None else sizes
        result = work(*inputs)
        if result is None:
            raise TypeError(f"{what} returned None; it must return an array")
        # Names that a function of bare arrays gave its result mean nothing here.
        data = shaped(np.asarray(result), wanted, f"the result of {what}")
        assert isinstance(data, Data)
        return pack(data)

    return call
