"""NumPy arrays and axis names, as the library takes them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError

Array: TypeAlias = NDArray[Any]
#: Names such as `("coil", "y", "x")`, or `"coil,y,x"`.
Axes: TypeAlias = str | Sequence[str]
#: Sizes by axis name, or just sizes, of which the last are z, y and x.
ShapeLike: TypeAlias = Mapping[str, int] | Sequence[int]

SPACE = ("z", "y", "x")


def numeric(values: object) -> Array:
    """`values` as an array of a type that the library has, with no copy if they are one."""
    array = np.asarray(values)
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biufc":
        what = f"an array of {array.dtype}" if isinstance(values, np.ndarray) else type(values).__name__
        raise TypeError(f"expected an array of numbers, but got {what}")
    nearest = {"b": "u1", "f": "f4" if size <= 4 else "f8", "c": "c8" if size <= 8 else "c16"}
    return array.astype(nearest.get(kind, f"{kind}{size}"), copy=False)


def as_bytes(array: Array) -> NDArray[np.uint8]:
    """The elements in C order, with no copy if they lie so."""
    return np.require(array, requirements=["C", "A"]).reshape(-1).view(np.uint8)


def names(axes: Axes) -> tuple[str, ...]:
    """The names in their one spelling."""
    given = [name for name in axes.split(",") if name.strip()] if isinstance(axes, str) else list(axes)
    if not all(isinstance(name, str) for name in given):
        raise TypeError(f'axes are named, as in "coil,y,x", but got {axes!r}')
    found = tuple(name for name, _ in sorted(_native.standard_order(given), key=lambda pair: pair[1]))
    if len(set(found)) < len(found):
        raise InputError(f"the axes {','.join(found)} hold a name twice")
    return found


def standard(axes: Iterable[str]) -> tuple[str, ...]:
    """The axes in the standard layout, slowest first."""
    return tuple(name for name, _ in _native.standard_order(list(axes)))


def image_axes(count: int) -> tuple[str, ...]:
    """The axes of an array of which nothing is known: ..., dim3, z, y, x."""
    return tuple(reversed([("x", "y", "z")[axis] if axis < 3 else f"dim{axis}" for axis in range(count)]))


def trailing(axes: Sequence[str], shape: Sequence[int], what: str) -> tuple[str, ...]:
    """The last of `axes`, one for each size of a bare array."""
    if len(shape) > len(axes):
        raise InputError(
            f"{what} has shape {tuple(shape)}, and only the axes {','.join(axes)} are evident; "
            "name all with clarmor.Data(array, axes)"
        )
    return tuple(axes[len(axes) - len(shape) :])


def sizes(shape: ShapeLike) -> dict[str, int]:
    """Sizes by axis name, in the standard layout."""
    if isinstance(shape, Mapping):
        named = dict(zip(names(list(shape)), shape.values(), strict=True))
    else:
        named = dict(zip(image_axes(len(shape)), shape, strict=True))
    if tuple(named) != standard(named):
        raise InputError(f"list the axes {','.join(named)} slowest first, as {','.join(standard(named))}")
    if any(size < 1 for size in named.values()):
        raise InputError(f"the sizes {named} must be at least 1")
    return named


def picked(axes: Sequence[str], choice: Axes | Sequence[int] | int | None) -> tuple[str, ...]:
    """Those of `axes` that `choice` names or numbers; by default the spatial ones."""
    if choice is None:
        return tuple(axis for axis in axes if axis in SPACE)
    items: Sequence[str | int] = names(choice) if isinstance(choice, str) else np.atleast_1d(choice).tolist()
    for item in items:
        if item not in range(-len(axes), len(axes)) and not (
            isinstance(item, str) and names(item)[0] in axes
        ):
            raise InputError(f"there is no axis {item} among {','.join(axes)}")
    return names([item if isinstance(item, str) else axes[item] for item in items])
