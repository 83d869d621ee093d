#!/usr/bin/env python3
"""Times the volume filters against SciPy and scikit-image on one float32 volume, host to host.

CLARMOR_DEVICE=cpu python benches/array_scipy.py [--size 256] [--binary BUILT_BENCH] [NAME ...]
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import restoration

Volume = NDArray[np.float32]
Filter = Callable[[Volume], Volume]

# From output to input indices, in the order x, y, z. It turns and zooms in, so it stays inside the volume.
MATRIX = np.array([[0.8013, 0.1507, 0.0], [-0.1507, 0.8013, 0.0], [0.0, 0.1009, 0.8501]])


def cases(size: int) -> list[tuple[str, Filter]]:
    """Each step, with its parameters, and its peer."""
    offset = np.array([0.0201, 0.1703, 0.0202]) * size + 0.00005  # No voxel lands on a tie.
    affine = ",".join(map(str, np.column_stack([MATRIX, offset]).ravel()))
    transform = partial(
        ndimage.affine_transform, matrix=MATRIX[::-1, ::-1], offset=offset[::-1], mode="mirror"
    )
    return [
        ("gaussian sigma=2", partial(ndimage.gaussian_filter, sigma=2)),
        ("median radius=1", partial(ndimage.median_filter, size=3)),
        ("median radius=2", partial(ndimage.median_filter, size=5)),
        ("gradient-magnitude sigma=1", partial(ndimage.gaussian_gradient_magnitude, sigma=1)),
        *(
            (f"resample interpolation={name} affine={affine}", partial(transform, order=order))
            for order, name in [(0, "nearest"), (1, "linear"), (3, "cubic")]
        ),
        (
            "tv-denoise iterations=20 weight=0.1",
            partial(restoration.denoise_tv_chambolle, weight=0.1, eps=0, max_num_iter=20),
        ),
        (
            "non-local-means search-radius=3 h=0.08 sigma=0.1",
            partial(restoration.denoise_nl_means, patch_size=3, patch_distance=3, h=0.08, sigma=0.1),
        ),
    ]


def noisy_ball(size: int) -> Volume:
    z, y, x = np.meshgrid(*[np.linspace(-1, 1, size)] * 3, indexing="ij", sparse=True)
    noise = np.random.default_rng(0).normal(0, 0.1, (size,) * 3)
    return np.asarray((x * x + y * y + z * z < 0.6) + noise, np.float32)


def timed(peer: Filter, volume: Volume) -> tuple[float, Volume]:
    """The best of three runs, or of as many as start within three seconds."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        start = time.perf_counter()
        result = peer(volume)
        times.append(time.perf_counter() - start)
    return min(times), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=256, help="voxels along each axis")
    parser.add_argument("--binary", help="benches/array.rs, already built")
    parser.add_argument("names", nargs="*", help="only these steps")
    options = parser.parse_args()
    ours = [options.binary] if options.binary else ["cargo", "bench", "-q", "--bench", "array", "--"]

    volume = noisy_ball(options.size)
    print(f"{'':<34} {'clarmor s':>10} {'peer s':>8} {'faster':>7} {'RMS difference':>15}")
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.npy"), Path(folder, "out.npy")
        np.save(source, volume)
        for step, peer in cases(options.size):
            words = step.split()
            if options.names and words[0] not in options.names:
                continue
            seconds = float(subprocess.check_output([*ours, str(source), str(target), *words]))
            peer_seconds, expected = timed(peer, volume)
            difference = np.sqrt(np.mean((np.load(target) - expected) ** 2))
            figures = (
                f"{seconds:>10.3f} {peer_seconds:>8.2f} {peer_seconds / seconds:>6.1f}x {difference:>15.1e}"
            )
            print(f"{' '.join(words[:2]):<34} {figures}", flush=True)


if __name__ == "__main__":
    main()
