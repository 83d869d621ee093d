#!/usr/bin/env python3
"""Writes tests/data/imaging: small seeded inputs, and what SciPy and scikit-image make of them.

The results are committed, so that the test suite needs no Python. Run it from the repository's root.
"""

import itertools
from pathlib import Path

import nibabel
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import restoration

Image = NDArray[np.float64]

FOLDER = Path("tests/data/imaging")

# Sizes are slowest first. Rows of 37 hold whole vectors and a rest; `tiny` is smaller than every filter.
SHAPES = {"volume": (7, 10, 37), "picture": (19, 43), "tiny": (2, 3, 2)}

# From output to input indices, in the order x, y, z. No voxel lands on a tie between two others.
AFFINE = np.array(
    [[0.9113, 0.2071, -0.1019, 0.7057], [-0.0523, 1.1037, 0.1511, -0.3041], [0.0217, -0.1013, 0.8059, 0.4073]]
)


def save(name: str, image: Image) -> None:
    np.save(FOLDER / f"{name}.npy", np.ascontiguousarray(image, np.float32))


def blocks(shape: tuple[int, ...]) -> Image:
    """Edges and a ramp, with no symmetry."""
    x, y = np.indices(shape)[-1], np.indices(shape)[-2]
    return np.asarray(600.0 * (x > 0.4 * shape[-1]) - 400.0 * (y > 0.6 * shape[-2]) + 3.0 * x - 100)


def noisy(shape: tuple[int, ...], seed: int) -> Image:
    """Whole numbers, so that the same image can be tested as int16."""
    return np.round(blocks(shape) + np.random.default_rng(seed).normal(0, 60, shape))


def resampled(image: Image, order: int) -> Image:
    """Mirrored within the input's voxels, and zero outside them."""
    matrix, offset = AFFINE[: image.ndim, : image.ndim][::-1, ::-1], AFFINE[: image.ndim, 3][::-1]
    positions = np.moveaxis(np.indices(image.shape), 0, -1) @ matrix.T + offset
    inside = np.all((positions >= -0.5) & (positions <= np.array(image.shape) - 0.5), axis=-1)
    return np.asarray(ndimage.affine_transform(image, matrix, offset, order=order, mode="mirror") * inside)


def non_local_means(image: Image, h: float, sigma: float, patch: int, search: int) -> Image:
    """By the formula. scikit-image's patches are off centre and its exponential is rough, so it is only near."""
    margin = patch + search
    padded, inner = np.pad(image, margin, mode="reflect"), (slice(margin, -margin),) * image.ndim
    total, weights = np.zeros_like(image), np.zeros_like(image)
    for shift in itertools.product(range(-search, search + 1), repeat=image.ndim):
        other = np.roll(padded, shift, range(image.ndim))
        distance = ndimage.uniform_filter((padded - other) ** 2, 2 * patch + 1)[inner]
        weight = np.exp(-np.maximum(distance - 2 * sigma**2, 0) / h**2)
        total, weights = total + weight * other[inner], weights + weight
    return total / weights


def results(image: Image) -> dict[str, Image]:
    differences = [ndimage.correlate1d(image, [-0.5, 0, 0.5], axis) for axis in range(image.ndim)]
    return {
        "input": image,
        "gaussian": ndimage.gaussian_filter(image, 2),
        "gaussian_per_axis": ndimage.gaussian_filter(image, (1.3, 0, 17)[-image.ndim :]),
        "gradient": np.linalg.norm(differences, axis=0),
        "gradient_gaussian": ndimage.gaussian_gradient_magnitude(image, 1.5),
        **{f"median{radius}": ndimage.median_filter(image, 2 * radius + 1) for radius in (1, 2, 6)},
        **{f"resample{order}": resampled(image, order) for order in (0, 1, 3)},
        "tv": restoration.denoise_tv_chambolle(image, weight=60, eps=0, max_num_iter=20),
        "nlm": non_local_means(image, h=50, sigma=60, patch=1, search=3),
    }


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for seed, (name, shape) in enumerate(SHAPES.items()):
        for kind, result in results(noisy(shape, seed)).items():
            save(f"{name}_{kind}", result)

    volume = noisy(SHAPES["volume"], 0)
    save("volume_clean", blocks(volume.shape))
    save("volume_nlm_skimage", restoration.denoise_nl_means(volume, 3, 3, h=50, sigma=60))
    save("volume_gaussian_median", ndimage.median_filter(ndimage.gaussian_filter(volume, 2), 3))
    ras = np.array([[-0.96, 0.56, 0, 31], [0.28, 1.92, 0, -17], [0, 0, 3.5, 5], [0, 0, 0, 1]])
    nibabel.save(nibabel.Nifti1Image(volume.T.astype(np.int16), ras), FOLDER / "volume.nii.gz")


if __name__ == "__main__":
    main()
