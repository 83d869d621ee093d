"""What a paper's figures need: SSIM, masks, sweeps of a weight, and pictures."""

import json

import nibabel
import numpy as np
import pytest
from objects import SIZE, acquire, body, noise, recon, write_mrd
from PIL import Image
from skimage.metrics import structural_similarity

AXES = ("--axes", "coil,y,x")


def compared(clarmor, image, reference, *flags):
    np.save(clarmor.folder / "a.npy", image)
    np.save(clarmor.folder / "b.npy", reference)
    return json.loads(clarmor("compare", "a.npy", "b.npy", "--json", *flags).stdout)


@pytest.mark.parametrize(("shape", "channels"), [((40, 33), None), ((9, 20, 24), None), ((3, 30, 31), 0)])
def test_ssim_is_that_of_scikit_image(clarmor, shape, channels):
    reference = body(shape)
    image = reference + noise(shape, 0.1)
    expected = structural_similarity(
        abs(image), abs(reference), data_range=np.ptp(abs(reference)), channel_axis=channels
    )
    assert compared(clarmor, image, reference)["ssim"] == pytest.approx(expected, abs=1e-9)


def test_a_part_is_compared_alone(clarmor):
    reference = np.exp(3.1j * np.linspace(-1, 1, 100))
    assert compared(clarmor, reference * 1j, reference, "--part", "magnitude")["largest_error"] < 1e-9
    assert compared(clarmor, 2 * reference * np.exp(0.2j), reference, "--part", "phase")[
        "largest_error"
    ] == pytest.approx(0.2)


def mask(clarmor, *flags):
    clarmor("mask", "-o", "mask.npy", *flags)
    return np.load(clarmor.folder / "mask.npy")


@pytest.mark.parametrize("pattern", ["random", "poisson-disc"])
def test_a_random_mask_has_its_acceleration_and_its_centre(clarmor, pattern):
    flags = ["--size", "96x80", "--pattern", pattern, "--acceleration", 5, "--calibration", 16]
    first, again, other = mask(clarmor, *flags), mask(clarmor, *flags), mask(clarmor, *flags, "--seed", 1)
    assert first.shape == (80, 96) and first[32:48, 40:56].all()
    assert 1 / first.mean() == pytest.approx(5, rel=0.05)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_undersampling_gives_the_image_of_the_shorter_scan(clarmor, tmp_path):
    kspace = acquire(body()[None], sigma=0.01)
    full = write_mrd(tmp_path / "full.h5", kspace, 0.01)
    lines = mask(clarmor, "--like", full, "--acceleration", 3)
    assert lines.shape == (SIZE,) and lines[SIZE // 2 :: 3].all() and lines.sum() < 0.6 * SIZE
    expected, _ = recon(clarmor, write_mrd(tmp_path / "short.h5", kspace * lines[:, None], 0.01))
    assert np.allclose(recon(clarmor, full, "--undersample", "mask.npy")[0], expected, atol=1e-4)
    mask(clarmor, "--size", 50)
    assert "50" in clarmor.refuses("recon", full, "--undersample", "mask.npy", "-o", "a.npy")


def test_a_sweep_gives_the_image_of_each_weight(clarmor):
    kspace = acquire(body(), mask(clarmor, "--size", SIZE, "--acceleration", 3)[:, None], 0.02)
    swept, _ = recon(clarmor, kspace, *AXES, "--reg", "wavelet=0.001,0.01,0.1")
    for image, weight in zip(swept, [0.001, 0.01, 0.1], strict=True):
        assert np.allclose(image, recon(clarmor, kspace, *AXES, "--reg", f"wavelet={weight}")[0], atol=2e-3)


def test_a_picture_is_enlarged_and_lettered_unless_it_is_plain(clarmor, tmp_path):
    nibabel.save(nibabel.Nifti1Image(abs(body()).astype("f4")[..., None], np.eye(4)), tmp_path / "a.nii")
    clarmor("convert", "a.nii", "large.png")
    clarmor("convert", "a.nii", "plain.png", "--plain-picture")
    large, plain = (np.asarray(Image.open(tmp_path / name)) for name in ("large.png", "plain.png"))
    assert plain.shape == (SIZE, SIZE) and large.shape == (704, 704)
    assert np.corrcoef(large[37:-32:10, 37:-32:10].ravel(), plain.ravel())[0, 1] > 0.99
    letters = [large[344:360, 8:24], large[344:360, -24:-8], large[8:24, 344:360], large[-24:-8, 344:360]]
    # The left is an R, with ink along its top, and the right an L, with ink along its bottom.
    assert (letters[0][0] > 0).sum() > (letters[1][0] > 0).sum() and (letters[1][12] > 0).sum() > (
        letters[0][12] > 0
    ).sum()
    assert len({letter.tobytes() for letter in letters}) == 4


def test_a_map_keeps_its_colours_through_a_file(clarmor, tmp_path):
    clarmor("phantom", "-o", "scan.h5", "--echoes", 6, "--matrix", 64)
    clarmor("fit", "t2", "scan.h5", "-o", "t2.png", "-o", "t2.nii")
    clarmor("convert", "t2.nii", "again.png")
    first, again = (Image.open(tmp_path / name) for name in ("t2.png", "again.png"))
    assert first.mode == "RGB" and first.height > first.width
    assert np.array_equal(first, again)
