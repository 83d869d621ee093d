"""The header and the readouts of a raw file."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
from numpy.lib import recfunctions
from numpy.typing import ArrayLike

from . import _native, _options
from ._arrays import Array
from ._errors import InputError

ROLES = ("image", "calibration", "calibration-and-image", "noise", "phase-correction", "other")
_COUNTERS = ("slice", "repetition", "phase", "set", "echo", "partition", "line", "average", "segment")
#: They describe a readout's values, and change only with those.
_SIZES = ("coils", "samples", "trajectory_dimensions")
HEAD = np.dtype(
    [
        ("role", "u1"),
        *[(name, "u2") for name in _COUNTERS],
        ("user", "u2", 8),
        ("encoding", "u2"),
        ("discard", "u2", 2),
        ("centre_sample", "u2"),
        ("is_reversed", "?"),
        ("is_last", "?"),
        ("time_stamp", "u4"),
        ("since_trigger", "u4"),
        ("dwell_time", "f8"),
        ("position", "f8", 3),
        ("directions", "f8", (3, 3)),
        *[(name, "u4") for name in _SIZES],
    ]
)


@dataclass(frozen=True)
class Encoding:
    """The grid on which readouts lie, and that of their image. Sizes are along x, y and z, and lengths in mm."""

    matrix: tuple[int, int, int]
    field_of_view: tuple[float, float, float]
    image_matrix: tuple[int, int, int]
    image_field_of_view: tuple[float, float, float]
    #: The line and the partition through the centre of k-space.
    centre: tuple[int | None, int | None]
    #: `"cartesian"`, `"epi"`, or the file's name for any other.
    trajectory: str
    #: That of the protocol along y and z, or 0. Only the readouts count for `recon`.
    acceleration: tuple[int, int]


@dataclass(frozen=True)
class RawHeader:
    """What holds for a whole scan. Times are in seconds, and what the file does not state is `None` or empty."""

    vendor: str
    model: str
    #: In tesla.
    field_strength: float | None
    #: In hertz.
    frequency: float | None
    protocol: str
    sequence: str
    repetition_time: float | None
    echo_times: tuple[float, ...]
    inversion_time: float | None
    #: In degrees.
    flip_angle: float | None
    #: Each readout names one of them.
    encodings: tuple[Encoding, ...]


class Raw:
    """The readouts of a raw file, which `recon` and `load` take in its place. Samples are read only when asked for.

    `raw["line"]` is a field of all readouts, and `raw[raw["slice"] == 3]` those that an index picks, in its order.
    It never changes: `replace` gives another.
    """

    __module__ = "clarmor"

    def __init__(self, path: str, native: _native.Recording) -> None:
        """Use `open_raw`."""
        self._path, self._native = path, native
        numbers = native.heads().reshape(-1, recfunctions.structured_to_unstructured(np.zeros(1, HEAD)).size)
        self._heads: Array = recfunctions.unstructured_to_structured(numbers, HEAD)

    @property
    def header(self) -> RawHeader:
        """What holds for the whole scan."""
        fields = json.loads(self._native.header(), object_hook=_with_tuples)
        return RawHeader(**fields | {"encodings": tuple(Encoding(**one) for one in fields["encodings"])})

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the counters, flags and other fields of a readout."""
        return (*(HEAD.names or ()), "flags")

    def __len__(self) -> int:
        return len(self._heads)

    @overload
    def __getitem__(self, index: str) -> Array: ...
    @overload
    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> Raw: ...
    def __getitem__(self, index: Any) -> Array | Raw:
        if isinstance(index, str):
            if index == "flags":
                return self._native.flags()
            values = self._heads[self._known(index)]
            return np.array(np.array(ROLES)[values] if index == "role" else values)
        picked = np.atleast_1d(np.arange(len(self))[index])
        return self._edited(picked, self._heads[picked])

    def samples(self) -> Array:
        """Reads the complex samples as the file has them: (readout, coil, sample)."""
        return self._native.samples().reshape(len(self), self._shared("coils"), self._shared("samples"))

    def trajectory(self) -> Array:
        """Reads the coordinates that are stored with the samples: (readout, sample, dimension)."""
        sizes = self._shared("samples"), self._shared("trajectory_dimensions")
        return self._native.trajectory().reshape(len(self), *sizes)

    def replace(self, **fields: ArrayLike) -> Raw:
        """The same with other values of these fields: one for each readout, or one for all."""
        heads = self._heads.copy()
        for name, given in fields.items():
            if self._known(name) in _SIZES:
                raise InputError(f"`{name}` follows the values; change those by with_values")
            if name == "flags":
                raise InputError(
                    "`flags` stay as the file has them; change `role`, `is_reversed` or `is_last`"
                )
            values = np.vectorize(_role_number, otypes=[int])(given) if name == "role" else np.asarray(given)
            try:
                with np.errstate(invalid="ignore"):
                    heads[name] = values
            except ValueError:
                raise InputError(f"`{name}` has shape {heads[name].shape}, but got {values.shape}") from None
            if not (heads[name] == values).all():
                raise InputError(f"`{name}` holds {heads[name].dtype}, which not all of its new values fit")
        return self._edited(np.arange(len(self)), heads)

    def with_values(self, samples: ArrayLike | None = None, trajectory: ArrayLike | None = None) -> Raw:
        """The same with other samples or another trajectory, in the shapes in which they are read."""
        values = np.ascontiguousarray(self.samples() if samples is None else samples, np.complex64)
        path = np.ascontiguousarray(self.trajectory() if trajectory is None else trajectory, np.float32)
        fits = values.ndim == path.ndim == 3 and len(values) == len(path) == len(self)
        if not fits or (path.size and path.shape[1] != values.shape[2]):
            raise InputError(
                f"{len(self)} readouts need samples of (readout, coil, sample) and a trajectory of "
                f"(readout, sample, dimension), but those are {values.shape} and {path.shape}"
            )
        sizes = [*values.shape[1:], path.shape[2]]
        return Raw(self._path, self._native.with_values(sizes, values.ravel(), path.ravel()))

    def with_encoding(self, index: int = 0, /, **fields: Any) -> Raw:  # noqa: ANN401
        """The same with other fields of one of the header's encodings, such as `trajectory="cartesian"`."""
        encodings = list(self.header.encodings)
        encodings[index] = replace(encodings[index], **fields)
        grids = [
            (
                (one.matrix, one.field_of_view),
                (one.image_matrix, one.image_field_of_view),
                one.centre,
                one.trajectory,
                one.acceleration,
            )
            for one in encodings
        ]
        return Raw(self._path, self._native.with_encodings(grids))

    def __repr__(self) -> str:
        counts = zip(*np.unique(self["role"], return_counts=True), strict=True)
        return (
            f"<clarmor.Raw {os.path.basename(self._path)}: {', '.join(f'{n} {role}' for role, n in counts)}>"
        )

    def _edited(self, indices: Array, heads: Array) -> Raw:
        numbers = recfunctions.structured_to_unstructured(heads, np.float64) if len(heads) else np.empty(0)
        return Raw(self._path, self._native.edited(indices.tolist(), numbers.ravel()))

    def _known(self, name: str) -> str:
        if name not in self.fields:
            raise InputError(f"a readout has no field `{name}`; its fields are {', '.join(self.fields)}")
        return name

    def _shared(self, size: str) -> int:
        found = np.unique(self._heads[size]).tolist() or [0]
        if len(found) > 1:
            raise InputError(
                f'the readouts differ in `{size}`, which is any of {found}; pick those of one kind, as in raw[raw["role"] == "image"]'
            )
        return int(found[0])


def open_raw(path: _options.Path, *, seq: _options.Path | None = None, trust_counters: bool = False) -> Raw:
    """Reads the header of a raw file of any format, and what it says of each readout.

    Args:
        path: An MRD, Siemens or GE file, or a Bruker folder.
        seq: The Pulseq sequence that places its readouts; by default the `.seq` file of the same name.
        trust_counters: Leaves the readouts of a Pulseq scan where the raw file's own counters put them.
    """
    options = _options.parsed({"seq": seq and _options.absolute(seq), "trust_counters": trust_counters})
    return Raw(_options.absolute(path), _native.Recording(_options.absolute(path), options))


def _role_number(name: str) -> int:
    if name not in ROLES:
        raise InputError(f"there is no role `{name}`; the roles are {', '.join(ROLES)}")
    return ROLES.index(name)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
