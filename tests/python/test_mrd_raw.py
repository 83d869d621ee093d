"""Raw data that the `ismrmrd` package wrote, from the file to k-space or the image, and back."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
from conftest import Clarmor
from kspace import inverse_fft, kspace
from mrd_writer import header, lines, read, readout, write

NOISE, CALIBRATION, REVERSED = 19, 20, 22
SEPARATE = """<parallelImaging>
    <accelerationFactor><kspace_encoding_step_1>2</kspace_encoding_step_1>
    <kspace_encoding_step_2>1</kspace_encoding_step_2></accelerationFactor>
    <calibrationMode>separate</calibrationMode>
</parallelImaging>"""


def random(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(*shape, 2)).astype(np.float32).view(np.complex64)[..., 0]


def rss(clarmor: Clarmor, scan: Path, *flags: object) -> np.ndarray:
    clarmor("recon", scan, "--method", "rss", "-o", "image.npy", *flags)
    return np.abs(np.load(clarmor.folder / "image.npy"))


def test_no_flagged_readout_enters_kspace(clarmor: Clarmor, tmp_path: Path) -> None:
    values = random(2, 8, 8)
    others = [
        readout(np.full(shape, 1e6), 4, flag)
        for flag in (NOISE, 23, 24, 26, 27, 28, 29, 30, 31)
        for shape in [(2, 8), (3, 5)]
    ]
    path = write(tmp_path / "a.h5", header((8, 8, 1)), others + lines(values) + others)
    np.testing.assert_array_equal(kspace(clarmor, path), values)


def test_the_heads_place_the_samples(clarmor: Clarmor, tmp_path: Path) -> None:
    values = random(1, 48, 48)
    padded = np.pad(values, [(0, 0), (0, 0), (3, 2)], constant_values=1e6)
    readouts = lines(padded, center_sample=19, discard_pre=3, discard_post=2)
    path = write(tmp_path / "a.h5", header((64, 64, 1), centre=16), readouts)
    np.testing.assert_array_equal(kspace(clarmor, path), np.pad(values, [(0, 0), (16, 0), (16, 0)]))

    values = random(1, 8, 8)
    readouts = lines(values)[:5] + lines(values[..., ::-1], REVERSED)[5:]
    np.testing.assert_array_equal(kspace(clarmor, write(path, header((8, 8, 1)), readouts)), values)


@pytest.mark.parametrize("declared", [64, 32])
def test_oversampling_is_cropped_whether_it_is_declared_or_not(
    clarmor: Clarmor, tmp_path: Path, declared: int
) -> None:
    values = random(3, 40, 64)
    path = write(tmp_path / "a.h5", header((declared, 40, 1), (32, 32, 1)), lines(values))
    expected = np.linalg.norm(inverse_fft(values), axis=0)[4:36, 16:48]
    np.testing.assert_allclose(rss(clarmor, path), expected, rtol=1e-4)


def test_noise_from_a_second_file_is_as_good_as_the_scans_own(clarmor: Clarmor, tmp_path: Path) -> None:
    values, noise = random(3, 40, 64), [[2, 1j, 0], [0, 1, 0.5], [0, 0, 1]] @ random(3, 512, seed=1)
    xml = header((64, 40, 1), (32, 32, 1), vendor="SIEMENS")
    measured = [readout(half, 0, NOISE, sample_time_us=5) for half in np.split(noise, 2, axis=1)]
    expected = rss(clarmor, write(tmp_path / "both.h5", xml, measured + lines(values)))
    scan = write(tmp_path / "scan.h5", xml, [readout(random(3, 64, seed=2), 0, NOISE), *lines(values)])
    assert not np.allclose(rss(clarmor, scan), expected, rtol=0.01)
    np.testing.assert_allclose(
        rss(clarmor, scan, "--noise", write(tmp_path / "n.h5", xml, measured)), expected
    )
    # An array has clarmor's Fourier sign.
    np.save(tmp_path / "noise.npy", noise.conj().T)
    np.testing.assert_allclose(rss(clarmor, scan, "--noise", "noise.npy"), expected, rtol=1e-4)

    write(tmp_path / "none.h5", xml, lines(values))
    write(tmp_path / "two.h5", xml, [readout(noise[:2], 0, NOISE)])
    np.save(tmp_path / "two.npy", noise[:2])
    causes = {"none.h5": "no readout is marked as noise", "two.h5": "has 2 coils", "two.npy": "no noise scan"}
    for name, cause in causes.items():
        assert cause in clarmor.refuses("recon", scan, "--noise", name, "-o", "b.npy")


def test_a_calibration_scan_may_have_an_encoding_of_its_own(clarmor: Clarmor, tmp_path: Path) -> None:
    values, xml = random(2, 8, 8), header((8, 8, 1), encodings=2)
    reference = lines(10 * values, CALIBRATION, encoding_space_ref=1)[2:6]
    path = write(tmp_path / "a.h5", xml, reference + lines(values))
    np.testing.assert_array_equal(kspace(clarmor, path), values)
    write(path, xml.replace("<y>16</y>", "<y>32</y>", 1), reference + lines(values))
    assert "several encodings" in clarmor.refuses("convert", path, "a.npy")


@pytest.mark.parametrize(
    ("xml", "flags", "cause"),
    [
        ({"trajectory": "spiral"}, [], "`spiral`, but it is not stored"),
        ({}, [53], "compressed"),
        (
            {
                "more": "<parallelImaging><multiband><multiband_factor>2</multiband_factor></multiband></parallelImaging>"
            },
            [],
            "simultaneous multi-slice",
        ),
    ],
)
def test_what_would_come_out_wrong_is_refused(
    clarmor: Clarmor, tmp_path: Path, xml: dict[str, str], flags: list[int], cause: str
) -> None:
    path = write(tmp_path / "a.h5", header((8, 8, 1), **xml), lines(random(1, 8, 8), *flags))
    assert cause in clarmor.refuses("convert", path, "a.npy")


def test_conversion_keeps_what_kspace_cannot_hold(clarmor: Clarmor, tmp_path: Path) -> None:
    """Averages, calibration flags, and slices that are not parallel."""
    readouts = [readout(random(2, 20), 0, NOISE), *lines(random(2, 8, 8), CALIBRATION)[2:6]]
    for average, number in np.ndindex(2, 2):
        for one in lines(random(2, 8, 8, seed=average), average=average, slice=number, segment=3)[::2]:
            one.read_dir[:], one.phase_dir[:], one.slice_dir[:] = np.roll(np.eye(3), number, axis=1)
            readouts.append(one)
    clarmor("convert", write(tmp_path / "a.h5", header((8, 8, 1), more=SEPARATE), readouts), "b.mrd")
    xml, found = read(tmp_path / "b.mrd")
    assert xml.encoding[0].parallelImaging.calibrationMode.value == "separate"
    for one, wanted in zip(found, readouts, strict=True):
        np.testing.assert_array_equal(one.data, wanted.data)
        assert bytes(one.idx) == bytes(wanted.idx) and one.slice_dir[:] == wanted.slice_dir[:]
        assert one.flags & wanted.flags == wanted.flags
    assert [index for index, one in enumerate(found) if one.is_flag_set(8)] == [16, 20]


@pytest.mark.parametrize("name", ["siemens_skyra_R3_14ch.h5", "koma_simulated.mrd"])
def test_a_real_file_survives_conversion(clarmor: Clarmor, tmp_path: Path, data: Path, name: str) -> None:
    path = data / "kspace" / name
    clarmor("convert", path, "b.h5")
    xml, found = read(tmp_path / "b.h5")
    assert xml.acquisitionSystemInformation.institutionName.startswith(("NIH", "Pontificia"))
    assert len(found) == (69 if "skyra" in name else 101)
    np.testing.assert_array_equal(kspace(clarmor, "b.h5"), kspace(clarmor, path))


def test_the_simulated_scan_is_the_direct_sum(clarmor: Clarmor, tmp_path: Path, data: Path) -> None:
    path = data / "kspace/koma_simulated.mrd"
    clarmor("recon", path, "--traj-unit", "pixel", "-o", "image.nii")
    image = nibabel.load(tmp_path / "image.nii").get_fdata()[..., 0]
    clarmor("convert", path, "b.h5")
    readouts = read(tmp_path / "b.h5")[1]
    k, samples = np.concatenate([one.traj for one in readouts]), np.hstack([one.data[0] for one in readouts])
    along_x, along_y = (np.exp(2j * np.pi * np.outer(np.arange(102) - 51, part)) for part in k.T)
    assert np.corrcoef(image.ravel(), np.abs(along_x * samples @ along_y.T).ravel())[0, 1] > 0.98
