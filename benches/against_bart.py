#!/usr/bin/env python3
"""Time whole processes of clarmor and BART on the benchmark inputs: against_bart.py FOLDER [NAME ...]

`workloads.py` writes the folder. CLARMOR names the binary (target/release/clarmor unless set), and
CLARMOR_DEVICE its device. clarmor's time is the median of three runs after one that fills the program cache.
"""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from workloads import read_cfl

CLARMOR = Path(os.environ.get("CLARMOR", "target/release/clarmor")).resolve()

# The flags of `clarmor recon` and of `bart pics`.
FLAGS = {
    "sense2d": ("--reg l2=0.001 --iters 30", "-l2 -r0.001 -i30 -L8192"),
    "radial": ("--traj radial_traj.cfl --reg l2=0.001 --iters 30", "-l2 -r0.001 -i30 -t radial_traj"),
    "cine": ("--reg time-tv", "-RT:1024:0:0.003 -i100"),
    "wavelet3d": ("--reg wavelet", "-RW:7:0:0.002 -i50"),
}


@dataclass(order=True)
class Run:
    seconds: float
    megabytes: float
    error: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB, NRMSE {self.error:.4f}"


def run(command: list[str], folder: Path, name: str) -> Run:
    """Runs a command that writes `out.cfl`."""
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    image, truth = read_cfl(folder / "out"), read_cfl(folder / f"{name}_truth")
    error = np.linalg.norm(image - truth) / np.linalg.norm(truth)
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, float(error))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in sys.argv[2:] or FLAGS:
        our_flags, bart_flags = FLAGS[name]
        recon = f"recon -q {name}_kspace.cfl --maps {name}_maps.cfl -o out.cfl {our_flags}".split()
        ours = sorted([run([str(CLARMOR), *recon], folder, name) for _ in range(4)][1:])[1]
        print(f"{name}: clarmor {ours}", flush=True)
        if shutil.which("bart"):
            pics = f"bart pics -w1 {bart_flags} {name}_kspace {name}_maps out".split()
            bart = run(pics, folder, name)
            verdict = "at" if ours.error <= 1.02 * bart.error else "but NOT at"
            print(
                f"{name}: BART {bart}; {bart.seconds / ours.seconds:.1f}x faster, {verdict} BART's error",
                flush=True,
            )
