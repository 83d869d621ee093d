"""Bruker scans: real ones against the scanner's own images, and simulated ones of a point."""

import json
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from bruker_writer import AMPLITUDE, COILS, OBLIQUE, VOXEL, Scan, spokes, write_image
from kspace import affine, brightest_point, correlation_in_space, kspace, of_point
from numpy.testing import assert_allclose, assert_array_equal

REAL = {
    "pv360_epi": 0.95,
    "pv360_rare": 0.99,
    "pv5_flash_3plane": 0.99,
    "pv6_fieldmap_3d": 0.99,
    "pv6_rare": 0.99,
}
VERSIONS = ["PV 5.1", "PV 6.0.1", "PV-7.0.0", "PV-360.3.6"]
THREE_PLANES = np.array([np.roll(np.eye(3), shift, axis=0) for shift in range(3)])


def agreement(folder, data, name):
    references = sorted(data.glob(f"bruker/scanner_images/{name}*.nii.gz"))
    images = sorted(folder.glob("image*.nii"))
    return min(correlation_in_space(*pair) for pair in zip(images, references, strict=True))


@pytest.mark.parametrize("name", REAL)
def test_a_real_scan_gives_the_scanners_image(clarmor, tmp_path, data, name):
    shutil.copytree(data / "bruker" / name, tmp_path / "5", ignore=shutil.ignore_patterns("pdata"))
    clarmor("recon", "5", "-o", "image.nii")
    assert agreement(tmp_path, data, name) > REAL[name]
    clarmor("convert", "5", "scan.h5")
    clarmor("recon", "scan.h5", "-o", "image.nii")
    assert agreement(tmp_path, data, name) > REAL[name]


@pytest.mark.parametrize("name", REAL)
def test_a_real_2dseq_reads_as_brukerapi_reads_it(clarmor, tmp_path, data, name):
    clarmor("convert", max(data.glob(f"bruker/{name}/pdata/*/2dseq")), "image.nii")
    assert agreement(tmp_path, data, name) > 1 - 1e-6


def ideal(clarmor, scan, shape):
    """(coil, z, y, x) of the first image of a scan that is in the folder `5`."""
    return np.multiply.outer(AMPLITUDE * COILS, of_point(shape, affine(clarmor, "5"), scan.place()))


@pytest.mark.parametrize("version", VERSIONS)
def test_slices_echoes_trains_and_repetitions(clarmor, tmp_path, version):
    scan = Scan(version, slices=(3, 5, 7), train=4, echoes=2, repetitions=2)
    scan.write(tmp_path / "5")
    found, first = kspace(clarmor, "5"), ideal(clarmor, scan, (1, 12, 16))[:, 0]
    assert found.shape == (3, 2, 2, 2, 12, 16)
    for number, repetition, echo in np.ndindex(3, 2, 2):
        assert_allclose(found[number, repetition, echo], (1 + 2 * repetition + echo) * first, atol=300)
    assert_allclose(affine(clarmor, "5")[:3, 2], scan.place(1) - scan.place(0), atol=1e-5)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_slab(clarmor, tmp_path, version):
    scan = Scan(version, matrix=(16, 12, 6), point=(4, -6, 2.5))
    scan.write(tmp_path / "5")
    assert_allclose(kspace(clarmor, "5"), ideal(clarmor, scan, (6, 12, 16)), atol=100)


