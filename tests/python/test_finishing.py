"""Shading correction, ringing removal, windows and zero-filling, against objects that NumPy made."""

import numpy as np
import pytest
from objects import SIZE, acquire, body, centred_fft, every, grid, noise, recon
from scipy import ndimage
from twix_simulator import Block, Measurement, write

AXES = ("--axes", "coil,y,x")


def surface_coils(size, count=8, radius=1.25):
    """Loops around the object, whose signal falls with the distance from each."""
    y, x = grid((size, size))
    angle = 2 * np.pi * np.arange(count)[:, None, None] / count
    u, v = y - radius * np.cos(angle), x - radius * np.sin(angle)
    return np.exp(1j * np.arctan2(u, v)) * (1 + 0.4 * np.cos(angle)) / (u**2 + v**2 + 0.3) ** 1.5


def spotted(size):
    """A uniform disc with small bright and dark spots, its plain inside, and each spot with its contrast."""
    y, x = grid((size, size))
    places = [(0, 0, 1.5), (0.45, 0.1, 0.6), (-0.3, -0.4, 1.3), (-0.1, 0.5, 0.8)]
    spots = [(np.hypot(y - v, x - u) < 0.06, level) for v, u, level in places]
    image = 1.0 * (np.hypot(y, x) < 0.8)
    for spot, level in spots:
        image[spot] = level
    return image, ndimage.binary_erosion(image == 1, iterations=3), spots


def variation(image, where):
    return abs(image)[where].std() / abs(image)[where].mean()


@pytest.mark.parametrize("step", [1, 2])
def test_a_uniform_object_comes_out_uniform_and_keeps_its_contrast(clarmor, step):
    truth, plain, spots = spotted(128)
    lines = np.arange(128)[:, None] - 64
    kspace = acquire(truth, (lines % step == 0) | (abs(lines) < 12), maps=surface_coils(128))
    shaded, _ = recon(clarmor, kspace, *AXES)
    image = abs(recon(clarmor, kspace, *AXES, "--correct-shading")[0])
    assert variation(shaded, plain) > 0.3
    assert np.percentile(abs(image[plain] / np.median(image[plain]) - 1), 99) < 0.05
    for spot, level in spots:
        around = ndimage.binary_dilation(spot, iterations=7) & plain
        assert image[spot].mean() / image[around].mean() == pytest.approx(level, rel=0.05)


def test_the_step_corrects_any_image(clarmor, tmp_path):
    truth, plain, _ = spotted(128)
    np.save(tmp_path / "shaded.npy", (1000 * truth * np.linalg.norm(surface_coils(128), axis=0)).astype("i2"))
    clarmor("run", "shaded.npy", "-o", "even.npy", "correct-shading")
    assert variation(np.load(tmp_path / "even.npy"), plain) < 0.02


