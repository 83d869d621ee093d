"""Subspaces, NLINV, off-resonance, multi-band, fits and the DCT: scores, and times against BART or against the plain scan."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Bench, Row, duration
from score import score
from workloads import read_cfl

# From host array to host result.
GPU_SECONDS = 0.1


@dataclass(frozen=True)
class Case:
    """A scan of `methods.py` with its flags as NAME=VALUE. The time of `peer` over ours should reach `target`."""

    scan: str
    flags: str
    truth: str
    largest_score: float
    peer: str
    target: float


NLINV = "bart nlinv -i10 small_centre_{0}_kspace peer peer_maps"
SIMULATED = "traj=off_resonance_traj.cfl maps=off_resonance_maps.cfl"
CASES = [
    Case("subspace", "maps=subspace_maps.cfl basis=subspace_basis.cfl", "subspace", 0.035,
         "bart pics -w1 -e -B subspace_basis -RL:3:3:0.001 -i100 subspace_kspace subspace_maps peer", 20),
    *(
        Case(f"small_centre_{name}", "reg=wavelet", "small_centre", 1.03 * peer, NLINV.format(name), 5)
        for name, peer in {"2x2_4": 0.063, "2x2_8": 0.044, "3_4": 0.053, "3_8": 0.045}.items()
    ),
    Case("off_resonance", f"{SIMULATED} field-map=off_resonance_hz.npy dwell=10", "on_resonance", 0.010, SIMULATED, 0.1),
    Case("spiral", "traj=spiral_traj.cfl field-map=spiral_hz.npy dwell=10", "spiral", 0.025, "traj=spiral_traj.cfl", 0.1),
    Case("multi_band", "calibration=multi_band_calibration.cfl band-shift=0.5", "multi_band", 0.026, "", 0),
    # The peer is given maps, which are estimated here.
    Case("sms_radial", "traj=sms_radial_traj.cfl multi-band=true matrix=192", "sms_radial", 0.145,
         "bart pics -M -S -l2 -r0.01 -i30 -t sms_radial_traj sms_radial_kspace sms_radial_maps peer", 3),
    *(
        Case(f"brains_{name}", "reg=dct", f"brains_{name}", most, "reg=wavelet", 1 / 3)
        for name, most in {"und2x2": 0.038, "poisson": 0.053, "smallfov": 0.036}.items()
    ),
]  # fmt: skip
KIDNEY_TIMES = 12.9 * np.arange(1, 11)


def recon(bench: Bench, scan: str, flags: str, output: str = "out.npy") -> float:
    words = [f"--{flag}".removesuffix("=true") for flag in flags.split()]
    return bench.warm_process(" ".join([f"recon -q --force {scan}_kspace.cfl -o {output}", *words]))[0]


def against_peer(
    bench: Bench, what: str, ours: str, seconds: float, peer: str, target: float, is_right: bool
) -> Row:
    if not shutil.which("bart") or not peer:
        return Row(what, ours, "no peer", 0, None, is_right)
    theirs = bench.process(["sh", "-c", f"{peer} >/dev/null"])[0]
    return Row(what, ours, f"BART {duration(theirs)}", theirs / seconds, target, is_right)


def on_gpu(bench: Bench, what: str, case: str, note: str, is_right: bool) -> Row:
    [found] = bench.measure(case)
    ours = f"{duration(found['seconds'])}, {note}"
    return Row(
        f"{what}, host to host", ours, duration(GPU_SECONDS), GPU_SECONDS / found["seconds"], 1, is_right
    )


def t2_of_subspace(bench: Bench) -> Row:
    """How far T2 fitted from the reconstructed echoes is from that of the true ones, in the median over the brain."""
    recon(bench, "subspace", CASES[0].flags)
    for name in "out", "subspace_truth":
        times = ",".join(str(10 * echo) for echo in range(1, 33))
        bench.process(
            [str(bench.clarmor), *f"fit t2 -q --force {name}.npy -o t2_{name}.npy --times {times}".split()]
        )
    found, true, echoes = (
        np.load(bench.folder / f"{name}.npy").squeeze()
        for name in ("t2_out", "t2_subspace_truth", "subspace_truth")
    )
    inside = abs(echoes[0]) > 0.1 * np.percentile(abs(echoes[0]), 99)
    error = float(np.median(abs(found[inside] / true[inside] - 1)))
    return Row("T2 from the subspace", f"{100 * error:.1f} % off", "4 %", 0.04 / error, 1)


def methods(bench: Bench) -> Iterator[Row]:
    """Needs `CLARMOR_TEST_DATA`, unless the inputs are there."""
    if not (bench.folder / "kidney_images.cfl").exists():
        if "CLARMOR_TEST_DATA" not in os.environ:
            return
        subprocess.check_call([sys.executable, Path(__file__).with_name("methods.py"), bench.folder])
    shutil.copy(bench.folder / "off_resonance_on_resonance.cfl", bench.folder / "on_resonance_kspace.cfl")
    shutil.copy(bench.folder / "off_resonance_on_resonance.hdr", bench.folder / "on_resonance_kspace.hdr")
    bench.process(
        [
            str(bench.clarmor),
            "recon",
            "-q",
            "--force",
            "on_resonance_kspace.cfl",
            "-o",
            "on_resonance_truth.npy",
            *(f"--{flag}" for flag in SIMULATED.split()),
        ]
    )
    for case in CASES:
        words = [f"--{flag}".removesuffix("=true") for flag in case.flags.split()]
        bench.process(
            [str(bench.clarmor), "recon", "-q", "--force", f"{case.scan}_kspace.cfl", "-o", "out.npy", *words]
        )
        found = score(
            *(np.load(bench.folder / name).squeeze() for name in ("out.npy", f"{case.truth}_truth.npy"))
        )
        note, is_right = f"score {found:.4f}", found <= case.largest_score
        if bench.on_gpu:
            yield on_gpu(
                bench, case.scan, ",".join([f"files:{case.scan}", *case.flags.split()]), note, is_right
            )
            continue
        seconds = recon(bench, case.scan, case.flags)
        ours = f"{duration(seconds)}, {note}"
        if "=" in case.peer:
            plain = recon(bench, case.scan, case.peer)
            yield Row(case.scan, ours, f"plain {duration(plain)}", plain / seconds, case.target, is_right)
        else:
            yield against_peer(bench, case.scan, ours, seconds, case.peer, case.target, is_right)

    yield t2_of_subspace(bench)
    seconds = bench.warm_process(
        f"fit t2 -q --force kidney_images.cfl -o out.cfl --times {','.join(map(str, KIDNEY_TIMES))}"
    )[0]
    reference = np.load(bench.folder / "kidney_truth.npy")
    misses = np.abs(read_cfl(bench.folder / "out").real / reference - 1)[np.isfinite(reference)]
    share = float(np.mean(misses < 0.01))
    note = f"{100 * share:.2f} % within 1 %"
    if bench.on_gpu:
        yield on_gpu(bench, "kidney", "fit:kidney", note, share > 0.995)
    else:
        yield against_peer(
            bench,
            "kidney",
            f"{duration(seconds)}, {note}",
            seconds,
            "bart mobafit -T kidney_times kidney_images peer",
            50,
            share > 0.995,
        )