def test_partial_echoes_partial_fourier_and_acceleration(clarmor, tmp_path):
    lines = [-4, -2, -1, 0, 1, 2, 4]
    scan = Scan(lines=lines, samples_before_echo=4, parameters={"PVM_EncPpi": [1, 2]})
    scan.write(tmp_path / "5")
    found = kspace(clarmor, "5")
    expected = np.zeros_like(found)
    rows = np.add(lines, found.shape[1] // 2)
    expected[:, rows, 4:] = ideal(clarmor, scan, (1, *found.shape[1:]))[:, 0, rows, 4:]
    assert_allclose(found, expected, atol=100)


@pytest.mark.parametrize(("shots", "y"), [(1, -2), (2, -6), (1, -3), (2, -5)])
def test_epi(clarmor, tmp_path, shots, y):
    scan = Scan("PV-360.3.6", matrix=(64, 12), point=(4, y, 0))
    scan.write_epi(tmp_path / "5", shots)
    expected = ideal(clarmor, scan, (1, 12, 64))[:, 0, :, 16:-16]
    assert_allclose(kspace(clarmor, "5")[..., 16:-16], expected, atol=0.03 * AMPLITUDE)


def test_epi_that_may_be_shifted_is_refused(clarmor, tmp_path):
    # A quarter of the field of view off the centre, the point is as near to that as its ghost.
    Scan("PV-360.3.6", matrix=(64, 12), point=(4, -6, 0)).write_epi(tmp_path / "5")
    assert "shifted by half" in clarmor.refuses("recon", "5", "-o", "image.nii")


@pytest.mark.parametrize(("dimensions", "is_spiral"), [(2, False), (2, True), (3, False)])
def test_a_stored_trajectory(clarmor, tmp_path, dimensions, is_spiral):
    scan = Scan(matrix=(16,) * dimensions, point=(4, -6, 3 * (dimensions == 3)))
    scan.write_paths(tmp_path / "5", spokes(20 * 5 ** (dimensions - 1), 16, dimensions), is_spiral)
    clarmor("recon", "5", "-o", "image.nii", "--method", "rss")
    assert_allclose(brightest_point(tmp_path / "image.nii"), scan.place(), atol=1e-4)


def test_a_localiser_gives_one_oriented_image_for_each_plane(clarmor, tmp_path):
    scan = Scan(slices=(1, 2, 3), gradients=THREE_PLANES)
    scan.write(tmp_path / "study/5")
    scan.write(tmp_path / "study/6")
    write_image(tmp_path / "study/6/pdata/1", np.ones((1, 1, 2, 2)))
    clarmor("recon", "study/5/fid", "-o", "image.nii", "--method", "rss")
    clarmor("batch", "study", "-o", "all", "--format", "nii", "--method", "rss")
    for number in range(3):
        for name in "image", "all/5", "all/6":
            found = brightest_point(tmp_path / f"{name}_stack{number + 1}.nii")
            assert_allclose(found, scan.place(number), atol=1e-4)
    assert len(list(tmp_path.rglob("*.nii"))) == 9

    clarmor("recon", "study/5", "-o", "second.nii", "--method", "rss", "--stack", 2)
    assert_allclose(brightest_point(tmp_path / "second.nii"), scan.place(1), atol=1e-4)
    clarmor("recon", "study/5", "-o", "whole.nii", "--method", "rss", "--stack", "all")
    whole = nibabel.load(tmp_path / "whole.nii")
    assert whole.shape == (16, 12, 3) and whole.header["sform_code"] == 0


def test_2dseq_has_its_values_and_its_geometry(clarmor, tmp_path):
    values = np.arange(-60, 60).reshape(3, 2, 4, 5)
    write_image(tmp_path / "5/pdata/1", values)
    for name in "5", "5/pdata/1", "5/pdata/1/2dseq":
        assert_array_equal(kspace(clarmor, name), values * np.arange(1, 7).reshape(3, 2, 1, 1) + 0.5)
    assert_allclose(
        affine(clarmor, "5")[:3], np.column_stack([OBLIQUE.T * [VOXEL, VOXEL, 3], [10, 20, 30]]), atol=1e-5
    )
    assert "holds Bruker images, and no raw data" in clarmor.refuses("recon", "5", "-o", "a.nii")


def test_complex_frames_become_complex_values(clarmor, tmp_path):
    groups = ["(2, <FG_COMPLEX>, <>, 0, 0)", "(3, <FG_SLICE>, <>, 0, 2)"]
    values = np.arange(24).reshape(3, 2, 2, 2)
    write_image(tmp_path / "1", values, VisuFGOrderDesc=groups, VisuCoreDataSlope=[1], VisuCoreDataOffs=[0])
    assert_array_equal(kspace(clarmor, "1"), values[:, 0] + 1j * values[:, 1])


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"Method": "<Bruker:PRESS>", "ACQ_dim_desc": ["Spectroscopic"]}, "`Bruker:PRESS` is spectroscopy"),
        ({"Method": "<User:mine>"}, "unknown method User:mine"),
        ({"Method": "<Bruker:IgFLASH>"}, "self-gated"),
        ({"PVM_MbEncAccelFactor": 2}, "simultaneous multi-slice"),
        ({"PVM_EncSteps1": [0, 1]}, "holds 12 readouts, but the parameters of the scan describe 2"),
        ({"ACQ_obj_order": [3]}, "ACQ_obj_order is no order"),
        ({"PVM_EncSteps1": "@99999999999*(0)"}, "values in runs, and the limit is"),
        ({"PVM_EncNReceivers": 5000}, "coils, and the limit is"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(clarmor, tmp_path, parameters, cause):
    Scan(parameters=parameters).write(tmp_path / "5")
    assert cause in clarmor.refuses("convert", "5", "a.npy")


def test_an_unknown_method_is_read_if_its_counters_are_trusted(clarmor, tmp_path):
    Scan().write(tmp_path / "4")
    Scan(parameters={"Method": "<User:mine>"}).write(tmp_path / "5")
    assert_array_equal(kspace(clarmor, "5", "--trust-counters"), kspace(clarmor, "4"))


def test_a_scan_that_was_stopped_gives_its_whole_repetitions(clarmor, tmp_path):
    samples = Scan(repetitions=3).write(tmp_path / "5") / "fid"
    whole = kspace(clarmor, "5")
    samples.write_bytes(samples.read_bytes()[:-5000])
    assert_array_equal(kspace(clarmor, "5"), whole[:2])


@pytest.mark.parametrize(("end", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "latin-1"), ("\n", "utf-16")])
def test_parameters_read_the_same_however_they_were_saved(clarmor, tmp_path, end, encoding):
    folder = Scan(slices=(3, 5, 7), train=4).write(tmp_path / "5")
    before = kspace(clarmor, "5"), affine(clarmor, "5")
    for name in "acqp", "method", "visu_pars":
        (folder / name).write_bytes((folder / name).read_text().replace("\n", end).encode(encoding))
    assert_array_equal(kspace(clarmor, "5"), before[0])
    assert_array_equal(affine(clarmor, "5"), before[1])


def test_anonymize_covers_the_subject(clarmor, tmp_path):
    replace(Scan(), echoes=2).write(tmp_path / "5")
    write_image(tmp_path / "1", np.ones((1, 1, 2, 2)))
    for source, output in ("5", "a.mrds"), ("1", "a.dcm"):
        for flags in [], ["--anonymize"]:
            clarmor("convert", source, output, "--force", *flags)
            written = (tmp_path / output).read_bytes()
            assert [text in written for text in (b"Souris", b"M-4711", b"Mouse House")] == [not flags] * 3
    assert b"lunch" not in (tmp_path / "a.mrds").read_bytes()
    assert "Bruker ParaVision" in json.dumps(json.loads(clarmor("info", "5", "--json").stdout))


def test_no_output_replaces_a_file_of_the_scan(clarmor, tmp_path):
    Scan().write(tmp_path / "5")
    before = {path: path.read_bytes() for path in (tmp_path / "5").iterdir()}
    ran = clarmor("convert", "5/fid", "5/", status=2)
    assert before == {path: path.read_bytes() for path in (tmp_path / "5").iterdir()}, ran.stderr
