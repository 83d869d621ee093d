"""The VB line, turbo spin echoes, retrospective gating, localisers and calibration scans in twix files."""

import nibabel
import numpy as np
import pytest
from kspace import affine, brightest_point, kspace
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from twix_simulator import AXIAL, SIZE, Measurement, plane, write, write_vb

POINT = (20, -30, 0)


def test_a_vb_file_reads_as_its_ve_twin(clarmor, tmp_path):
    tilted = Rotation.from_euler("xy", [20, 30], degrees=True)
    blocks = [
        block
        for z in range(2)
        for block in plane(POINT, counters={"Sli": z}, rotation=tilted, position=tilted.apply([0, 0, 5 * z]))
    ]
    old, new = (
        write_vb(tmp_path / "vb.dat", Measurement(blocks)),
        write(tmp_path / "ve.dat", Measurement(blocks)),
    )
    assert_array_equal(kspace(clarmor, old), kspace(clarmor, new))
    assert_array_equal(affine(clarmor, old), affine(clarmor, new))


def test_the_echoes_of_a_turbo_spin_echo_are_brought_into_phase(clarmor, tmp_path):
    true = kspace(clarmor, write(tmp_path / "true.dat", Measurement(plane(POINT))))
    blocks = []
    for segment, turn in enumerate([0.7, -0.4, 0, 1.1]):
        lines = plane(POINT, range(4 * segment, 4 * segment + 4), counters={"Seg": segment})
        lines += plane(POINT, [SIZE // 2], counters={"Seg": segment}, flags=["PHASCOR"])
        for block in lines:
            block.samples *= np.exp(1j * turn)
        blocks += lines
    assert_allclose(kspace(clarmor, write(tmp_path / "a.dat", Measurement(blocks))), true, atol=1e-3)


def test_retrospective_gating_gives_evenly_spaced_phases(clarmor, tmp_path):
    """Each line has a heartbeat of its own length, through which the signal swells and fades."""
    still = kspace(clarmor, write(tmp_path / "still.dat", Measurement(plane(POINT))))
    blocks, trigger = [], 1000
    for y, length in enumerate(np.random.default_rng(0).integers(300, 500, SIZE)):
        for phase, since in enumerate(range(5, length, 10)):
            [block] = plane(POINT, [y], counters={"Phs": phase}, ticks=trigger + since, since_trigger=since)
            block.samples *= 2 + np.cos(2 * np.pi * since / length)
            blocks.append(block)
        trigger += length
    settings = {"sPhysioImaging.lMethod1": 8, "sPhysioImaging.lRetroGatedImages": 10}
    found = kspace(clarmor, write(tmp_path / "a.dat", Measurement(blocks, settings)))
    assert_allclose(found, np.multiply.outer(2 + np.cos(2 * np.pi * np.arange(10) / 10), still), atol=0.1)


@pytest.mark.parametrize("suffix", ["dat", "h5"])
def test_a_localiser_gives_one_oriented_image_for_each_orientation(clarmor, tmp_path, suffix):
    coronal = Rotation.from_euler("x", 90, degrees=True) * AXIAL
    slices = [(AXIAL, (0, 0, 0)), (coronal, (0, -30, 0)), (AXIAL, (0, 0, 8))]
    blocks = [
        block
        for number, (rotation, position) in enumerate(slices)
        for block in plane(POINT, counters={"Sli": number}, rotation=rotation, position=position)
    ]
    clarmor("convert", write(tmp_path / "a.dat", Measurement(blocks)), "a.h5")
    clarmor("recon", f"a.{suffix}", "-o", "image.nii", "--method", "rss")
    assert [nibabel.load(path).shape[2] for path in sorted(tmp_path.glob("image*"))] == [2, 1]
    assert_allclose(brightest_point(tmp_path / "image_stack1.nii")[:2], POINT[:2], atol=1e-3)
    assert_allclose(brightest_point(tmp_path / "image_stack2.nii"), POINT, atol=1e-3)

    clarmor(
        "run",
        f"a.{suffix}",
        "-o",
        "steps.nii",
        "recon:method=rss",
        "negate",
        "magnitude",
        "--report",
        "r.json",
    )
    assert "steps_stack2.nii" in (tmp_path / "r_stack2.json").read_text()
    onto_input = ["run", f"a.{suffix}", "-o", "steps.nii", "recon", "multiply:other=steps_stack1.nii"]
    assert "overwrite the input" in clarmor.refuses(*onto_input, status=2)
    assert_allclose(brightest_point(tmp_path / "steps_stack2.nii"), POINT, atol=1e-3)
    for folder, before in {"first": [], "second": ["--step=conjugate", "--step=conjugate"]}.items():
        batch = ["batch", f"a.{suffix}", "-o", folder, "--format=nii", *before, "--step=recon:method=rss"]
        clarmor(*batch)
        for number in 1, 2:
            ours, theirs = (
                nibabel.load(tmp_path / f"{stem}_stack{number}.nii") for stem in (f"{folder}/a", "image")
            )
            assert_allclose(ours.get_fdata(), theirs.get_fdata(), atol=1e-5)
            assert_allclose(ours.affine, theirs.affine)
        assert "1 of 1 scans are to do" not in clarmor(*batch).stderr


def test_a_calibration_scan_in_its_own_file(clarmor, tmp_path):
    whole = kspace(clarmor, write(tmp_path / "whole.dat", Measurement(plane(POINT))))
    write(tmp_path / "a.dat", Measurement(plane(POINT, range(0, SIZE, 2))))
    clarmor("convert", "a.dat", "a.npz", "--calibration", "whole.dat")
    assert_array_equal(np.load(tmp_path / "a.npz")["calibration"], whole)
    write(tmp_path / "wide.dat", Measurement(plane(POINT), {"sSliceArray.asSlice[0].dPhaseFOV": 200}))
    assert "its field of view is" in clarmor.refuses("convert", "a.dat", "b.npz", "--calibration", "wide.dat")
