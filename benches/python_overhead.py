#!/usr/bin/env python3
"""Time sense2d from Python against the Rust API: python_overhead.py FOLDER [TIMINGS]

Both run from arrays in host memory to the image there, with only programs and pools warm, and each time is the
median of five after a first run. It needs a release build of the package (`pip install .`). `workloads.py` writes
the folder. TIMINGS is the program of benches/timings, which is built if it is not given. CLARMOR_DEVICE picks the
device.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import clarmor
import numpy as np
from harness import build, duration
from workloads import read_cfl

MOST = 1.1
RUNS = 5


def from_python(folder: Path) -> tuple[float, float]:
    """The seconds, and the error against the truth."""
    kspace, maps, truth = (read_cfl(folder / f"sense2d_{part}") for part in ("kspace", "maps", "truth"))
    times = []
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        image = clarmor.recon(
            kspace, axes="slice,coil,y,x", maps=maps, reg="l2=0.001", iters=30, progress=False
        )
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), float(np.linalg.norm(image - truth) / np.linalg.norm(truth))


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    folder, timings = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) == 3 else build()[1]
    rust = json.loads(subprocess.check_output([timings, folder, "recon:sense2d,reg=l2=0.001,iters=30"]))
    seconds, error = from_python(folder)
    ratio = seconds / rust["seconds"]
    print(f"sense2d, host to host, on {rust['device']}")
    print(f"Rust    {duration(rust['seconds'])}, error {rust['error']:.4f}")
    print(f"Python  {duration(seconds)}, error {error:.4f}")
    print(f"Python takes {ratio:.2f} times as long; at most {MOST}: {'met' if ratio <= MOST else 'MISSED'}")
    if abs(error - rust["error"]) > 1e-4:
        sys.exit("the two images differ")


if __name__ == "__main__":
    main()
