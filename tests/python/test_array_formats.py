"""What other tools write, clarmor reads; and what clarmor writes, they read."""

import json
import shutil
import subprocess
import zipfile

import matlab
import nibabel
import numpy as np
import pytest
import scipy.io
from conftest import Clarmor
from numpy.testing import assert_array_equal

C, Z, Y, X = np.indices((7, 5, 3, 2))
# As NumPy lists it: (c, z, y, x).
COUNTING = X + 10 * Y + 100 * Z + 1000 * C
TILTED = (COUNTING * (1 - 1j)).astype(np.complex64)
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", "c8", "c16"]


def read(clarmor: Clarmor, name: str, *flags: str) -> np.ndarray:
    clarmor("convert", name, "read.npy", *flags)
    return np.load(clarmor.folder / "read.npy")


def extremes(code: str) -> np.ndarray:
    """The counting array, with the ends of the type's range in it."""
    dtype = np.dtype(code)
    values = (TILTED if dtype.kind == "c" else COUNTING % 127).astype(dtype)
    if dtype.kind in "ui":
        values.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return values


@pytest.mark.parametrize("code", TYPES)
def test_every_type_survives_every_format(clarmor: Clarmor, code: str) -> None:
    values, folder = extremes(code), clarmor.folder
    np.save(folder / "in.npy", values)
    readers = {
        "a.npz": lambda path: np.load(path)["data"],
        "b.npz:k --compress": lambda path: np.load(path)["k"],
        "a.mat": lambda path: scipy.io.loadmat(path)["data"].T,
        "b.mat:k --compress": lambda path: scipy.io.loadmat(path)["k"].T,
        "a.nii.gz": lambda path: np.asanyarray(nibabel.load(path).dataobj).T,
        "a.img --nifti2": lambda path: np.asanyarray(nibabel.load(path).dataobj).T,
        "a.raw:big": lambda path: np.fromfile(path, f">{code}").reshape(values.shape).astype(code),
    }
    for words, reader in readers.items():
        clarmor("convert", "in.npy", *words.split())
        name = words.split()[0].split(":")[0]
        assert_array_equal(reader(folder / name), values, strict=True, err_msg=words)
        layout = f":2x3x5x7,{values.dtype},big" if name == "a.raw" else ""
        assert_array_equal(read(clarmor, name + layout), values, strict=True, err_msg=words)


@pytest.mark.parametrize("code", [*TYPES, "b1", "f2", "g", "G"])
def test_npy_of_every_order_and_byte_order(clarmor: Clarmor, code: str) -> None:
    values = extremes(code)
    if code in "gG":
        if np.finfo(code).nmant != 63:
            pytest.skip("a long double is not x86's here")
        values.flat[:4] = 1e-310, -1e308, 0.1, -np.inf
    expected = values.astype({"b1": "u1", "f2": "f4", "g": "f8", "G": "c16"}.get(code, code))
    for order, byte_order, version in [("C", "<", (1, 0)), ("C", ">", (2, 0)), ("F", ">", (3, 0))]:
        stored = values.astype(values.dtype.newbyteorder(byte_order), order=order)
        with (clarmor.folder / "a.npy").open("wb") as file:
            np.lib.format.write_array(file, stored, version)
        np.savez_compressed(clarmor.folder / "a.npz", stored)
        for name in ("a.npy", "a.npz"):
            assert_array_equal(read(clarmor, name), expected, strict=True)


