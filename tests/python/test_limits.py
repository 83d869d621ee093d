"""A header that promises too much is refused at once, with next to no memory."""

import gzip
import io
import os
import resource
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import h5py
import matlab
import nibabel
import numpy as np
import pydicom
import pytest
from conftest import ROOT, Clarmor

MEMORY = 128 << 20
# What each inflating block holds: twice the memory that there is.
BOMB = bytes(2 * MEMORY)

Maker = Callable[[Path], object]
CASES: dict[str, tuple[str, str, Maker]] = {}


def case(name: str, cause: str) -> Callable[[Maker], None]:
    def register(make: Maker) -> None:
        CASES[make.__name__] = name, cause, make

    return register


def npy(*sizes: int) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": sizes})
    return file.getvalue() + bytes(8)


def nifti(*sizes: int, offset: int = 544) -> bytes:
    header = nibabel.Nifti2Header()
    header.set_data_shape(sizes)
    header["vox_offset"] = offset
    return header.binaryblock + bytes(8)


def deflated(content: bytes) -> bytes:
    packed = zlib.compress(content, 1)
    return struct.pack(">II", 15, len(packed)) + packed


def archive(path: Path, content: bytes, declared: int | None = None) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("a.npy", content)
        file.filelist[0].file_size = declared or len(content)


def hdf5(path: Path, fill: Callable[[h5py.File], object]) -> None:
    matlab.save_v73(path, {})
    with h5py.File(path, "r+") as file:
        fill(file)


@case("a.npy", "is truncated")
def npy_of_terabytes(path: Path) -> None:
    path.write_bytes(npy(10**6, 10**6))


@case("a.npy", "values along one axis, and the limit")
def npy_with_a_long_axis(path: Path) -> None:
    path.write_bytes(npy(2**40))


@case("a.npy", "65 axes, and the limit is 64")
def npy_of_high_rank(path: Path) -> None:
    path.write_bytes(npy(*[1] * 65))


