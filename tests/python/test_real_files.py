"""Each real file holds for clarmor what it holds for its format's home library."""

import json
from collections.abc import Iterator
from pathlib import Path

import h5py
import nibabel
import numpy as np
import scipy.io
import scipy.sparse
from conftest import Clarmor
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.testing import assert_allclose, assert_array_equal


def read(clarmor: Clarmor, name: object, *flags: str) -> np.ndarray:
    clarmor("convert", name, "read.npy", *(flags or ["--as", "image"]))
    return np.load(clarmor.folder / "read.npy")


def files(data: Path, *patterns: str) -> list[Path]:
    found = sorted(path for pattern in patterns for path in data.glob(pattern))
    assert found
    return found


def test_nifti_agrees_with_nibabel(clarmor: Clarmor, data: Path) -> None:
    for path in files(data, "nifti/*"):
        image = nibabel.load(path)
        expected = np.asanyarray(image.dataobj)
        if expected.dtype.names:
            expected = structured_to_unstructured(expected)
        assert_allclose(read(clarmor, path), expected.T, rtol=1e-6, err_msg=path.name)

        info = json.loads(clarmor("info", path, "--json").stdout)
        if image.header.get("sform_code") or image.header.get("qform_code"):
            assert_allclose(info["ras_affine"], image.affine[:3], atol=1e-5, err_msg=path.name)
            assert info["orientation"] == "".join(nibabel.aff2axcodes(image.affine))
        else:
            assert info["orientation"] is None
            assert_allclose(info["voxel_size"], image.header.get_zooms()[:3])


def test_nifti_is_written_as_it_was_read(clarmor: Clarmor, data: Path) -> None:
    for path in files(data, "nifti/*"):
        image = nibabel.load(path)
        for name, *flags in [["a.nii"], ["b.img"], ["c.nii.gz", "--nifti2"], ["d.img.gz", "--nifti2"]]:
            clarmor("convert", path, name, *flags)
            again = nibabel.load(clarmor.folder / name)
            assert again.header["sizeof_hdr"] == (540 if flags else 348)
            old, new = (np.asanyarray(one.dataobj).squeeze() for one in (image, again))
            assert np.allclose(old, new, rtol=1e-6) if old.dtype.kind == "f" else np.array_equal(old, new)
            if image.header.get("sform_code") or image.header.get("qform_code"):
                assert_allclose(again.get_sform(), image.affine, atol=1e-5)
                assert_allclose(again.get_qform(), image.affine, atol=2e-3)


def arrays(name: str, value: object) -> Iterator[tuple[str, object]]:
    """What SciPy found, under the names by which MATLAB indexes it."""
    if not isinstance(value, np.ndarray) or not value.dtype.hasobject:
        yield name, value
        return
    for number, item in enumerate(value.ravel(order="F"), 1):
        if not value.dtype.names:
            yield from arrays(f"{name}{{{number}}}", item)
        for field in value.dtype.names or ():
            yield from arrays(
                f"{name}.{field}" if value.size == 1 else f"{name}({number}).{field}", item[field]
            )


def test_matlab_agrees_with_scipy_and_h5py(clarmor: Clarmor, data: Path) -> None:
    for path in files(data, "mat/*", "kspace/*.mat", "cine/*"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                variables = {name: dataset[()].T for name, dataset in file.items()}
        else:
            variables = {name: value for name, value in scipy.io.loadmat(path).items() if name[0] != "_"}
        for name, value in (entry for variable in variables.items() for entry in arrays(*variable)):
            if scipy.sparse.issparse(value):
                assert "is sparse" in clarmor.refuses("convert", f"{path}:{name}", "sparse.npy")
            elif value.dtype.kind == "U":
                assert "is text" in clarmor.refuses("convert", f"{path}:{name}", "text.npy")
            else:
                assert_array_equal(read(clarmor, f"{path}:{name}"), value.T, err_msg=f"{path.name}:{name}")


def test_numpy_and_cfl_agree_with_numpy(clarmor: Clarmor, data: Path) -> None:
    for path in files(data, "kspace/*.npy", "reference/*"):
        assert_array_equal(read(clarmor, path), np.load(path), strict=True)
    for path in files(data, "kspace/*.hdr"):
        sizes = [int(size) for size in path.read_text().splitlines()[1].split()]
        expected = np.fromfile(path.with_suffix(".cfl"), np.complex64).reshape(sizes[::-1]).squeeze()
        assert_array_equal(read(clarmor, path), expected, strict=True)


def test_mrd_agrees_with_h5py(clarmor: Clarmor, data: Path) -> None:
    def stacked(records: np.ndarray, field: str, dtype: str, sizes: list[int]) -> np.ndarray:
        return np.stack([values.view(dtype).reshape(sizes) for values in records[field]], axis=1)

    for path in files(data, "kspace/*.h5", "kspace/*.mrd"):
        with h5py.File(path) as file:
            records = file["dataset/data"][()].ravel()
        is_noise = records["head"]["flags"] >> 18 & 1 == 1
        noise, lines = records[is_noise], records[~is_noise]
        coils, samples = (int(lines["head"][key][0]) for key in ("active_channels", "number_of_samples"))
        clarmor("convert", path, "scan.npz", "--fourier-sign", "negative")
        with np.load(clarmor.folder / "scan.npz") as scan:
            if "trajectory" in scan:
                assert_array_equal(scan["trajectory"], stacked(lines, "traj", "f4", [samples, -1]).T[:2])
                kspace = scan["data"]
            else:
                kspace = scan["data"][:, scan["mask"] == 1]
                lines = lines[np.argsort(lines["head"]["idx"]["kspace_encode_step_1"])]
            assert_array_equal(kspace, stacked(lines, "data", "c8", [coils, samples]))
            if noise.size:
                assert_array_equal(
                    scan["noise"], stacked(noise, "data", "c8", [coils, -1]).reshape(coils, -1)
                )
