"""Keyword arguments as the values of the command line's options."""

import difflib
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from . import _native

Path: TypeAlias = str | os.PathLike[str]
#: A file, or what it would hold.
Source: TypeAlias = Path | ArrayLike
#: `"wavelet"`, `"l2=0.01"`, a list of such, or `{"wavelet": 0.01, "tv": None}`.
Regularisers: TypeAlias = str | Sequence[str] | Mapping[str, float | None]
Part: TypeAlias = Literal["magnitude", "phase", "complex"]
FourierSign: TypeAlias = Literal["auto", "negative", "positive"]
#: `"corner"`, `"middle"`, `"y=8"`, or `{"y": 8}`.
Centre: TypeAlias = str | Mapping[str, int | str]
Origin: TypeAlias = Literal["auto", "middle", "corner"]


class ReconOptions(TypedDict, total=False):
    """The further keywords of `recon`: the flags of `clarmor recon`, with `_` for `-`. `None` is the default."""

    method: Literal["auto", "rss", "sense", "grappa"] | None
    solver: str | None
    iters: int | None
    motion: bool | None
    motion_rounds: int | None
    noise: Source | None
    map_sets: int | None
    map_threshold: float | None
    map_crop: float | None
    calibration_size: int | None
    save_maps: Path | None
    compress: int | None
    piece_size: int | str | None
    select: str | None
    no_partial_fourier: bool | None
    fourier_sign: FourierSign | None
    allow_incomplete: bool | None
    slice_counter: Literal["auto", "slices", "partitions"] | None
    seq: Path | None
    trust_counters: bool | None
    calibration: Source | None
    stack: int | Literal["all"] | None
    transformed: str | Sequence[str] | None
    centre: Centre | None
    origin: Origin | None
    complex_pairs: str | None
    part: Part | None
    anonymize: bool | None
    series_description: str | None
    series_number: int | None
    force: bool | None
    traj: Source | None
    traj_unit: Literal["fov", "pixel", "radian", "per-metre"] | None
    fov: float | Sequence[float] | str | None
    matrix: int | Sequence[int] | str | None
    weights: Source | None
    correct_delays: bool | None
    spokes_per_frame: int | None
    calibrate: Literal["auto", "espirit", "nlinv"] | None
    basis: Source | None
    basis_model: Literal["t2", "t2star", "t1-ir"] | None
    times: Sequence[float] | None
    save_coefficients: Path | None
    field_map: Source | None
    dwell: float | None
    band_shift: float | None
    multi_band: bool | None
    undersample: Source | None
    correct_shading: bool | None
    remove_ringing: bool | None
    window: str | None
    zero_fill: int | Sequence[int] | str | None
    save_snr: Path | None
    save_g_factor: Path | None
    plain_picture: bool | None


_ALL = [(name.replace("-", "_"), reads, writes) for name, reads, writes in _native.ReconOptions.all()]
NAMES = frozenset(name for name, _, _ in _ALL)
#: The options that name a file to read, and those that name one to write.
INPUTS = frozenset(name for name, reads, _ in _ALL if reads)
OUTPUTS = frozenset(name for name, _, writes in _ALL if writes)


def words(value: object) -> list[str]:
    """A value as the command line has it: one word, or one for each item."""
    if isinstance(value, (bool, np.bool_)):
        return ["true" if value else "false"]
    if isinstance(value, (str, bytes, os.PathLike)):
        return [os.fsdecode(value)]
    if isinstance(value, (complex, np.complexfloating)):
        return [f"{value.real}{value.imag:+}i"]
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return [np.dtype(value).name]
    if isinstance(value, Mapping):
        return [str(name) if weight is None else f"{name}={weight}" for name, weight in value.items()]
    if isinstance(value, np.ndarray):
        return words(value.tolist())
    if isinstance(value, Sequence):
        return [word for item in value for word in words(item)]
    return [str(value)]


def settings(parameters: Mapping[str, object]) -> list[tuple[str, str]]:
    """The parameters of a process as text."""
    return [(name, ",".join(words(value))) for name, value in parameters.items() if value is not None]


def parsed(
    options: Mapping[str, object], denoiser: "_native._Function | None" = None
) -> _native.ReconOptions:
    """The options, checked. Those that name files must have paths."""
    for name in options.keys() - NAMES:
        close = difflib.get_close_matches(name, NAMES, n=1)
        way_out = f"did you mean `{close[0]}`?" if close else f"the options are {', '.join(sorted(NAMES))}"
        raise TypeError(f"there is no option `{name}`; {way_out}")
    return _native.ReconOptions(
        [(name, words(value)) for name, value in options.items() if value is not None], denoiser
    )


def is_path(source: object) -> bool:
    return isinstance(source, (str, bytes, os.PathLike))


def absolute(path: object) -> str:
    """The same file from any working directory. Unlike `abspath`, it leaves `..` to the file system."""
    return os.path.join(os.getcwd(), os.fsdecode(path))  # type: ignore[arg-type]


def anchored(options: Mapping[str, object]) -> dict[str, object]:
    """The options with absolute paths for the files that they read."""
    return {
        name: absolute(value) if name in INPUTS and is_path(value) else value
        for name, value in options.items()
    }
