"""A simulated scan, and oracles in double precision. All tests use one size, since each size costs a compilation."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

ROOT = Path(__file__).parents[2]
COILS, ROWS, COLUMNS = 6, 48, 40
SHAPE = (ROWS, COLUMNS)


def centred_fft(values: ArrayLike, axes: tuple[int, ...] = (-2, -1), inverse: bool = False) -> np.ndarray:
    transform = np.fft.ifftn if inverse else np.fft.fftn
    shifted = np.fft.ifftshift(np.asarray(values, complex), axes)
    return np.fft.fftshift(transform(shifted, axes=axes, norm="ortho"), axes)


def fourier_matrix(traj: np.ndarray) -> np.ndarray:
    """From the voxels of an image to the samples of a trajectory whose last axis is (kx, ky)."""
    y, x = np.indices(SHAPE).reshape(2, -1)
    kx, ky = traj.reshape(-1, 2).T
    phase = np.outer(kx, x - COLUMNS // 2) / COLUMNS + np.outer(ky, y - ROWS // 2) / ROWS
    return np.exp(-2j * np.pi * phase) / np.sqrt(ROWS * COLUMNS)


def spokes(count: int = 32) -> np.ndarray:
    """(shot, sample, 2), in cycles per field of view."""
    angles, radii = np.arange(count) * np.pi / count, (np.arange(64) - 32) / 64
    return np.stack([np.outer(np.cos(angles), radii) * COLUMNS, np.outer(np.sin(angles), radii) * ROWS], -1)


def noise(*shape: int, seed: int = 0) -> np.ndarray:
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imaginary).astype(np.complex64)


def error(found: ArrayLike, expected: ArrayLike) -> float:
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.shape == expected.shape
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


@dataclass(frozen=True)
class Scan:
    image: np.ndarray
    maps: np.ndarray
    mask: np.ndarray
    kspace: np.ndarray


def simulate(seed: int = 0, sigma: float = 0.002) -> Scan:
    """An ellipse with a spot off both axes, which moves with the seed, at twofold acceleration."""
    y, x = np.meshgrid(np.linspace(-1, 1, ROWS), np.linspace(-1, 1, COLUMNS), indexing="ij")
    spot = np.hypot(x - 0.3, y + 0.45 - 0.015 * seed) < 0.2
    image = ((np.hypot(x / 0.8, y / 0.85) < 1) + spot) * np.exp(0.4j * x)
    places = np.exp(2j * np.pi * np.arange(COILS) / COILS)[:, None, None]
    maps = places * np.exp(-(abs(x + 1j * y - places) ** 2) + 0.5j * y * places.real)
    maps /= np.linalg.norm(maps, axis=0)
    lines = np.arange(ROWS)[:, None]
    mask = (lines % 2 == 0) | (abs(lines - ROWS // 2 + 0.5) < 8)
    kspace = mask * (centred_fft(maps * image) + sigma * noise(COILS, *SHAPE, seed=seed))
    return Scan(image, maps.astype(np.complex64), mask, kspace.astype(np.complex64))


def python(*words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    ran = subprocess.run(
        [sys.executable, *map(str, words)], capture_output=True, text=True, timeout=300, check=False
    )
    assert ran.returncode == status, ran.stderr
    return ran


def command(*words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    return python("-m", "clarmor", *words, status=status)
