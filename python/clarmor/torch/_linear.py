"""Linear operators as modules."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .. import _arrays, _fourier, operators
from .._app import Place, app_at
from .._arrays import Axes, ShapeLike
from .._data import Data
from .._errors import InputError
from .._operator import Operator
from .._process import Process
from ._tensors import BATCH, check, on_host, run

Way: TypeAlias = Literal["forward", "adjoint", "normal"]
_ADJOINT: dict[Way, Way] = {"forward": "adjoint", "adjoint": "forward", "normal": "normal"}


class Batched:
    """An operator on a whole batch, or on one item at a time. It knows nothing of gradients."""

    def __init__(self, operator: Operator, takes_all: bool) -> None:
        self.operator, self._takes_all = operator, takes_all
        self.domain, self.range = (
            tuple(sizes.values())[takes_all:] for sizes in (operator.domain, operator.range)
        )
        self._inverse: tuple[object, Process] | None = None

    def apply(self, way: Way, x: Tensor) -> Tensor:
        process = getattr(self.operator, f"_{way}")
        sizes = self.operator.range if way == "adjoint" else self.operator.domain
        return self._run(process, x, sizes, self.range if way == "forward" else self.domain)

    def invert(self, x: Tensor, weight: float, iterations: int) -> Tensor:
        """(AᴴA + weight)⁻¹·x. The backward pass solves the same system, and so finds its plan here."""
        if self._inverse is None or self._inverse[0] != (weight, iterations):
            native = self.operator._native.inverse(weight, iterations, [BATCH] * self._takes_all)
            self._inverse = (weight, iterations), Process(native, "solve")
        return self._run(self._inverse[1], x, self.operator.domain, self.domain)

    def _run(self, process: Process, x: Tensor, sizes: Mapping[str, int], shape: Sequence[int]) -> Tensor:
        app = app_at(self.operator._app)
        if self._takes_all:
            return run(app, process, x, sizes, (len(x), *shape))
        return torch.stack([run(app, process, item, sizes, shape) for item in x])


class _Apply(torch.autograd.Function):
    """The gradient of a linear map is its adjoint, which is differentiable in turn."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, operator: Batched, way: Way) -> Tensor:  # noqa: ANN401
        ctx.operator, ctx.way = operator, way
        return operator.apply(way, x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # noqa: ANN401
        return _Apply.apply(gradient, ctx.operator, _ADJOINT[ctx.way]), None, None


class Linear(torch.nn.Module):
    """A linear map A of each item of a batch. Calling it gives A·x."""

    def __init__(self) -> None:
        super().__init__()
        self._made: dict[int, Batched] = {}

    def forward(self, x: Tensor) -> Tensor:
        """A·x"""
        return self._applied("forward", x)

    def adjoint(self, y: Tensor) -> Tensor:
        """Aᴴ·y"""
        return self._applied("adjoint", y)

    def normal(self, x: Tensor) -> Tensor:
        """AᴴA·x, which for SENSE and the NUFFT is much faster than the two in turn."""
        return self._applied("normal", x)

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles make their plans anew."""
        return self.__dict__ | {"_made": {}}

    def _applied(self, way: Way, x: Tensor) -> Tensor:
        result: Tensor = _Apply.apply(x, self._for(x, way), way)
        return result

    def _for(self, x: Tensor, way: Way) -> Batched:
        """The operator for this batch, which it checks."""
        check(x, None, "the input")
        count = len(x) if x.ndim else 0
        if count == 0:
            raise InputError(
                f"the input has shape {tuple(x.shape)}, but must be a batch of at least one item"
            )
        if count not in self._made:
            self._made[count] = self._make(count)
        operator = self._made[count]
        check(x, operator.range if way == "adjoint" else operator.domain, "the input")
        return operator

    def _make(self, count: int) -> Batched:
        raise NotImplementedError


class Wrapped(Linear):
    """Any `clarmor.Operator`, such as a sum or a product of others. It takes the items of a batch one by one."""

    def __init__(self, operator: Operator) -> None:
        super().__init__()
        self._operator = operator

    def _make(self, count: int) -> Batched:
        return Batched(self._operator, takes_all=False)


class _OfShape(Linear):
    """The function of this name in `clarmor.operators`, for items of a shape with no slices."""

    def __init__(self, name: str, shape: ShapeLike, *arguments: object, **keywords: object) -> None:
        super().__init__()
        self._name, self._sizes, self._arguments, self._keywords = (
            name,
            _arrays.sizes(shape),
            arguments,
            keywords,
        )
        if BATCH in self._sizes:
            raise InputError("the batch takes the axis `slice`; put the slices into it")

    def _make(self, count: int) -> Batched:
        make = getattr(operators, self._name)
        return Batched(
            make({BATCH: count, **self._sizes}, *self._arguments, **self._keywords), takes_all=True
        )


def _picked(shape: ShapeLike, axes: Axes | Sequence[int] | int | None) -> tuple[str, ...]:
    return _arrays.picked(list(_arrays.sizes(shape)), axes)


class Fft(_OfShape):
    """The centred, unitary Fourier transform of items of this shape; by default along their spatial axes."""

    def __init__(
        self, shape: ShapeLike, axes: Axes | Sequence[int] | int | None = None, *, device: Place = None
    ) -> None:
        super().__init__("fft", shape, _picked(shape, axes), device=device)


class Wavelet(_OfShape):
    """`clarmor.operators.wavelet` of items of this shape."""

    def __init__(
        self,
        shape: ShapeLike,
        axes: Axes | Sequence[int] | int | None = None,
        *,
        haar: bool = False,
        levels: int | None = None,
        device: Place = None,
    ) -> None:
        super().__init__("wavelet", shape, _picked(shape, axes), haar=haar, levels=levels, device=device)


class Difference(_OfShape):
    """`clarmor.operators.difference` of items of this shape."""

    def __init__(
        self, shape: ShapeLike, axis: str | int, *, cyclic: bool = False, device: Place = None
    ) -> None:
        super().__init__("difference", shape, _picked(shape, axis), cyclic=cyclic, device=device)


class Nufft(_OfShape):
    """`clarmor.operators.nufft` of items of this shape, such as (y, x) or (coil, y, x). All share the trajectory."""

    def __init__(
        self,
        shape: ShapeLike,
        traj: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        accuracy: float = _fourier.ACCURACY,
        device: Place = None,
    ) -> None:
        path = constant(traj, "the trajectory")
        if isinstance(shape, Sequence):
            axes = _arrays.trailing(_fourier.image_axes_along(_fourier.trajectory(path)), shape, "the image")
            shape = dict(zip(axes, shape, strict=True))
        super().__init__(
            "nufft", shape, path, weights=constant(weights, "the weights"), accuracy=accuracy, device=device
        )


def constant(values: Any, what: str) -> Any:  # noqa: ANN401
    """A copy of an array or a tensor, which no later change and no gradient reaches. Anything else stays as it is."""
    if isinstance(values, (np.ndarray, Data)):
        return copy.deepcopy(values)
    if not isinstance(values, Tensor):
        return values
    if values.requires_grad:
        raise InputError(f"there is no gradient for {what}; detach it")
    return np.array(on_host(values))
