"""Arrays with named axes, on the host."""

from __future__ import annotations

import copy
import pathlib
import pickle
import tempfile
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _native, _options
from ._arrays import Array, Axes
from ._errors import InputError
from ._options import Part, Path
from ._page import Page

NO_META = _native.Meta(None, None, None)
_PART_TYPES = {"mask": np.float32, "weights": np.float32, "trajectory": np.float32, "maps": np.complex64}
#: What `Data` answers as its array does.
_OF_ARRAY = frozenset(
    [
        "T",
        "all",
        "any",
        "argmax",
        "argmin",
        "astype",
        "conj",
        "conjugate",
        "copy",
        "flags",
        "flat",
        "flatten",
        "imag",
        "item",
        "itemsize",
        "max",
        "mean",
        "min",
        "nbytes",
        "ravel",
        "real",
        "reshape",
        "size",
        "squeeze",
        "std",
        "strides",
        "sum",
        "tobytes",
        "tolist",
        "var",
    ]
)


class Data(NDArrayOperatorsMixin):
    """A NumPy array with a name for each axis, its place in the patient, and the parts that travel with it.

    `numpy.asarray` gives the array with no copy. Indexing and arithmetic give plain arrays; `with_array` puts
    the names and the geometry back.
    """

    __module__ = "clarmor"

    def __init__(
        self,
        array: ArrayLike,
        axes: Axes | None = None,
        *,
        affine: ArrayLike | None = None,
        frame_time: float | None = None,
    ) -> None:
        """Names the axes of `array` in NumPy's order; by default the last are z, y and x. It makes no copy."""
        self._array = _arrays.numeric(array)
        self._axes = _arrays.image_axes(self.ndim) if axes is None else _arrays.names(axes)
        if len(self._axes) != self.ndim:
            named = ",".join(self._axes)
            raise InputError(f'the array has shape {self.shape}, but axes="{named}" names {len(self._axes)}')
        self._meta = _native.Meta(None if affine is None else _affine_rows(affine), None, frame_time)
        self._parts: dict[str, Data] = {}
        # For the result of `recon`: its input, which saving must not overwrite, and its options.
        self._origin: tuple[str, dict[str, object]] | None = None

    @property
    def array(self) -> Array:
        """The values."""
        return self._array

    @property
    def axes(self) -> tuple[str, ...]:
        """The name of each axis of the array."""
        return self._axes

    @property
    def shape(self) -> tuple[int, ...]:
        """The size along each axis."""
        return self._array.shape

    @property
    def sizes(self) -> dict[str, int]:
        """The sizes by axis name."""
        return dict(zip(self._axes, self.shape, strict=True))

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._array.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return self._array.dtype

    @property
    def affine(self) -> Array | None:
        """NIfTI's 4 × 4 matrix from the indices (x, y, z or slice, 1) to RAS millimetres, if the place is known.

        The array lists its axes the other way round, so nibabel takes `image.array.T`.
        """
        rows = self._meta.affine
        return None if rows is None else np.array([*rows, [0, 0, 0, 1]])

    @property
    def voxel_size(self) -> tuple[float, ...] | None:
        """The millimetres between voxels along x, y, and z or slice, if they are known."""
        size = self._meta.voxel_size
        return None if size is None else tuple(size)

    @property
    def frame_time(self) -> float | None:
        """The seconds between frames, if they are known."""
        return self._meta.frame_time

    @property
    def parts(self) -> Mapping[str, Data]:
        """The arrays that travel with this one, such as `mask`, `maps` and `noise`."""
        return MappingProxyType(self._parts)

    def with_array(self, array: ArrayLike) -> Data:
        """Other values of the same shape, with these axes, metadata and parts."""
        twin = copy.copy(self)
        twin._array = _arrays.numeric(array)
        if twin.shape != self.shape:
            raise InputError(f"the new array has shape {twin.shape}, but the data has {self.shape}")
        return twin

    def with_parts(self, **parts: ArrayLike | None) -> Data:
        """The same with parts added, replaced or, for `None`, removed. A bare array gets the last of these axes."""
        twin = copy.copy(self)
        twin._parts = {name: part for name, part in self._parts.items() if name not in parts}
        for name, part in parts.items():
            if part is not None:
                twin._parts[name] = named(part, self._axes, f"`{name}`", _PART_TYPES.get(name))
        return twin

    def transpose(self, axes: Axes) -> Data:
        """The same with its axes listed in this order. It makes no copy, and the geometry still holds."""
        twin = copy.copy(self)
        twin._axes = _arrays.names(axes)
        if set(twin._axes) != set(self._axes):
            raise InputError(f"{','.join(twin._axes)} is no reordering of {','.join(self._axes)}")
        twin._array = self._array.transpose([self._axes.index(axis) for axis in twin._axes])
        return twin

    def save(
        self,
        path: Path,
        *more: Path,
        part: Part | None = None,
        anonymize: bool = False,
        force: bool = False,
        plain_picture: bool = False,
        series_description: str | None = None,
        series_number: int | None = None,
    ) -> None:
        """Writes files in the formats of their extensions, or for a name that ends in `/`, a DICOM series.

        A `.mat` or `.npz` file keeps its other variables. Failure leaves what was there before.

        Args:
            part: What a NIfTI file holds and a picture shows. For the result of `recon` it is the magnitude, unless
                that was told otherwise. Other data keeps its type.
            anonymize: Leaves the patient and the study out, as it does anyway if `recon` was told to.
            force: Also replaces what is no plain image, such as another scan. An image never replaces raw data.
            plain_picture: Gives a picture one pixel for each voxel, and no letters or colours.
            series_description: Names a DICOM series.
            series_number: Numbers a DICOM series.
        """
        paths = [path, *more]
        if self._origin is None:
            _native.save(
                pack(self),
                paths,
                part,
                (anonymize, force, plain_picture),
                (series_description, series_number),
            )
            return
        source, options = self._origin
        given = {
            "part": part,
            "anonymize": anonymize,
            "force": force,
            "plain_picture": plain_picture,
            "series_description": series_description,
            "series_number": series_number,
        }
        changes = {name: value for name, value in given.items() if value is not None and value is not False}
        parsed = _options.parsed(options | changes)
        parsed.check_outputs(source, paths)
        parsed.save(pack(self), paths)

    def view(self, other: ArrayLike | None = None, *, height: int = 640) -> Page:
        """The viewer, which a notebook shows in place. With an `other` array it shows both, and their difference."""
        return Page(_native.page(pack(self), None if other is None else pack(as_data(other))), height)

    def _repr_png_(self) -> bytes | None:
        """A notebook shows an image as it would be saved: turned as radiologists view it. K-space stays text."""
        if (
            not {"x", "y"} <= set(self._axes)
            or self._parts.keys() & {"mask", "noise"}
            or not self._array.size
        ):
            return None
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "picture.png")
            _native.save(
                pack(self.with_parts(**dict.fromkeys(self._parts))), [path], None, (False,) * 3, (None, None)
            )
            return path.read_bytes()

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        if name not in _OF_ARRAY:
            raise AttributeError(f"clarmor.Data has no attribute `{name}`; `.array` gives the NumPy array")
        return getattr(self._array, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_OF_ARRAY]

    def __dlpack__(self, **options: Any) -> Any:  # noqa: ANN401
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False and dtype is not None and np.dtype(dtype) != self.dtype:
            raise ValueError(f"{self.dtype} cannot become {np.dtype(dtype)} without a copy")
        return self._array.astype(self.dtype if dtype is None else dtype, copy=bool(copy))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: Any) -> Any:  # noqa: ANN401
        def bare(values: tuple[object, ...]) -> tuple[object, ...]:
            return tuple(value.array if isinstance(value, Data) else value for value in values)

        out = options.pop("out", ())
        result = getattr(ufunc, method)(*bare(inputs), **options, **({"out": bare(out)} if out else {}))
        return out[0] if len(out) == 1 else result

    def __getitem__(self, index: Any) -> Any:  # noqa: ANN401
        return self._array[index]

    def __len__(self) -> int:
        return len(self._array)

    def __bool__(self) -> bool:
        return bool(self._array)

    def __repr__(self) -> str:
        return f"<clarmor.Data {summary(self.dtype, self.sizes, list(self._parts))}>"

    def __copy__(self) -> Data:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> Data:
        twin = self.with_array(self._array.copy())
        twin._parts = copy.deepcopy(self._parts, memo)
        return twin

    def __getstate__(self) -> dict[str, object]:
        """Of the metadata, a pickle keeps the geometry and the frame time."""
        if self._meta.is_raw:
            raise pickle.PicklingError("a raw file's header cannot be pickled; pass the file's path instead")
        return {**self.__dict__, "_meta": (self._meta.affine, self.voxel_size, self.frame_time)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _meta=_native.Meta(*state["_meta"]))