def test_a_long_double_of_another_processor_is_refused(clarmor: Clarmor) -> None:
    with (clarmor.folder / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f16", "fortran_order": False, "shape": (1,)})
        file.write((0x3FFF << 112).to_bytes(16, "little"))  # 1 in IEEE's binary128
    assert "another form than that of x86" in clarmor.refuses("info", "a.npy")


def test_a_single_value_is_an_array(clarmor: Clarmor) -> None:
    np.save(clarmor.folder / "a.npy", 2.5)
    for name in ("a.npz", "a.mat", "a.nii", "a.cfl"):
        clarmor("convert", "a.npy", name)
        assert read(clarmor, name).item() == 2.5


@pytest.mark.skipif(not shutil.which("bart"), reason="BART is not installed")
def test_bart_reads_ours_and_we_read_its(clarmor: Clarmor) -> None:
    def bart(words: str) -> str:
        return subprocess.check_output(["bart", *words.split()], cwd=clarmor.folder, text=True)

    np.save(clarmor.folder / "in.npy", TILTED)
    clarmor("convert", "in.npy", "ours.cfl", "--axes", "coil,z,y,x")
    bart("slice 0 1 1 2 2 3 3 4 ours one")
    assert complex(bart("show one").replace("i", "j")) == 4321 - 4321j
    bart("transpose 3 13 ours slices")
    assert json.loads(clarmor("info", "slices", "--json").stdout)["axes"][0] == {"name": "slice", "size": 7}
    assert_array_equal(read(clarmor, "slices"), TILTED)


def test_an_archive_of_several_arrays(clarmor: Clarmor) -> None:
    np.savez(clarmor.folder / "a.npz", one=TILTED, other=COUNTING, note="text", info=np.array([{}]))
    listing = "`one` (7, 5, 3, 2), `other` (7, 5, 3, 2), `note` text, `info` a pickled object"
    assert f"{listing}; pick one as a.npz:NAME" in clarmor.refuses("convert", "a.npz", "b.npy", status=2)
    assert "is a pickled object" in clarmor.refuses("convert", "a.npz:info", "b.npy")
    assert_array_equal(read(clarmor, "a.npz:other"), COUNTING)
    assert_array_equal(read(clarmor, "a.npz", "--as", "kspace", "--axes", "coil,z,y,x"), TILTED)
    arrays = json.loads(clarmor("info", "a.npz", "--json").stdout)["arrays"]
    assert arrays[1:3] == [
        {"name": "other", "type": "int64", "sizes": [7, 5, 3, 2]},
        {"name": "note", "unreadable": "text"},
    ]


def test_an_archive_of_a_later_version_is_refused(clarmor: Clarmor) -> None:
    np.savez(clarmor.folder / "a.npz", data=COUNTING)
    with zipfile.ZipFile(clarmor.folder / "a.npz", "a") as archive:
        archive.writestr("clarmor.json", '{"version": 2}')
    assert "version 2" in clarmor.refuses("info", "a.npz")


@pytest.mark.parametrize("code", [*TYPES, "b1"])
def test_matlab_v73_of_every_type_and_byte_order(clarmor: Clarmor, code: str) -> None:
    values = extremes(code)
    for byte_order, storage in [("<", {}), (">", {"compression": "gzip", "chunks": (3, 2, 3, 1)})]:
        stored = values.astype(values.dtype.newbyteorder(byte_order))
        matlab.save_v73(clarmor.folder / "a.mat", {"a": stored.T}, **storage)
        assert_array_equal(read(clarmor, "a.mat"), values.astype(code.replace("b", "u")), strict=True)


def test_matlab_v73_structs_cells_and_complex_integers(clarmor: Clarmor) -> None:
    pairs = np.rec.fromarrays([COUNTING.T, -COUNTING.T], [("real", "i2"), ("imag", "i2")])
    scan = {"note": "text", "frames": [np.eye(2), {"k": pairs}], "runs": ({"te": 1.0}, {"te": 2.0})}
    matlab.save_v73(clarmor.folder / "a.mat", {"scan": scan})
    assert_array_equal(read(clarmor, "a.mat:scan.frames{2}.k"), TILTED, strict=True)
    assert read(clarmor, "a.mat:scan.runs(2).te").item() == 2
    assert "is text" in clarmor.refuses("info", "a.mat:scan.note")
    names = [array["name"] for array in json.loads(clarmor("info", "a.mat", "--json").stdout)["arrays"]]
    assert names == ["scan.frames{1}", "scan.frames{2}.k", "scan.note", "scan.runs(1).te", "scan.runs(2).te"]


def test_matlab_v4_and_big_endian_v5(clarmor: Clarmor) -> None:
    plane = TILTED[1, 1].astype("c16")
    scipy.io.savemat(clarmor.folder / "a.mat", {"note": "text", "n": np.int16(7), "k": plane.T}, format="4")
    assert_array_equal(read(clarmor, "a.mat"), plane, strict=True)
    assert read(clarmor, "a.mat:n").item() == 7

    parts = [matlab.element(7, part.astype(">f4").tobytes()) for part in (TILTED.real, TILTED.imag)]
    cell = matlab.matrix("c", 1, (1, 1), matlab.matrix("", 0x807, TILTED.T.shape, *parts))
    (clarmor.folder / "b.mat").write_bytes(matlab.big_endian_v5(cell))
    assert_array_equal(scipy.io.loadmat(clarmor.folder / "b.mat")["c"].item().T, TILTED)
    assert_array_equal(read(clarmor, "b.mat"), TILTED, strict=True)


def test_openclipers_layout_in_and_out(clarmor: Clarmor) -> None:
    rows = (Y == C % 3)[:, 0, :, 0]
    variables = {
        "Dims": np.uint32([[2, 1, 5, 1, 7, 2, 3]]),
        "KData": TILTED.T,
        "SensitivityMaps": TILTED[0].T,
        "SamplingMasks": rows.T.astype("u4"),
    }
    matlab.save_v73(clarmor.folder / "in.mat", variables)
    clarmor("convert", "in.mat", "k.mat:KData")
    written = scipy.io.loadmat(clarmor.folder / "k.mat")
    variables["SamplingMasks"] = np.stack([rows.T.astype("u1")] * 2)
    for name, expected in variables.items():
        assert_array_equal(written[name], expected, strict=True, err_msg=name)

    np.save(clarmor.folder / "cine.npy", COUNTING[0])
    clarmor("convert", "cine.npy", "x.mat:XData", "--axes", "time,y,x", "--compress")
    written = scipy.io.loadmat(clarmor.folder / "x.mat")
    assert_array_equal(written["Dims"], [[2, 1, 0, 1, 5, 2, 3]])
    assert_array_equal(written["XData"], COUNTING[0].T.astype("c8"), strict=True)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    "kind", [nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.Nifti1Pair, nibabel.Nifti2Pair]
)
def test_the_sform_goes_before_the_qform(clarmor: Clarmor, kind: type, byte_order: str) -> None:
    qform = np.array([[0, -2, 0, 5], [1.5, 0, 0, 6], [0, 0, -4, 7], [0, 0, 0, 1]])
    sform = np.array([[1, 0.25, 0, -1], [0, 2, 0, -2], [0, 0, 3, -3], [0, 0, 0, 1]])
    image = kind(TILTED.T, None, kind.header_class(endianness=byte_order), dtype="c8")
    name = "a.nii" if kind.header_class.is_single else "a.hdr"
    image.set_qform(qform, 1)
    for code, expected in [(2, sform), (0, qform)]:
        image.set_sform(sform, code)
        image.to_filename(clarmor.folder / name)
        found = json.loads(clarmor("info", name, "--json").stdout)["ras_affine"]
        np.testing.assert_allclose(found, expected[:3], atol=1e-5)
        assert_array_equal(read(clarmor, name), TILTED)
