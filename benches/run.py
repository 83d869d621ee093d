#!/usr/bin/env python3
"""Make the benchmark inputs, run clarmor and every peer that is installed, check the errors and print the ratios.

Needs NumPy, SciPy and h5py. The peers are BART and FINUFFT on a CPU, and CuPy, SigPy and PyTorch on a GPU.
The status is 1 if a result is wrong. A missed target is only shown, since speed depends on the machine.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import against_fourier
import against_methods
import against_recon
import finishing
import from_file
import harness
import numpy as np
import workloads

SECTIONS = {
    section.__name__: section
    for section in (
        from_file.protocols,
        from_file.first_scan,
        from_file.larger_than_the_host,
        against_recon.processes,
        against_recon.host_to_host,
        against_recon.coil_maps,
        against_recon.scaling,
        against_methods.methods,
        finishing.finishing,
        against_fourier.ffts,
        against_fourier.operator,
        against_fourier.cliffs,
        against_fourier.nuffts,
    )
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="these sections alone")
    parser.add_argument(
        "--device", choices=["cpu", "gpu"], help="one kind of device; by default each that is there"
    )
    parser.add_argument(
        "--folder", type=Path, default=harness.CHECKOUT / "target/workloads", help="for the inputs, 30 GB"
    )
    parser.add_argument(
        "--binaries", type=Path, help="a folder with `clarmor` and `timings`, instead of building them"
    )
    parser.add_argument("--release", type=Path, help="the command of version 0.1.0, to compare with")
    parser.add_argument(
        "--protocols", nargs="+", choices=from_file.PROTOCOLS, default=[], help="these raw files alone"
    )
    parser.add_argument("--json", type=Path, help="also writes the rows there, for chart.py")
    return parser.parse_args()


def main() -> int:
    options = parse()
    given = options.binaries and options.binaries.resolve()
    clarmor, timings = (given / "clarmor", given / "timings") if given else harness.build()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    needs_arrays = any(SECTIONS[section].__module__ != from_file.__name__ for section in options.only)
    for name, make in workloads.WORKLOADS.items():
        if needs_arrays and not (folder / f"{name}_kspace.cfl").exists():
            make(folder / name, np.random.default_rng(0))

    devices = json.loads(subprocess.check_output([clarmor, "devices", "--json"]))
    names = {device["type"]: device["name"] for device in reversed(devices)}
    rows: dict[str, list[harness.Row]] = {}
    for kind in [options.device] if options.device else sorted(names.keys() & {"cpu", "gpu"}):
        print(f"\n| {names[kind]} | clarmor | Against | Ratio | Target |\n|---|---|---|---|---|", flush=True)
        release = options.release and options.release.resolve()
        bench = harness.Bench(folder, clarmor, timings, kind, names[kind], release, tuple(options.protocols))
        for section in options.only:
            for row in SECTIONS[section](bench):
                print(row, flush=True)
                rows.setdefault(kind, []).append(row)
    if options.json:
        options.json.write_text(json.dumps(rows, default=asdict, indent=1))
    return int(not all(row.is_right for each in rows.values() for row in each))


if __name__ == "__main__":
    sys.exit(main())
