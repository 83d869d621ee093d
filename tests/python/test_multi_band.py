"""Simultaneous multi-slice raw files, whose images must be the slices that NumPy summed."""

import ismrmrd
import mrd_writer
import nibabel
import numpy as np
import pytest
from objects import SIZE, acquire, body, coil_maps, every, grid, score
from twix_simulator import Block, Measurement, write

KY = np.arange(SIZE)[:, None] - SIZE // 2
BANDS, GROUPS, COILS, STEP = 2, 3, 12, 6.0
SLICES = np.stack([body(seed=seed) for seed in range(BANDS * GROUPS)])
# Two rings of coils, and slices from one ring to the other.
MAPS = coil_maps((2 * len(SLICES), SIZE, SIZE), COILS)[:, 1::2].swapaxes(0, 1)


def singles(images=SLICES, seed=0):
    return acquire(images, maps=MAPS, seed=seed)


def sums(shifts):
    moved = singles(seed=1).reshape(BANDS, GROUPS, COILS, SIZE, SIZE)
    return sum(band * np.exp(-2j * np.pi * KY * shift) for band, shift in zip(moved, shifts, strict=True))


def mrd(folder, shifts, step=1, calibration=None, place=lambda group: group, calibrated=None):
    """Slices count in the order of an interleaved scan, and the groups lie at `place`, in slices."""
    counters = np.argsort([1, 3, 5, 0, 2, 4])
    calibration = singles() if calibration is None else calibration
    readouts = []
    for index in range(len(SLICES)) if calibrated is None else calibrated:
        fields = {"slice": counters[index], "position": (0, 0, STEP * index)}
        readouts += mrd_writer.lines(calibration[index], ismrmrd.ACQ_IS_PARALLEL_CALIBRATION, **fields)[18:46]
    for group, kspace in enumerate(sums(shifts)):
        readouts += mrd_writer.lines(kspace, slice=2 - group, position=(0, 0, STEP * place(group)))[::step]
    bands = f"<multiband><multiband_factor>{BANDS}</multiband_factor></multiband>"
    more = f"<parallelImaging><calibrationMode>separate</calibrationMode>{bands}</parallelImaging>"
    return mrd_writer.write(folder / "bands.h5", mrd_writer.header([SIZE, SIZE, 1], more=more), readouts)


def by_depth(clarmor, path, *flags):
    """The slices from the lowest z on, and their positions."""
    clarmor("recon", path, "-o", "image.nii", *flags)
    image = nibabel.load(clarmor.folder / "image.nii")
    depths = image.affine[2, 3] + image.affine[2, 2] * np.arange(image.shape[2])
    return image.get_fdata().T[np.argsort(depths)], np.sort(depths)


@pytest.mark.parametrize(
    ("shifts", "step", "place"),
    [
        ((0, 1 / 2), 1, lambda group: group),
        ((1 / 2, 0), 1, lambda group: group + GROUPS),
        ((0, -1 / 3), 1, lambda group: group + GROUPS / 2),
        ((-1 / 4, 0), 2, lambda group: group),
    ],
)
def test_the_bands_of_an_mrd_file_are_found_whatever_their_convention(clarmor, tmp_path, shifts, step, place):
    found, depths = by_depth(clarmor, mrd(tmp_path, shifts, step, place=place))
    assert np.allclose(depths, STEP * np.arange(len(SLICES)))
    assert score(found, SLICES) < 0.02 * step


def test_the_calibration_may_have_another_contrast(clarmor, tmp_path):
    y, x = grid()
    other = (abs(SLICES) > 0) * (1.4 - abs(SLICES)) * np.exp(2j * (x * y + y))
    found, _ = by_depth(clarmor, mrd(tmp_path, (0, 1 / 3), calibration=singles(other)))
    assert score(found, SLICES) < 0.02


def test_what_would_pass_for_single_slices_is_refused(clarmor, tmp_path):
    path = mrd(tmp_path, (0, 0.5))
    for output in "a.npy", "a.h5":
        assert "straight from its raw file" in clarmor.refuses("convert", path, output)
    assert "leave slice out" in clarmor.refuses("recon", path, "--select", "slice=1", "-o", "a.npy")
    path = mrd(tmp_path, (0, 0.5), calibrated=range(3))
    assert "its calibration has 3 slices" in clarmor.refuses("recon", path, "-o", "a.npy")


def test_a_calibration_that_is_shifted_too_is_refused(clarmor, tmp_path):
    shifted = singles() * np.exp(-1j * np.pi * KY * (np.arange(len(SLICES)) >= GROUPS)[:, None, None, None])
    path = mrd(tmp_path, (0, 0.5), calibration=shifted)
    assert "has the CAIPI shifts too" in clarmor.refuses("recon", path, "-o", "a.npy")
    found, _ = by_depth(clarmor, mrd(tmp_path, (0, 0)), "--band-shift", 0)
    assert score(found, SLICES) < 0.05


@pytest.mark.parametrize("step", [1, 2])
def test_siemens_epi_is_separated_with_the_ghost_of_each_shot_removed(clarmor, tmp_path, step):
    def shot(kspace, lines, index, ghost, flags=(), ghost_flags=("PHASCOR",)):
        def echo(y, is_reversed, *marks):
            # Siemens has the positive sign. Reversed echoes are turned by the ghost's angle.
            samples = kspace[:, y].conj() * np.exp(1j * ghost * is_reversed)
            marks += ("REFLECT",) * is_reversed
            place = {"position": (0, 0, STEP * index), "centre": (SIZE // 2, SIZE // 2, 0)}
            return Block(
                samples[:, ::-1] if is_reversed else samples, marks, {"Lin": y, "Sli": index}, **place
            )

        navigators = [echo(SIZE // 2, n != 1, *ghost_flags) for n in range(3)]
        return navigators + [echo(y, n % 2 == 1, *flags) for n, y in enumerate(lines)]

    lines, blocks = np.flatnonzero(every(step, 0)), []
    for index, kspace in enumerate(singles()):
        if step > 1:
            blocks += shot(kspace, range(16, 48), index, 0.3, ["PATREFSCAN"], ["PHASCOR", "PATREFSCAN"])
        blocks += shot(kspace, lines, index, -0.7, ["SLICE_ACCEL_REFSCAN"], ["SLICE_ACCEL_PHASCOR"])
    for group, kspace in enumerate(sums((0, -1 / 3 / step))):
        blocks += shot(kspace, lines, group, 0.9)
    settings = {
        "ucSequenceType": 4,
        "sKSpace.lBaseResolution": SIZE,
        "sKSpace.lPhaseEncodingLines": SIZE,
        "sSliceArray.lSize": len(SLICES),
        "sSliceAcceleration.lMultiBandFactor": BANDS,
        "sSliceAcceleration.lFOVShiftFactor": 3,
    }
    path = write(tmp_path / "bands.dat", Measurement(blocks, settings, {"flReadoutOSFactor": 1}))
    found, depths = by_depth(clarmor, path)
    assert np.allclose(depths, STEP * np.arange(len(SLICES)))
    assert score(found, SLICES) < 0.02 * step
