"""What clarmor makes of a raw file, by `convert` and NumPy's FFT, so with no device."""

from pathlib import Path

import nibabel
import numpy as np
from conftest import Clarmor


def kspace(clarmor: Clarmor, scan: Path | str, *flags: str) -> np.ndarray:
    """The assembled k-space, slowest axis first."""
    clarmor("convert", scan, "kspace.npy", *flags)
    return np.load(clarmor.folder / "kspace.npy")


def inverse_fft(values: np.ndarray, axes: tuple[int, ...] = (-2, -1)) -> np.ndarray:
    """The centred, unitary inverse FFT."""
    return np.fft.fftshift(np.fft.ifftn(np.fft.ifftshift(values, axes), axes=axes, norm="ortho"), axes)


def affine(clarmor: Clarmor, scan: Path | str) -> np.ndarray:
    """From the voxels of k-space's inverse FFT to LPS."""
    clarmor("convert", scan, "kspace.nii")
    header = nibabel.load(clarmor.folder / "kspace.nii").header
    assert header["sform_code"] == 1
    return np.diag([-1, -1, 1, 1]) @ header.get_sform()
