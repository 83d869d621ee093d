"""From raw data to images."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from . import _arrays, _denoiser, _native, _options
from ._app import DeviceData, Place, Size, app_at
from ._arrays import Axes
from ._data import NO_META, Data, pack, unpack
from ._errors import InputError
from ._options import Centre, FourierSign, Origin, ReconOptions, Regularisers, Source
from ._process import chain
from ._progress import Watcher, listening
from ._raw import Raw
from ._registry import process

if TYPE_CHECKING:
    from typing_extensions import Unpack


def recon(
    source: Source | Raw,
    *,
    axes: Axes | None = None,
    maps: Source | None = None,
    reg: Regularisers | None = None,
    denoiser: _denoiser.Denoiser | None = None,
    device: Place = None,
    memory: Size = None,
    report: _options.Path | Sequence[_options.Path] | None = None,
    progress: Watcher = None,
    **options: Unpack[ReconOptions],
) -> Data:
    """Reconstructs a scan as `clarmor recon` does, choosing from the data whatever is not given.

    The logger `clarmor` hears those choices at the level INFO.

    Args:
        source: A raw file or its `Raw` readouts, or k-space as a file, a `Data` or an array of any layout. Zeros count as not sampled.
        axes: The names of its axes, such as `"coil,y,x"`. They are needed unless the sizes make them evident.
        maps: Coil maps to use instead of estimated ones.
        reg: Regularisers, such as `"wavelet"`, `"l2=0.01"` or `{"tv": 0.01, "time-tv": None}`.
        denoiser: For plug and play: it cleans the image once an iteration, of which there are 30 by default. A
            function gets one complex image, ([z,] y, x), and a `torch.nn.Module` a batch. Both are scaled to about 1.
        device: A device or an app; by default the fastest.
        memory: The most to use on the device, such as `"2G"`.
        report: Where to write an account of the reconstruction, as `.html` or `.json`.
        progress: Whether to show bars, or a function that takes each `Progress`.
        options: The command's other flags, with `_` for `-`, such as `method="grappa"`, `iters=30` or
            `traj=array`; see `ReconOptions`. Wherever a flag names a file to read, an array will do.

    Returns:
        The complex image, with its axes slowest first.
    """
    given: dict[str, object] = {"axes": axes, "maps": maps, "reg": reg, **options}
    path, arrays, paths = _stand_ins(source, given)
    if denoiser is None:
        parsed = _options.parsed(paths)
    else:
        if options.get("method") in ("rss", "grappa") or options.get("solver") == "cg":
            raise InputError(
                "a denoiser needs the method sense and a proximal solver; leave out `method` and `solver`"
            )
        solve = {
            "reg": [*_options.words(reg or []), "denoiser=1"],
            "iters": paths.get("iters") or _denoiser.ITERATIONS,
        }
        parsed = _options.parsed(paths | solve, _denoiser.as_prox(denoiser))
    writes = any(given.get(name) is not None for name in _options.OUTPUTS)
    if writes:
        parsed.check_outputs(path, [])
    if report is None:
        scan = _native.Scan(path, parsed, arrays)
        with app_at(device, source, memory=memory)._turn() as app, listening(progress) as listener:
            image = unpack(app.reconstruct(parsed, scan, listener))
        if writes:
            parsed.save(pack(image), [])
    else:
        with app_at(device, source, memory=memory)._turn() as app, listening(progress) as listener:
            image = unpack(app.reconstruct_reporting(path, parsed, arrays, _options.words(report), listener))
    # Force holds for the files of this call alone.
    kept = {name: value for name, value in paths.items() if name not in _options.OUTPUTS | {"force"}}
    image._origin = _options.absolute(path), _options.anchored(kept)
    return image


def recon_stacks(path: _options.Path, **options: Any) -> list[Data]:  # noqa: ANN401
    """Reconstructs each orientation or slab of a raw file, such as a localiser, as an oriented image of its own.

    It takes the keywords of `recon`, except `stack` and those that write a file.
    """
    for name in ("stack", "report", *_options.OUTPUTS):
        if options.pop(name, None) is not None:
            raise InputError(f"recon_stacks takes no {name}; call recon with stack=1, 2 and so on")
    first = recon(path, stack=1, **options)
    return [first, *(recon(path, stack=number, **options) for number in range(2, first._meta.stacks + 1))]


def load(
    path: _options.Path | Raw,
    *,
    axes: Axes | None = None,
    kspace: bool = False,
    fourier_sign: FourierSign | None = None,
    transformed: Axes | None = None,
    centre: Centre | None = None,
    origin: Origin | None = None,
    complex_pairs: str | None = None,
    philips_scale: bool = False,
    select: str | None = None,
    stack: int | None = None,
    seq: _options.Path | None = None,
    trust_counters: bool = False,
) -> Data:
    """Reads a raw file, an image or an array. The result has its axes slowest first.

    Args:
        path: The file, or `"FILE.mat:NAME"` for one variable.
        axes: Names the file's axes in the order that NumPy or MATLAB shows them.
        kspace: Reads a bare array as Cartesian k-space, whose coil axis is found as `recon` finds it.
        fourier_sign: Overrides the Fourier sign of k-space.
        transformed: The axes along which an array of k-space is an image already.
        centre: Where the centre of k-space lies: `"corner"`, a line such as `"y=8"`, or `"middle"` to take it as it is.
        origin: Where the image of an array of k-space has its origin.
        complex_pairs: The axis of a real array along which real and imaginary parts alternate.
        philips_scale: Reads Philips' DICOM with its private scale, under which the series of one scan compare.
        select: Takes only part of it, such as `"slice=12,repetition=0:10"`. Of a raw file, the rest is not read.
        stack: Takes one of several orientations or slabs, counted from 1.
        seq: The Pulseq sequence of a raw file; by default the `.seq` file of the same name.
        trust_counters: Places the lines of a Pulseq scan by the raw file's own counters.
    """
    layout = {"transformed": transformed, "centre": centre, "origin": origin, "complex_pairs": complex_pairs}
    raw = {"fourier_sign": fourier_sign, "stack": stack, "seq": seq, "trust_counters": trust_counters}
    options = _options.parsed({"axes": axes, "select": select, **raw, **layout})
    name, edited = (path._path, [_edited(path)]) if isinstance(path, Raw) else (path, [])
    return unpack(_native.load(name, kspace, options, edited, philips_scale))


def espirit(
    source: Source | Raw,
    *,
    axes: Axes | None = None,
    transformed: Axes | None = None,
    centre: Centre | None = None,
    origin: Origin | None = None,
    complex_pairs: str | None = None,
    sets: int | None = None,
    lines: int | None = None,
    threshold: float | None = None,
    crop: float | None = None,
    device: Place = None,
    progress: Watcher = None,
) -> Data:
    """Estimates coil maps from the fully sampled centre of Cartesian k-space. `recon` takes them as `maps`.

    Args:
        source: As for `recon`.
        axes: As for `recon`.
        transformed, centre, origin, complex_pairs: As for `load`.
        sets: The number of map sets; by default two where the object folds over, else one.
        lines: The most calibration lines to use along each axis; by default 24.
        threshold: The smallest singular value to keep, as a share of the largest; by default it follows the noise.
        crop: Maps are zero below this eigenvalue; by default 0.95, or less for a noisy scan or few lines.
    """
    layout = {"transformed": transformed, "centre": centre, "origin": origin, "complex_pairs": complex_pairs}
    path, arrays, options = _stand_ins(source, {"axes": axes, **layout})
    kspace = unpack(_native.load(path, True, _options.parsed(options), arrays))
    if kspace.dtype.kind == "c":
        kspace = kspace.with_array(kspace.array.astype(np.complex64, copy=False))
    calibrate = process("espirit", sets=sets, lines=lines, threshold=threshold, crop=crop)
    steps = chain("survey", "prepare", calibrate, "unwhitened-maps")
    return steps(kspace, device=app_at(device, source), progress=progress)


def fit(
    model: str,
    series: Source,
    at: Sequence[float] | None = None,
    *,
    tr: float | None = None,
    along: str | None = None,
    bounds: tuple[float, float] | None = None,
    offset: bool = False,
    device: Place = None,
) -> Data:
    """Fits a parameter map as `clarmor fit` does. It has the parts `amplitude` and `residual`.

    Args:
        model: `"t2"`, `"t2star"`, `"t1-ir"`, `"t1-vfa"`, `"adc"` or `"field"`. With `bounds` it is OpenCL C
            that defines `float model(float x, float p)`.
        series: The images, as a file, a `Data` or an array.
        at: Each one's time in ms, flip angle in degrees or b-value in s/mm²; by default the series' own.
        tr: The repetition time of `t1-vfa` in ms.
        along: The axis of the measurements, where several have their number.
        bounds: The least and the largest p of your own model.
        offset: Whether a constant is fitted beside your own model.
        device: A device or an app; by default the fastest.
    """
    own = (
        {"model": "own", "source": model, "bounds": bounds, "offset": offset} if bounds else {"model": model}
    )
    path, arrays, _ = _stand_ins(series, {})
    images = unpack(_native.load(path, False, _options.parsed({}), arrays))
    return process("fit", at=at, tr=tr, along=along, **own)(images, device=app_at(device, series))


def _stand_ins(
    source: Source | Raw, options: Mapping[str, object]
) -> tuple[str, list[_native._StandIn], dict[str, object]]:
    """The source's path, the arrays, and the options, with a name in place of each array."""
    arrays = []

    def path(name: str, value: Any) -> str:  # noqa: ANN401
        if _options.is_path(value):
            return os.fsdecode(value)
        if isinstance(value, Raw):
            if value is not source:
                raise InputError(f"{name} cannot be readouts; only the scan itself can, so give a file")
            arrays.append(_edited(value))
            return value._path
        arrays.append(_stand_in(name, value))
        return name

    if isinstance(source, Data) and source._meta.is_raw and options.get("fourier_sign") is not None:
        raise InputError("the Fourier sign of a raw file is set as it is read; pass `fourier_sign` to `load`")
    if isinstance(source, Data) and options.get("axes") is not None:
        # New names go by the order that the user sees, which packing does not keep.
        renamed = source.with_array(source.array)
        renamed._axes = Data(source, cast(Axes, options["axes"])).axes
        source, options = renamed, {**options, "axes": None}
    files = {name: value for name, value in options.items() if name in _options.INPUTS and value is not None}
    paths = {name: path(f"the array `{name}`", value) for name, value in files.items()}
    return path("the array", source), arrays, {**options, **paths}


def _edited(raw: Raw) -> _native._StandIn:
    return raw._path, raw._native, True, False


def _stand_in(name: str, value: object) -> _native._StandIn:
    value = value.get() if isinstance(value, DeviceData) else value
    array = _arrays.numeric(value)
    if array.dtype == np.complex128:
        array = array.astype(np.complex64)
    if isinstance(value, Data):
        return name, pack(value.with_array(array)), True, False
    is_fortran = array.flags.f_contiguous and not array.flags.c_contiguous
    array = array.T if is_fortran else array
    dims = [(f"dim{axis}", size) for axis, size in enumerate(array.shape)]
    return name, (_arrays.as_bytes(array), array.dtype.name, dims, NO_META, {}), False, is_fortran
