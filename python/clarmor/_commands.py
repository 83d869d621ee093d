"""The commands `info`, `compare`, `phantom` and `view`."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from . import _native, _options
from ._data import Data, as_data, pack
from ._options import Part, Source
from ._page import Page
from ._recon import load


@dataclass(frozen=True)
class Comparison:
    """How far an image is from a reference, as `clarmor compare` says."""

    #: The NRMSE of the magnitudes inside the object, after the image is multiplied by `scale`.
    score: float
    scale: float
    nrmse: float
    psnr: float
    largest_error: float
    #: As scikit-image gives it over the reference's range.
    ssim: float | None
    #: Whether all figures are of magnitudes.
    magnitudes: bool


def info(path: _options.Path, **flags: object) -> dict[str, Any]:
    """What `clarmor info --json` says of a file. The keywords are its flags, such as `patient=True`."""
    facts: dict[str, Any] = json.loads(
        _native.answer(["info", "--json", *_words(flags, ","), "--", os.fsdecode(path)])
    )
    return facts


def compare(image: Source, reference: Source, *, part: Part | None = None) -> Comparison:
    """Measures how far an image is from a reference. Each is a file or an array."""
    (score, scale, nrmse, psnr, largest), ssim, magnitudes = _native.compare(
        pack(_read(image)), pack(_read(reference)), part
    )
    return Comparison(score, scale, nrmse, psnr, largest, ssim, magnitudes)


def phantom(what: Literal["kspace", "image", "maps"] = "kspace", /, **flags: object) -> Data:
    """Simulates the k-space of a head, or gives its true image or coil maps.

    The keywords are the flags of `clarmor phantom`, such as `matrix=(96, 128)`, `coils=4` or `noise=0.01`.
    """
    with tempfile.TemporaryDirectory() as folder:
        files = {name: os.path.join(folder, f"{name}.npz") for name in {"kspace", what}}
        saved = {"output" if name == "kspace" else f"save_{name}": path for name, path in files.items()}
        _native.answer(["phantom", *_words(flags | saved, "x")])
        return load(files[what])


def view(image: Source, other: Source | None = None, *, height: int = 640) -> Page:
    """The viewer for an image or k-space, or for two with their difference. Each is a file or an array."""
    return Page(_native.page(pack(_read(image)), None if other is None else pack(_read(other))), height)


def _read(source: Any) -> Data:  # noqa: ANN401
    return load(source) if _options.is_path(source) else as_data(source)


def _words(flags: Mapping[str, object], separator: str) -> list[str]:
    given = {
        name.replace("_", "-"): value
        for name, value in flags.items()
        if value is not None and value is not False
    }
    return [
        f"--{name}" if value is True else f"--{name}={separator.join(_options.words(value))}"
        for name, value in given.items()
    ]
