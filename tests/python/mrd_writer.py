"""Writes MRD files with the `ismrmrd` package."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import ismrmrd
import numpy as np


def header(
    encoded: Sequence[int],
    recon: Sequence[int] | None = None,
    encoded_mm: Sequence[float] | None = None,
    recon_mm: Sequence[float] | None = None,
    vendor: str = "other",
    centre: int | None = None,
    trajectory: str = "cartesian",
    more: str = "",
    encodings: int = 1,
) -> str:
    """Voxels have 2 mm unless a field of view is given. `more` ends each encoding."""

    def space(matrix: Sequence[int], millimetres: Sequence[float] | None) -> str:
        xyz = "<x>{}</x><y>{}</y><z>{}</z>".format
        field_of_view = xyz(*millimetres or [2 * size for size in matrix])
        return f"<matrixSize>{xyz(*matrix)}</matrixSize><fieldOfView_mm>{field_of_view}</fieldOfView_mm>"

    encoding = f"""<encoding>
        <encodedSpace>{space(encoded, encoded_mm)}</encodedSpace>
        <reconSpace>{space(recon or encoded, recon_mm)}</reconSpace>
        <encodingLimits><kspace_encoding_step_1>
            <minimum>0</minimum><maximum>{encoded[1] - 1}</maximum><center>{centre or encoded[1] // 2}</center>
        </kspace_encoding_step_1></encodingLimits>
        <trajectory>{trajectory}</trajectory>{more}
    </encoding>"""
    return f"""<?xml version="1.0"?><ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">
        <acquisitionSystemInformation><systemVendor>{vendor}</systemVendor></acquisitionSystemInformation>
        <experimentalConditions><H1resonanceFrequency_Hz>63500000</H1resonanceFrequency_Hz></experimentalConditions>
        {encoding * encodings}
    </ismrmrdHeader>"""


def readout(samples: np.ndarray, line: int = 0, *flags: int, **fields: object) -> ismrmrd.Acquisition:
    """An axial readout of (coil, sample). `fields` are counters, or others of its head."""
    result = ismrmrd.Acquisition.from_array(np.ascontiguousarray(samples, np.complex64))
    result.center_sample, result.sample_time_us = samples.shape[1] // 2, 10
    result.read_dir[:], result.phase_dir[:], result.slice_dir[:] = np.eye(3)
    for name, value in {"kspace_encode_step_1": line, **fields}.items():
        setattr(result.idx if hasattr(result.idx, name) else result, name, value)
    for flag in flags:
        result.set_flag(flag)
    return result


def lines(kspace: np.ndarray, *flags: int, **fields: object) -> list[ismrmrd.Acquisition]:
    """The readouts of (coil, y, x)."""
    return [readout(kspace[:, y], y, *flags, **fields) for y in range(kspace.shape[1])]


def write(path: Path, xml: str, readouts: Iterable[ismrmrd.Acquisition]) -> Path:
    path.unlink(missing_ok=True)
    with ismrmrd.Dataset(path) as file:
        file.write_xml_header(xml)
        for one in readouts:
            file.append_acquisition(one)
    return path


def read(path: Path) -> tuple[ismrmrd.xsd.ismrmrdHeader, list[ismrmrd.Acquisition]]:
    with ismrmrd.Dataset(path, mode="r") as file:
        readouts = [file.read_acquisition(index) for index in range(file.number_of_acquisitions())]
        return ismrmrd.xsd.CreateFromDocument(file.read_xml_header()), readouts
