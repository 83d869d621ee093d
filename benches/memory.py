#!/usr/bin/env python3
"""Time reconstructions within memory budgets and on all devices, and check them against the unlimited run.

    benches/memory.py FOLDER [--clarmor target/release/clarmor] [--device gpu] [CASE ...]

FOLDER holds the inputs of workloads.py; missing ones are made. Needs numpy and scipy. The exit status is 1 if an
image differs by more than 1e-4.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from workloads import WORKLOADS, read_cfl

TOLERANCE = 1e-4

# For each case: the workload, its flags, and the budgets.
BUDGETS = {
    "wavelet3d": ("wavelet3d", "--maps {0}_maps.cfl --reg wavelet", ["512M", "256M"]),
    "espirit3d": ("wavelet3d", "--reg wavelet", ["256M"]),
    "sense3d": ("wavelet3d", "--maps {0}_maps.cfl --reg l2", ["256M", "32M"]),
    "sense2d": ("sense2d", "--maps {0}_maps.cfl", ["256M", "16M"]),
    "grappa": ("sense2d", "--method grappa", ["64M", "8M"]),
    "cine": ("cine", "--maps {0}_maps.cfl --reg time-tv", ["64M"]),
    "radial": ("radial", "--traj {0}_traj.cfl", ["48M"]),
}
CASES = [*BUDGETS, "slices", "devices"]


@dataclass(frozen=True)
class Run:
    """One reconstruction. `seconds` go from host array to host image; `hidden` is a share of the transfers."""

    image: np.ndarray
    seconds: float
    peak: str
    hidden: float
    way: str


def hidden_share(events: list[dict]) -> float:
    """How much of the time of transfers a kernel was running, in steps of ten microseconds."""
    busy = {
        kind: np.zeros(int(max(e["ts"] + e["dur"] for e in events) / 10) + 1, bool)
        for kind in ("kernel", "transfer")
    }
    for event in events:
        if event["cat"] in busy:
            busy[event["cat"]][int(event["ts"] / 10) : int((event["ts"] + event["dur"]) / 10)] = True
    return float((busy["kernel"] & busy["transfer"]).sum() / max(busy["transfer"].sum(), 1))


def reconstruct(clarmor: Path, stem: Path, flags: str, runs: int) -> Run:
    """The last of `runs`; the first fills the program cache."""
    with tempfile.TemporaryDirectory() as folder:
        words = [word.format(stem) for word in f"recon {{0}}_kspace.cfl -o image.cfl {flags}".split()]
        for _ in range(runs):
            ran = subprocess.run(
                [clarmor, *words, "--profile=trace.json"],
                cwd=folder,
                capture_output=True,
                text=True,
                check=False,
            )
            if ran.returncode:
                raise SystemExit(f"{' '.join(words)}\n{ran.stderr}")
        events = [
            e for e in json.loads(Path(folder, "trace.json").read_text())["traceEvents"] if e["ph"] == "X"
        ]
        start = min(e["ts"] for e in events if e["name"] == "Recon")
        end = max(
            e["ts"] + e["dur"] for e in events if e["name"] == "Recon" or e["cat"] in ("kernel", "transfer")
        )
        ways = re.findall(r"(?:to fit [^,]*, |so it )(.*)|(\d+ on device.*)", ran.stderr)
        return Run(
            image=read_cfl(Path(folder, "image")),
            seconds=(end - start) / 1e6,
            peak=", ".join(re.findall(r"peak memory: (.*) on", ran.stdout)),
            hidden=hidden_share(events),
            way="".join(ways[-1]) if ways else "at once",
        )


def report(case: str, flags: str, run: Run, expected: np.ndarray) -> bool:
    error = np.linalg.norm(run.image - expected) / np.linalg.norm(expected)
    print(
        f"| {case} | {flags} | {run.seconds:.3f} s | {run.peak} | {run.hidden:.0%} | {error:.0e} | {run.way} |",
        flush=True,
    )
    return bool(error <= TOLERANCE)


def repeat_slices(source: Path, target: Path, times: int) -> None:
    """Slices are the slowest axis of a CFL file, so its values simply follow each other."""
    for name in ("kspace", "maps"):
        sizes = Path(f"{source}_{name}.hdr").read_text().splitlines()[1].split()
        sizes[13] = str(int(sizes[13]) * times)
        Path(f"{target}_{name}.hdr").write_text("# Dimensions\n" + " ".join(sizes) + "\n")
        with open(f"{target}_{name}.cfl", "wb") as longer:
            for _ in range(times):
                with open(f"{source}_{name}.cfl", "rb") as values:
                    shutil.copyfileobj(values, longer)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument(
        "--clarmor", type=Path, default=Path(__file__).parent.parent / "target/release/clarmor"
    )
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--runs", type=int, default=2, help="of each command; the last is timed")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    folder, clarmor = arguments.folder.resolve(), arguments.clarmor.resolve()
    folder.mkdir(parents=True, exist_ok=True)

    def workload(name: str) -> Path:
        if not (folder / f"{name}_kspace.cfl").exists():
            WORKLOADS[name](folder / name, np.random.default_rng(0))
        return folder / name

    def run(stem: Path, flags: str, device: str = arguments.device) -> Run:
        return reconstruct(clarmor, stem, f"{flags} --device {device}", arguments.runs)

    print("| Case | Flags | Time | Device peak | Transfers hidden | Difference | Way |\n" + "|---" * 7 + "|")
    cases, are_right = arguments.cases or CASES, []
    for case in filter(BUDGETS.__contains__, cases):
        name, flags, budgets = BUDGETS[case]
        whole = run(workload(name), flags)
        are_right.append(report(case, "", whole, whole.image))
        for limit in (f"--memory {budget}" for budget in budgets):
            are_right.append(report(case, limit, run(workload(name), f"{flags} {limit}"), whole.image))

    if {"slices", "devices"} & set(cases):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            longer, flags, limit = Path(scratch, "longer"), "--maps {0}_maps.cfl", "--memory 256M"
            repeat_slices(workload("sense2d"), longer, 10)
            short = run(workload("sense2d"), f"{flags} {limit}")
            expected = np.concatenate([short.image] * 10)
            if "slices" in cases:
                are_right.append(report("sense2d", limit, short, short.image))
                are_right.append(
                    report("ten times the slices", limit, run(longer, f"{flags} {limit}"), expected)
                )
            for device in (arguments.device, "all") if "devices" in cases else ():
                shared = run(longer, flags, device)
                are_right.append(report("ten times the slices", f"--device {device}", shared, expected))
    return 0 if all(are_right) else 1


if __name__ == "__main__":
    sys.exit(main())
