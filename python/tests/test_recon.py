"""`recon`, `espirit` and `load`, against the truth and against the command line."""

import json
import logging
import re
import weakref
from collections.abc import Callable
from pathlib import Path

import clarmor
import nibabel
import numpy as np
import pytest
from support import (
    COILS,
    ROOT,
    SHAPE,
    Scan,
    centred_fft,
    command,
    error,
    fourier_matrix,
    noise,
    python,
    spokes,
)

SAMPLE = ROOT / "data/phantom.h5"


def test_a_raw_file_gives_the_image_and_the_files_of_the_command_line() -> None:
    command("recon", SAMPLE, "-o", "cli.npy", "-o", "cli.nii", "--save-maps", "cli_maps.npy")
    image = clarmor.recon(SAMPLE, save_maps="maps.npy")
    image.save("image.nii", Path("image.npy"))
    assert image.axes == ("y", "x")
    assert np.array_equal(image, np.load("cli.npy"))
    for ours, theirs in [("image.nii", "cli.nii"), ("image.npy", "cli.npy"), ("maps.npy", "cli_maps.npy")]:
        assert Path(ours).read_bytes() == Path(theirs).read_bytes()
    nifti = nibabel.load("cli.nii")
    assert np.allclose(image.affine, nifti.affine, atol=1e-4)
    assert np.allclose(abs(image).T, nifti.get_fdata().squeeze(), atol=1e-6)
    assert np.array_equal(clarmor.recon(clarmor.load(SAMPLE)), image)


@pytest.mark.parametrize(
    ("keywords", "flags"),
    [
        ({"reg": {"l2": 0.01}, "iters": 7}, "--reg l2=0.01 --iters 7"),
        ({"reg": ["tv=0.002"], "solver": "fista", "iters": 20}, "--reg tv=0.002 --solver fista --iters 20"),
        ({"reg": "tv", "no_partial_fourier": True}, "--reg tv --no-partial-fourier"),
        ({"fourier_sign": "positive", "method": "sense"}, "--fourier-sign positive --method sense"),
    ],
)
def test_arrays_give_what_their_files_give(scan: Scan, keywords: dict, flags: str) -> None:
    np.save("kspace.npy", scan.kspace)
    np.save("maps.npy", scan.maps)
    command("recon", "kspace.npy", "--maps", "maps.npy", "-o", "cli.npy", *flags.split())
    assert np.array_equal(clarmor.recon(scan.kspace, maps=scan.maps, **keywords), np.load("cli.npy"))
    assert np.array_equal(clarmor.recon("kspace.npy", maps=Path("maps.npy"), **keywords), np.load("cli.npy"))


def misaligned(array: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    ("arranged", "axes"),
    [
        (lambda array: array, None),
        (lambda array: array.astype(np.complex128), "coil,y,x"),
        (lambda array: array.astype(np.clongdouble), None),
        (lambda array: array.astype(">c8"), None),
        (np.asfortranarray, None),
        (np.transpose, ("x", "y", "coil")),
        (lambda array: np.moveaxis(array, 0, -1).copy(), None),
        (lambda array: np.moveaxis(array, 0, 1), "y,coil,x"),
        (lambda array: np.repeat(array[:, ::-1], 2, axis=2)[:, ::-1, ::2], None),
        (lambda array: array[np.newaxis], "coil,y,x"),
        (misaligned, None),
        (np.ndarray.tolist, None),
        (lambda array: clarmor.Data(array.T, "x,y,coil"), None),
        (lambda array: clarmor.shared_app().add(array, "coil,y,x"), None),
    ],
)
def test_any_layout_and_type_gives_the_same_image(scan: Scan, arranged: Callable, axes: str | None) -> None:
    expected = clarmor.recon(scan.kspace, maps=scan.maps, reg="l2=1e-4")
    assert error(expected, scan.image) < 0.02
    found = clarmor.recon(arranged(scan.kspace), axes=axes, maps=arranged(scan.maps), reg="l2=1e-4")
    assert np.array_equal(found, expected)