def test_the_body_coil_tells_shading_from_the_object(clarmor, tmp_path):
    y, x = grid()
    truth = (np.hypot(y, x) < 0.8) * (1 + 0.5 * x)
    coils = surface_coils(SIZE)

    def blocks(kspace, **counters):
        return [
            Block(kspace[:, y].conj(), (), {"Lin": y, **counters}, centre=(SIZE // 2, SIZE // 2, 0))
            for y in range(SIZE)
        ]

    def measurement(readouts, **more):
        settings = {"sKSpace.lBaseResolution": SIZE, "sKSpace.lPhaseEncodingLines": SIZE}
        return Measurement(readouts, settings, {"flReadoutOSFactor": 1}, **more)

    # The reference has a contrast of its own.
    other = (truth > 0) * (1 - 0.3 * y)
    reference = blocks(acquire(other, maps=coils)) + blocks(acquire(other, maps=np.ones((2, 1, 1))), Set=1)
    scan = measurement(blocks(acquire(truth, maps=coils)))
    path = write(tmp_path / "scan.dat", measurement(reference, name="AdjCoilSens"), scan)
    image, log = recon(clarmor, path, "--correct-shading")
    inside = np.hypot(y, x) < 0.7
    assert "body" in log
    assert variation(image.squeeze() / np.maximum(truth, 0.1), inside) < 0.03
    for before in [], ["conjugate", "conjugate"]:
        clarmor("run", path, "-o", "step.npy", *before, "recon:correct-shading=true")
        assert np.allclose(abs(np.load(tmp_path / "step.npy")).squeeze(), abs(image).squeeze(), atol=1e-4)


def edge_figures(row, fine=16):
    """The ripple beside the left edge of a plateau of 1, and the voxels that the edge takes from 10 % to 90 %."""
    edge = np.argmax(row > 0.5)
    ripple = np.concatenate([row[edge + 2 : edge + 10] - 1, row[edge - 10 : edge - 2]])
    smooth = np.interp(np.arange((edge - 4) * fine, (edge + 4) * fine) / fine, np.arange(len(row)), row)
    return np.sqrt(np.mean(ripple**2)), (np.argmax(smooth > 0.9) - np.argmax(smooth > 0.1)) / fine


def box(offset, size=96):
    """The exact k-space of a rectangle whose edges lie `offset` voxels off the grid."""
    k = np.arange(size) - size // 2
    side = 48 * np.sinc(48 * k / size) * np.exp(-2j * np.pi * k * offset / size) / size**0.5
    return np.outer(side, side)[None].astype("c8")


def test_ringing_falls_fivefold_and_the_edge_stays_sharp(clarmor):
    figures = [
        [
            edge_figures(abs(recon(clarmor, box(offset), *AXES, *flags)[0]).squeeze()[48])
            for offset in np.arange(5) / 5
        ]
        for flags in ([], ["--remove-ringing"])
    ]
    (ripple, width), (left, widened) = np.mean(figures, axis=1)
    assert left < ripple / 5
    assert widened < 1.15 * width


def test_a_window_is_that_of_numpy(clarmor):
    kspace = acquire(body(), maps=np.ones((1, 1, 1)))
    image, _ = recon(clarmor, kspace, *AXES, "--window", "hann")
    hann = np.hanning(SIZE + 1)[:-1]
    expected = centred_fft((kspace[0] * np.outer(hann, hann)).conj()).conj()
    assert np.allclose(abs(image), abs(expected), atol=1e-3)


def test_zero_filling_keeps_the_values_at_the_voxels(clarmor):
    kspace = acquire(body(), every(2)) + noise((8, SIZE, SIZE), 0).astype("c8")
    plain, _ = recon(clarmor, kspace, *AXES)
    filled, _ = recon(clarmor, kspace, *AXES, "--zero-fill", 2 * SIZE)
    assert filled.shape == (2 * SIZE, 2 * SIZE)
    assert np.allclose(filled[::2, ::2], plain, atol=1e-3)


def uniform_parts(image):
    """The insides of the bright regions of a phantom, away from every edge."""
    smooth = ndimage.gaussian_filter(image, 1)
    is_bright = smooth > np.maximum(0.7 * ndimage.maximum_filter(smooth, 9), 0.08 * smooth.max())
    labels, _ = ndimage.label(ndimage.binary_erosion(is_bright, iterations=3))
    return [labels == label for label in np.flatnonzero(np.bincount(labels.ravel()) > 500)[1:]]


@pytest.mark.parametrize("name", ["skyra", "spiral"])
def test_the_variation_in_real_phantoms_is_halved(clarmor, data, name):
    spiral = data / "kspace/spiral_acr_20ch"
    words = {
        "skyra": [data / "kspace/siemens_skyra_R3_14ch.h5"],
        "spiral": [
            f"{spiral}.mat:dat",
            "--axes",
            "sample,shot,coil",
            "--traj",
            f"{spiral}_traj.npy",
            "--traj-unit",
            "per-metre",
            "--fov",
            384,
            "--matrix",
            192,
        ],
    }[name]
    shaded, even = (abs(recon(clarmor, *words, *flags)[0]).squeeze() for flags in ([], ["--correct-shading"]))
    parts = uniform_parts(shaded)
    assert parts
    before, after = (
        np.average([variation(image, part) for part in parts], weights=np.sum(parts, (1, 2)))
        for image in (shaded, even)
    )
    print(name, before, after)
    assert after < before / 2
