"""Simulated EPI, whose corrected lines must be those of an ideal Cartesian scan."""

from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import Clarmor
from kspace import kspace
from scipy.integrate import cumulative_trapezoid
from twix_simulator import FIELD_OF_VIEW, SIZE, Block, Measurement, write

SAMPLES = 128
# Shifting a line by a fraction of a sample rings inwards from its ends.
TOLERANCE = 0.02
# Along the readout and the phase direction, in millimetres from the centre of the image.
POINTS = np.random.default_rng(1).uniform(-70, 70, (30, 2))
COILS = np.stack([np.ones(30), np.exp(0.01j * POINTS[:, 0]) * (1 + POINTS[:, 1] / 100)])
IDEAL_KX = (np.arange(SAMPLES) - (SAMPLES - 1) / 2) / (2 * FIELD_OF_VIEW)


def signal(kx: np.ndarray, y: int) -> np.ndarray:
    ky = (y - SIZE // 2) / FIELD_OF_VIEW
    return COILS @ np.exp(2j * np.pi * (np.outer(POINTS[:, 0], kx) + POINTS[:, 1:] * ky))


@dataclass
class Epi:
    """A gradient of 160 + 240 + 160 µs, of which 496 are sampled."""

    regrid_mode: int = 2
    off_centre: float = 0
    # Of forward lines against reversed ones: in steps of k, and in radians.
    shift: float = 0.8
    phase: float = 0.5

    def echo(self, y: int, is_reversed: bool, time: int, *flags: str, **counters: int) -> Block:
        times = np.linspace(0, 560, 56_001)
        ramp = np.clip(np.minimum(times, 560 - times) / 160, 0, 1)
        gradient = {1: np.ones_like(ramp), 2: ramp, 4: np.sin(np.pi / 2 * ramp)}[self.regrid_mode]
        area = cumulative_trapezoid(gradient, times, initial=0)
        scale = SAMPLES / (2 * FIELD_OF_VIEW) / np.ptp(np.interp([32, 528], times, area))
        sampled, sign = 32 + (np.arange(SAMPLES) + 0.5) * 496 / SAMPLES, -1 if is_reversed else 1
        kx = sign * scale * (np.interp(sampled, times, area) - area[-1] / 2)
        # The receiver's one frequency undoes the offset on the flat top alone.
        offset = 2 * np.pi * self.off_centre * (kx - sign * scale * (sampled - 280))
        values = signal(kx + sign * self.shift / (4 * FIELD_OF_VIEW), y)
        values *= np.exp(1j * (offset + sign * self.phase / 2 + 0.3 * time))
        position = (-self.off_centre, 0, 5 * counters.get("Sli", 0))
        flags += ("REFLECT",) * is_reversed
        return Block(values, flags, {"Lin": y, **counters}, position, centre=(SAMPLES // 2, SIZE // 2, 0))

    def shot(self, lines: range = range(SIZE), *flags: str, **counters: int) -> list[Block]:
        """Off-resonance turns the phase-correction lines, which must not be taken for a ghost."""
        marks = ("PHASCOR", "RTFEEDBACK", *flags)
        ghost = [self.echo(SIZE // 2, n != 1, n, *marks, **counters | {"Ave": n // 2}) for n in range(3)]
        return ghost + [self.echo(y, n % 2 == 1, 0, *flags, **counters) for n, y in enumerate(lines)]

    def file(self, folder: Path, blocks: list[Block], **settings: object) -> Path:
        parameters = {
            "alRegridMode": self.regrid_mode,
            "alRegridRampupTime": 160,
            "alRegridFlattopTime": 240,
            "alRegridRampdownTime": 160,
            "alRegridDelaySamplesTime": 32,
            "aflRegridADCDuration": 496,
            "alRegridDestSamples": SAMPLES,
        }
        settings |= {"ucSequenceType": 4, "sKSpace.lBaseResolution": SAMPLES // 2}
        return write(folder / "epi.dat", Measurement(blocks, settings, parameters))


def error(found: np.ndarray, lines: range = range(SIZE)) -> float:
    """Of (coil, y, x), less the ends of the lines, beyond which interpolation has nothing to go by."""
    ideal = np.stack([signal(IDEAL_KX, y).conj() for y in lines], axis=1)[..., 12:-12]
    return np.linalg.norm(found[:, lines, 12:-12] - ideal) / np.linalg.norm(ideal)


@pytest.mark.parametrize(
    "epi", [Epi(1), Epi(2), Epi(4), Epi(off_centre=45), Epi(shift=-5, phase=2.5)], ids=str
)
def test_ghost_and_ramps_are_removed_in_twix_and_mrd(clarmor: Clarmor, tmp_path: Path, epi: Epi) -> None:
    path = epi.file(tmp_path, epi.shot(), lScanRegionPosSag=80)
    clarmor("convert", path, "epi.h5")
    assert error(kspace(clarmor, path)) < TOLERANCE
    assert error(kspace(clarmor, "epi.h5")) < TOLERANCE


def test_each_slice_and_repetition_has_its_own_ghost(clarmor: Clarmor, tmp_path: Path) -> None:
    frames = list(np.ndindex(2, 2))
    shots = [Epi(shift=rep - 2 * sli, phase=sli - 0.5).shot(Rep=rep, Sli=sli) for rep, sli in frames]
    found = kspace(clarmor, Epi().file(tmp_path, [block for shot in shots for block in shot]))
    assert max(error(found[frame]) for frame in frames) < TOLERANCE


def test_calibration_is_corrected_if_it_is_epi(clarmor: Clarmor, tmp_path: Path) -> None:
    epi, even, central = Epi(), range(0, SIZE, 2), range(4, 12)
    segments = [replace(epi, shift=-1).shot(central[start::2], "PATREFSCAN") for start in (0, 1)]
    gradient_echo = [
        Block(signal(IDEAL_KX, y), ["PATREFSCAN"], {"Lin": y}, centre=(SAMPLES // 2, 8, 0)) for y in central
    ]
    for reference in segments[0] + segments[1], gradient_echo:
        path = epi.file(tmp_path, reference + epi.shot(even), **{"sPat.ucRefScanMode": 4})
        assert error(kspace(clarmor, path), even) < TOLERANCE
        clarmor("convert", path, "group.npz")
        calibration = np.load(tmp_path / "group.npz")["calibration"]
        assert error(np.pad(calibration, [(0, 0), (4, 4), (0, 0)]), central) < TOLERANCE


def test_the_shots_of_segmented_epi_are_brought_into_phase(clarmor: Clarmor, tmp_path: Path) -> None:
    first, second = Epi().shot(range(0, SIZE, 2)), Epi(shift=-1).shot(range(1, SIZE, 2))
    for block in second:
        block.samples *= np.exp(0.9j)
    assert error(kspace(clarmor, Epi().file(tmp_path, first + second))) < TOLERANCE


def test_segments_may_share_one_set_of_phase_correction_lines(clarmor: Clarmor, tmp_path: Path) -> None:
    blocks = Epi().shot(range(0, SIZE, 2)) + Epi().shot(range(1, SIZE, 2))[3:]
    assert error(kspace(clarmor, Epi().file(tmp_path, blocks))) < TOLERANCE


def test_folded_epi_with_no_phase_correction_lines_is_refused(clarmor: Clarmor, tmp_path: Path) -> None:
    path = Epi().file(tmp_path, Epi().shot(range(0, SIZE, 2))[3:])
    assert "shifted by half its field of view" in clarmor.refuses("convert", path, "a.npy")


def test_each_partition_of_3d_epi_is_corrected(clarmor: Clarmor, tmp_path: Path) -> None:
    blocks = [block for z in range(2) for block in Epi(phase=z - 0.5).shot(Par=z)]
    for block in blocks:
        block.centre = (*block.centre[:2], 1)
    volume = {"sKSpace.ucDimension": 4, "sKSpace.lPartitions": 2, "sKSpace.lImagesPerSlab": 2}
    found = kspace(clarmor, Epi().file(tmp_path, blocks, **volume))
    assert max(error(found[:, z]) for z in range(2)) < TOLERANCE


def test_what_cannot_be_corrected_is_refused(clarmor: Clarmor, tmp_path: Path) -> None:
    epi = Epi()
    segments = [block for start in (0, 1) for block in epi.shot(range(start, SIZE, 2))]
    scans = [
        ("segmented EPI with diffusion weighting", segments, {"sDiffusion.alBValue[1]": 1000}),
        ("simultaneous multi-slice", epi.shot(Sli=0) + epi.shot(Sli=1), {"sSliceArray.lSize": 6}),
    ]
    for cause, blocks, settings in scans:
        assert cause in clarmor.refuses("convert", epi.file(tmp_path, blocks, **settings), "a.npy")


def test_epi_that_is_labelled_cartesian_is_refused(clarmor: Clarmor, tmp_path: Path) -> None:
    clarmor("convert", Epi().file(tmp_path, Epi().shot()), "epi.h5")
    with h5py.File(tmp_path / "epi.h5", "r+") as file:
        file["dataset/xml"][0] = file["dataset/xml"][0].replace(b">epi<", b">cartesian<")
    assert "convert the scan as EPI" in clarmor.refuses("convert", "epi.h5", "a.npy")