def test_axes_rename_those_of_data_in_the_order_that_it_shows(scan: Scan) -> None:
    found = clarmor.recon(clarmor.Data(scan.kspace.T, "coil,z,time"), axes="x,y,coil", maps=scan.maps)
    assert error(found, scan.image) < 0.02


def test_inputs_are_neither_changed_nor_kept(scan: Scan) -> None:
    kspace, maps = scan.kspace.copy(), scan.maps.copy()
    image = clarmor.recon(kspace, maps=maps, fourier_sign="positive")
    clarmor.recon(kspace, maps=maps)
    assert np.array_equal(kspace, scan.kspace) and np.array_equal(maps, scan.maps)
    alive = [weakref.ref(kspace), weakref.ref(maps)]
    del kspace, maps
    assert [array() for array in alive] == [None, None]
    assert np.asarray(image).flags.writeable


def test_a_refusal_names_the_keywords_that_give_the_image(scan: Scan) -> None:
    expected = clarmor.recon(scan.kspace, maps=scan.maps, reg="l2=1e-4")
    stored = np.fft.ifftshift(centred_fft(scan.kspace, (-1,), inverse=True), -2)
    with pytest.raises(ValueError, match='pass transformed="x", centre="corner" .*centre="middle" takes it'):
        clarmor.recon(stored, maps=scan.maps)
    layout = {"transformed": "x", "centre": "corner"}
    assert error(clarmor.recon(stored, maps=scan.maps, reg="l2=1e-4", **layout), expected) < 1e-3
    found, maps = clarmor.espirit(stored, **layout).array, clarmor.espirit(scan.kspace).array
    # Rounding may tip a voxel at the edge of the crop.
    tipped = found.any(0) != maps.any(0)
    assert tipped.sum() <= 2 and error(abs(found[:, ~tipped]), abs(maps[:, ~tipped])) < 1e-2

    np.save("half.npy", scan.kspace[:, 16:])
    assert np.array_equal(clarmor.load("half.npy", centre={"y": 8}).array[:, 16:], scan.kspace[:, 16:])


def test_real_and_imaginary_parts_as_pytorch_keeps_them(scan: Scan) -> None:
    kspace, maps = (np.stack([values.real, values.imag], -1) for values in (scan.kspace, scan.maps))
    found = clarmor.recon(kspace, axes="coil,y,x,component", maps=maps, reg="l2=1e-4")
    assert error(found, clarmor.recon(scan.kspace, maps=scan.maps, reg="l2=1e-4")) < 1e-5
    with pytest.raises(ValueError, match='pass complex_pairs="x"'):
        clarmor.recon(kspace.reshape(COILS, SHAPE[0], -1))


def test_contiguous_input_is_read_where_it_lies() -> None:
    # A NaN ends the work after the survey has read all of it, and before any of it goes to a device.
    script = """
import resource, numpy as np, clarmor
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
clarmor.shared_app()
kspace = np.ones((4, 8, 512, 512), np.complex64)
kspace[-1, -1, -1, -1] = np.nan
before = peak()
for array, axes in [(kspace, "slice,coil,y,x"), (kspace.T, "x,y,coil,slice")]:
    try:
        clarmor.recon(array, axes=axes, maps=array)
    except clarmor.InputError as error:
        print(error)
print((peak() - before) / kspace.nbytes)
"""
    *errors, growth = python("-c", script).stdout.splitlines()
    assert len(errors) == 2 and all("NaN" in line for line in errors)
    assert float(growth) < 0.5


def test_a_repeated_call_starts_warm_and_leaves_nothing(scan: Scan) -> None:
    app = clarmor.shared_app()
    assert app is clarmor.shared_app(app.devices[0]) is clarmor.shared_app(app.devices[0].index)
    usages = []
    for _ in range(3):
        clarmor.recon(scan.kspace, maps=scan.maps)
        usages.append(app.usage())
    _, before, after = usages
    assert after.launches > before.launches
    assert (after.builds, after.bytes_in_use) == (before.builds, before.bytes_in_use)
    assert after.uploaded_bytes - before.uploaded_bytes < 1.1 * (scan.kspace.nbytes + scan.maps.nbytes)