@case("a.npy", "bytes of header, and the limit")
def npy_with_a_long_header(path: Path) -> None:
    path.write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{")


@case("a.npz", "is truncated")
def npz_of_terabytes(path: Path) -> None:
    archive(path, npy(10**6, 10**6))


@case("a.npz", "is truncated")
def npz_whose_directory_agrees(path: Path) -> None:
    archive(path, npy(10**8), declared=10**9)


@case("a.npz", "inflates to more than it declares")
def npz_that_inflates_past_its_array(path: Path) -> None:
    archive(path, npy(1) + BOMB)


@case("a.npz", "is damaged")
def npz_that_inflates_past_its_directory(path: Path) -> None:
    archive(path, npy(1) + BOMB, declared=len(npy(1)))


@case("a.cfl", "is truncated")
def cfl_of_terabytes(path: Path) -> None:
    path.write_bytes(bytes(8))
    path.with_suffix(".hdr").write_text("# Dimensions\n100000 100000 1000\n")


@case("a.raw:100000x100000,float64", "has 8 bytes")
def raw_of_gigabytes(path: Path) -> None:
    path.write_bytes(bytes(8))


@case("a.nii", "is truncated")
def nifti_of_terabytes(path: Path) -> None:
    path.write_bytes(nifti(10**4, 10**4, 10**4))


@case("a.nii.gz", "cannot inflate to")
def gzipped_nifti_of_terabytes(path: Path) -> None:
    path.write_bytes(gzip.compress(nifti(10**4, 10**4, 10**4)))


@case("a.nii.gz", "inflates to more than it declares")
def nifti_that_inflates_past_its_values(path: Path) -> None:
    path.write_bytes(gzip.compress(nifti(1) + BOMB, 1))


@case("a.nii.gz", "bytes of header, and the limit")
def nifti_with_a_long_extension(path: Path) -> None:
    path.write_bytes(gzip.compress(nifti(1, offset=len(BOMB)) + BOMB, 1))


@case("a.mat", "is truncated")
def mat_v4_of_terabytes(path: Path) -> None:
    path.write_bytes(struct.pack("<5I", 0, 10**6, 10**6, 0, 2) + b"a\0" + bytes(8))


@case("a.mat", "do not match its sizes")
def mat_of_terabytes(path: Path) -> None:
    path.write_bytes(matlab.big_endian_v5(matlab.matrix("a", 6, (10**6, 10**6), matlab.element(9, bytes(8)))))


@case("a.mat", "inflates to more than it declares")
def mat_that_inflates_past_its_variable(path: Path) -> None:
    variable = matlab.matrix("a", 6, (1, 1), matlab.element(9, bytes(8)))
    path.write_bytes(matlab.big_endian_v5(deflated(variable + BOMB)))


@case("a.mat", "levels of nesting, and the limit is 32")
def mat_of_cells_in_cells(path: Path) -> None:
    cell = b""
    for _ in range(1000):
        cell = matlab.matrix("a", 1, (1, 1), cell)
    path.write_bytes(matlab.big_endian_v5(cell))


@case("a.mat", "arrays, and the limit is 100000")
def mat_of_many_cells(path: Path) -> None:
    cell = matlab.matrix("a", 1, (1, 10**6), matlab.element(14, b"") * 10**6)
    path.write_bytes(matlab.big_endian_v5(deflated(cell)))


@case("a.mat", "is truncated")
def mat_v73_of_terabytes(path: Path) -> None:
    hdf5(path, lambda file: file.create_dataset("a", (10**6, 10**6), "f8", compression="gzip"))


@case("a.mat", "is truncated or damaged")
def mat_v73_that_inflates_past_its_chunk(path: Path) -> None:
    def fill(file: h5py.File) -> None:
        dataset = file.create_dataset("a", (2, 2), "f8", chunks=(2, 2), compression="gzip")
        dataset.id.write_direct_chunk((0, 0), zlib.compress(BOMB, 1))

    hdf5(path, fill)


@case("a.mat", "levels of nesting, and the limit is 32")
def mat_v73_whose_cell_holds_itself(path: Path) -> None:
    def fill(file: h5py.File) -> None:
        cell = file.create_dataset("a", (1, 1), h5py.ref_dtype)
        cell[0, 0] = cell.ref

    hdf5(path, fill)


@case("a.mat", "keeps its values in other files")
def mat_v73_that_points_to_another_file(path: Path) -> None:
    path.with_name("other").write_bytes(bytes(4))
    hdf5(path, lambda file: file.create_dataset("a", (2, 2), "u1", external=[("other", 0, 4)]))


@case("a.h5", "is truncated")
def mrd_of_many_readouts(path: Path) -> None:
    shutil.copy(ROOT / "tests/fixtures/axial.h5", path)
    with h5py.File(path, "r+") as file:
        file["dataset/data"].resize((10**9,))


@case("a.h5", "far more than 4 readouts fill")
def mrd_with_a_vast_matrix(path: Path) -> None:
    shutil.copy(ROOT / "tests/fixtures/axial.h5", path)
    with h5py.File(path, "r+") as file:
        file["dataset/xml"][0] = file["dataset/xml"][0].replace(b">4<", b">60000<").replace(b">1<", b">600<")


@case("a.mrds", "bytes of header, and the limit")
def stream_with_a_long_header(path: Path) -> None:
    path.write_bytes(struct.pack("<HI", 3, 2**32 - 1) + b"<?xml")


@case("a.dat", "bytes of header, and the limit")
def twix_with_a_long_protocol(path: Path) -> None:
    content = bytearray((ROOT / "tests/fixtures/small_twix.dat").read_bytes())
    struct.pack_into("<I", content, 10_240, 2**32 - 1)
    path.write_bytes(content)


@case("a.dcm", "is truncated")
def dicom_of_gigabytes(path: Path) -> None:
    image = pydicom.Dataset()
    image.SOPClassUID, image.SOPInstanceUID = pydicom.uid.MRImageStorage, "1.2"
    image.set_pixel_data(np.zeros((2, 2), "u2"), "MONOCHROME2", 16)
    image.Rows = image.Columns = 60000
    image.save_as(path, enforce_file_format=True)


@case("a.png", "a.png")
def png_of_gigabytes(path: Path) -> None:
    chunks = [
        b"IHDR" + struct.pack(">II5B", 60000, 60000, 8, 0, 0, 0, 0),
        b"IDAT" + zlib.compress(b"\0"),
        b"IEND",
    ]
    framed = [struct.pack(">I", len(one) - 4) + one + struct.pack(">I", zlib.crc32(one)) for one in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def cap() -> None:
    """The limit on time is one of the processor's, which a busy machine does not use up."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


@pytest.mark.parametrize("title", CASES)
def test_it_is_refused_within_a_second_and_128_mib(clarmor: Clarmor, title: str) -> None:
    name, cause, make = CASES[title]
    make(clarmor.folder / name.split(":")[0])
    # Each thread's stack counts as memory.
    error = clarmor.refuses("info", name, preexec_fn=cap, env=os.environ | {"RAYON_NUM_THREADS": "2"})
    assert cause in error and "cannot allocate" not in error


def test_a_large_file_given_as_a_pipeline(clarmor: Clarmor) -> None:
    with (clarmor.folder / "scan.h5").open("wb") as file:
        file.truncate(1 << 30)
    error = clarmor.refuses("run", "a.npy", "-o", "b.npy", "--pipeline", "scan.h5", preexec_fn=cap)
    assert "bytes of header, and the limit" in error


def test_kspace_with_too_many_coils(clarmor: Clarmor) -> None:
    np.save(clarmor.folder / "a.npy", np.ones((1025, 2, 2), "c8"))
    error = clarmor.refuses("recon", "a.npy", "--axes", "coil,y,x", "-o", "b.npy")
    assert "1025 coils, and the limit is 1024" in error