def _affine_rows(affine: ArrayLike) -> list[list[float]]:
    matrix = np.asarray(affine, float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or np.linalg.det(matrix[:3, :3]) == 0:
        raise InputError(f"an affine is a finite, invertible 4 × 4 matrix, but got {matrix.tolist()}")
    return [list(row) for row in matrix[:3]]


def summary(dtype: np.dtype[Any], sizes: Mapping[str, int], parts: list[str]) -> str:
    shape = ", ".join(f"{axis} {size}" for axis, size in sizes.items())
    return f"{dtype} ({shape})" + (f" with {', '.join(parts)}" if parts else "")


def named(values: ArrayLike, axes: tuple[str, ...], what: str, dtype: DTypeLike | None = None) -> Data:
    """`values` as data of this type. A bare array gets the last of `axes`."""
    if not isinstance(values, Data):
        array = _arrays.numeric(values)
        values = Data(array, _arrays.trailing(axes, array.shape, what))
    if dtype is None:
        return values
    if values.dtype.kind == "c" and np.dtype(dtype).kind != "c":
        if values.array.imag.any():
            raise InputError(f"{what} must be real, but has an imaginary part")
        values = values.with_array(values.array.real)
    return values.with_array(values.array.astype(dtype, copy=False))


def as_data(values: ArrayLike) -> Data:
    return values if isinstance(values, Data) else Data(values)


def pack(data: Data) -> _native._Packed:
    """The library's form of `data`: in the standard layout, on the same memory if that lies so."""
    data = data.transpose(_arrays.standard(data.axes))
    parts = {name: pack(part) for name, part in data.parts.items()}
    return _arrays.as_bytes(data.array), data.dtype.name, list(data.sizes.items()), data._meta, parts


def unpack(packed: _native._Packed) -> Data:
    memory, element, dims, meta, parts = packed
    data = Data(memory.view(element).reshape([size for _, size in dims]), [axis for axis, _ in dims])
    data._meta, data._parts = meta, {name: unpack(part) for name, part in parts.items()}
    return data