def test_a_trajectory_as_an_array_needs_its_unit(scan: Scan) -> None:
    traj = spokes()
    samples = ((scan.maps * scan.image).reshape(COILS, -1) @ fourier_matrix(traj).T).reshape(COILS, 32, 64)
    with pytest.raises(ValueError, match="pass `traj_unit`"):
        clarmor.recon(samples, traj=traj, maps=scan.maps)
    image = clarmor.recon(
        samples, traj=traj, traj_unit="fov", maps=scan.maps, matrix=SHAPE[::-1], reg="l2=1e-4"
    )
    assert error(image, scan.image) < 0.12


def test_espirit_gives_the_maps_that_recon_estimates(scan: Scan) -> None:
    maps = clarmor.espirit(scan.kspace, sets=1)
    assert maps.axes == ("coil", "y", "x")
    assert abs(np.sum(maps.array * scan.maps.conj(), axis=0))[abs(scan.image) > 0].min() > 0.99
    assert error(clarmor.recon(scan.kspace, maps=maps), clarmor.recon(scan.kspace)) < 1e-3


def test_the_keywords_are_the_flags_of_the_command() -> None:
    flags = re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command("recon", "--help").stdout, re.MULTILINE)
    own = {"output", "philips_scale", "plugins", "profile", "verbose", "quiet", "help"}
    keywords = {*clarmor.ReconOptions.__annotations__, *clarmor.recon.__kwdefaults__} - {
        "progress",
        "denoiser",
    }
    assert keywords == {flag.replace("-", "_") for flag in flags} - own


def test_a_report_tells_what_the_commands_tells(scan: Scan) -> None:
    np.save("kspace.npy", scan.kspace)
    np.save("noise.npy", 0.002 * noise(COILS, 500))
    command("recon", "kspace.npy", "--noise", "noise.npy", "-o", "cli.npy", "--report", "cli.json")
    heard: list[clarmor.Progress] = []
    keywords = {"noise": np.load("noise.npy"), "save_maps": "maps.npy", "progress": heard.append}
    image = clarmor.recon(scan.kspace, report=["ours.json", Path("ours.html")], **keywords)
    assert np.array_equal(image, np.load("cli.npy")) and np.array_equal(
        image.parts["maps"], np.load("maps.npy")
    )
    ours, theirs = (json.loads(Path(name).read_text()) for name in ["ours.json", "cli.json"])
    assert all(ours[fact] == theirs[fact] for fact in ["kspace", "sampling", "image", "convergence"])
    assert ours["log"][-1] == theirs["log"][-1]
    # The solve of the page's noise maps comes after that of the image.
    residuals = ours["convergence"][0]["residuals"]
    assert (
        residuals
        == [progress.residual for progress in heard if progress.residual is not None][: len(residuals)]
    )
    assert ours["log"][-1] in Path("ours.html").read_text()


def test_choices_are_logged(scan: Scan, caplog: pytest.LogCaptureFixture) -> None:
    clarmor.recon(scan.kspace, maps=scan.maps)
    assert caplog.records == []
    with caplog.at_level(logging.INFO, "clarmor"):
        clarmor.recon(scan.kspace, maps=abs(scan.maps))
    levels = {record.getMessage().partition(",")[0]: record.levelname for record in caplog.records}
    assert levels["auto chose SENSE with l2"] == "INFO"
    assert "WARNING" in levels.values() and "the coil maps in the array `maps` are real" in caplog.text


