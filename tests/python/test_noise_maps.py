"""Maps of SNR and g-factor, against repeated scans and the formula of Pruessmann et al."""

import numpy as np
import pytest
from objects import COILS, SIZE, acquire, body, coil_maps, every, recon, write_mrd

SIGMA, REPEATS = 0.03, 100
TRUTH = body()
INSIDE = abs(TRUTH) > 0.2
AXES = ("--axes", "coil,y,x")


def map_of(clarmor, flag, scan, *flags):
    recon(clarmor, scan, flag, "map.npy", *flags)
    return np.load(clarmor.folder / "map.npy").squeeze()


@pytest.mark.parametrize(
    ("step", "flags"),
    [
        (1, []),
        (3, ["--method", "sense", "--reg", "l2"]),
        (3, ["--method", "grappa"]),
        (3, ["--reg", "wavelet"]),
        (2, ["--window", "hann"]),
    ],
    ids=["full", "sense", "grappa", "wavelet", "window"],
)
def test_the_snr_is_that_of_repeated_scans(clarmor, tmp_path, step, flags):
    # As slices, the repeats share neither maps nor weights. Like the one scan, they come with a noise scan.
    repeats = acquire(np.stack([TRUTH] * REPEATS), every(step), SIGMA)
    images = abs(recon(clarmor, write_mrd(tmp_path / "all.h5", repeats, SIGMA, "slice"), *flags)[0])
    measured = images.mean(0) / np.maximum(images.std(0, ddof=1), 1e-9)
    snr = map_of(clarmor, "--save-snr", write_mrd(tmp_path / "one.h5", repeats[:1], SIGMA), *flags)
    error = np.median(abs(snr / np.maximum(measured, 1e-9) - 1)[INSIDE])
    print(flags, error, np.median((snr / np.maximum(measured, 1e-9))[INSIDE]))
    assert error < 0.1


@pytest.mark.parametrize("step", [2, 4])
def test_the_g_factor_of_regular_sense_is_its_formula(clarmor, tmp_path, step):
    maps = coil_maps()
    np.save(tmp_path / "maps.npy", maps.astype("c8"))
    folded = maps.reshape(COILS, step, SIZE // step, SIZE).transpose(2, 3, 0, 1)
    normal = folded.conj().swapaxes(-1, -2) @ folded
    product = np.diagonal(np.linalg.inv(normal), 0, -1, -2) * np.diagonal(normal, 0, -1, -2)
    formula = np.sqrt(product.real).transpose(2, 0, 1).reshape(SIZE, SIZE)
    found = map_of(
        clarmor,
        "--save-g-factor",
        acquire(TRUTH, every(step, 0), 1e-4),
        *AXES,
        "--maps",
        "maps.npy",
        "--reg",
        "l2=0",
    )
    assert formula.max() > 1.01
    assert np.allclose(found, formula, rtol=0.02)


def test_the_g_factor_is_one_for_full_sampling_and_central_lines_lower_it(clarmor):
    full, few, many = (
        map_of(clarmor, "--save-g-factor", acquire(TRUTH, mask), *AXES)[INSIDE]
        for mask in (True, every(4, 16), every(4, 48))
    )
    assert np.allclose(full, 1)
    assert many.mean() < few.mean()


def test_the_maps_are_the_same_each_time(clarmor):
    scan = acquire(TRUTH, every(3), SIGMA)
    assert np.array_equal(*(map_of(clarmor, "--save-snr", scan, *AXES) for _ in range(2)))


def test_a_map_with_no_meaning_is_refused(clarmor, tmp_path):
    np.save(tmp_path / "scan.npy", acquire(TRUTH, every(2)))
    words = ["recon", "scan.npy", *AXES, "-o", "a.npy", "--method", "rss", "--save-g-factor", "g.npy"]
    assert "g-factor" in clarmor.refuses(*words, status=(1, 2))
