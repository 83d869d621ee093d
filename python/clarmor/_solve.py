"""Regularised least squares."""

from __future__ import annotations

from collections.abc import Callable
from typing import overload

from numpy.typing import ArrayLike

from . import _arrays
from ._app import DeviceData
from ._arrays import Array, Axes
from ._data import Data
from ._errors import InputError
from ._operator import Operator, common_app, shaped
from ._process import Process
from ._progress import Watcher
from .penalties import Penalty, prox


@overload
def solve(
    operator: Operator,
    data: DeviceData,
    *penalties: Penalty,
    l2: float = ...,
    denoiser: Callable[[Array], ArrayLike] | None = ...,
    solver: str = ...,
    iters: int | None = ...,
    tolerance: float | None = ...,
    independent: Axes = ...,
    progress: Watcher = ...,
) -> DeviceData: ...
@overload
def solve(
    operator: Operator,
    data: ArrayLike,
    *penalties: Penalty,
    l2: float = ...,
    denoiser: Callable[[Array], ArrayLike] | None = ...,
    solver: str = ...,
    iters: int | None = ...,
    tolerance: float | None = ...,
    independent: Axes = ...,
    progress: Watcher = ...,
) -> Data: ...
def solve(
    operator: Operator,
    data: ArrayLike,
    *penalties: Penalty,
    l2: float = 0.0,
    denoiser: Callable[[Array], ArrayLike] | None = None,
    solver: str = "auto",
    iters: int | None = None,
    tolerance: float | None = None,
    independent: Axes = (),
    progress: Watcher = None,
) -> Data | DeviceData:
    """The x that minimises ½‖A·x − y‖² + ½·l2·‖x‖² + Σ penalties. It is where the data is.

    Args:
        operator: A.
        data: y.
        penalties: Terms from `clarmor.penalties`.
        l2: Adds l2·I to the normal operator.
        denoiser: For plug and play: a function from the complex image, in the units of x, to a cleaner one. It
            takes the place of a proximal operator, once an iteration.
        solver: As for `recon`: `auto`, `cg`, `fista`, `admm`, `pdhg` or `nesta`.
        iters: Exactly this many iterations, or with a tolerance, at most. By default it stops at convergence.
        tolerance: The relative residual that counts as converged.
        independent: The slowest axes of x, if nothing couples them. Each problem along them gets its own steps
            and stop.
    """
    for term in penalties:
        if not isinstance(term, Penalty):
            raise TypeError(f"a penalty comes from clarmor.penalties, but got {type(term).__name__}")
    if iters is not None and iters < 1:
        raise InputError(f"the number of iterations must be at least 1, but is {iters}")
    terms = [*penalties, *([] if denoiser is None else [prox(lambda image, _: denoiser(image))])]
    natives = [term._native for term in terms]
    native = operator._native.solve(natives, l2, solver, iters, tolerance, _arrays.names(independent))
    app = common_app(operator._app, *(term._app for term in terms))
    return Process(native, "solve")(shaped(data, operator.range, "the data"), device=app, progress=progress)