@pytest.mark.parametrize(
    ("call", "exception", "sentence"),
    [
        (lambda k: clarmor.recon("no --maps.h5"), FileNotFoundError, "cannot read no --maps.h5"),
        (lambda k: clarmor.recon(k, itres=3), TypeError, "did you mean `iters`"),
        (lambda k: clarmor.recon(k, iters=-1), ValueError, "iters cannot be `-1`"),
        (lambda k: clarmor.recon(k, reg="wavlet"), ValueError, "no regulariser `wavlet`"),
        (lambda k: clarmor.recon(k, axes="y,x"), ValueError, r'\(6, 48, 40\), but axes="y,x" names 2'),
        (lambda k: clarmor.recon(np.stack([k, k])), ValueError, 'as in axes="coil,z,y,x"'),
        (lambda k: clarmor.recon(abs(k)), ValueError, "the array holds float32.*k-space is complex"),
        (lambda k: clarmor.recon(k * 0), ValueError, "all zeros"),
        (lambda k: clarmor.recon(k[:0]), ValueError, "empty"),
        (lambda k: clarmor.recon(k, maps=k[:2]), ValueError, "the array `maps` has shape"),
        (lambda k: clarmor.recon(None), TypeError, "array of numbers, but got NoneType"),
        (lambda k: clarmor.recon(k, device="no such device"), RuntimeError, "no OpenCL device matches"),
        (lambda k: clarmor.recon(k, maps=k, memory="20K"), MemoryError, "needs"),
        (lambda k: clarmor.recon(k, save_maps="no/maps.cfl"), OSError, "there is no folder"),
    ],
)
def test_bad_input_raises_an_ordinary_exception(
    scan: Scan, call: Callable, exception: type, sentence: str
) -> None:
    with pytest.raises(exception, match=sentence) as raised:
        call(scan.kspace)
    assert isinstance(raised.value, (clarmor.Error, TypeError))
    assert list(Path().iterdir()) == []


def test_an_image_does_not_overwrite_its_scan(scan: Scan) -> None:
    np.save("kspace.npy", scan.kspace)
    with pytest.raises(ValueError, match="would overwrite the input"):
        clarmor.recon("kspace.npy", maps=scan.maps).save("kspace.npy")
    assert np.array_equal(clarmor.load("kspace.npy", kspace=True).transpose("coil,y,x"), scan.kspace)


def test_the_command_keeps_its_statuses() -> None:
    assert command("--version").stdout.split() == ["clarmor", clarmor.__version__]
    assert clarmor.devices()[0].name in command("devices").stdout
    assert "Usage: clarmor recon" in command("recon", status=2).stderr
    assert command("recon", "no.h5", "-o", "x.nii", status=1).stderr.startswith("error: cannot read no.h5")


def test_lines_that_were_zeroed_in_a_loaded_scan_count_as_not_sampled(
    caplog: pytest.LogCaptureFixture,
) -> None:
    command("phantom", "--matrix", 48, "--coils", 8, "--noise", 0.001, "-o", "whole.h5")
    scan = clarmor.load("whole.h5")
    whole = clarmor.recon(scan)
    lines = np.arange(48)
    scan.array[:, (lines % 2 == 1) & (abs(lines - 24) > 10)] = 0
    with caplog.at_level(logging.INFO, "clarmor"):
        image = clarmor.recon(scan)
    assert "2-fold undersampled" in caplog.text and error(abs(image.array), abs(whole.array)) < 0.03


def test_a_basis_and_a_fit_take_arrays():
    times, t2 = 10.0 * np.arange(1, 7), np.linspace(30, 90, 16)
    echoes = np.outer(np.hanning(16), np.hanning(16)) * np.exp(-times[:, None, None] / t2)
    kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(echoes, (1, 2)), norm="ortho"), (1, 2))
    basis = np.linalg.svd(np.exp(-times[:, None] / t2))[0][:, :4]
    images = clarmor.recon(kspace, axes="echo,y,x", basis=basis)
    np.testing.assert_allclose(np.abs(images), echoes, atol=1e-3)
    decay = "float model(float x, float p) { return exp(-x / p); }"
    for found in clarmor.fit("t2", images, times), clarmor.fit(decay, images, times, bounds=(1, 500)):
        np.testing.assert_allclose(found[8, 2:-2], t2[2:-2], rtol=0.01)
        np.testing.assert_allclose(found.parts["amplitude"][8, 8], np.hanning(16)[8] ** 2, rtol=0.01)
