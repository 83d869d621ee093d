"""What shading correction, ringing removal and noise maps add to a reconstruction."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from from_file import PROTOCOLS, made
from harness import Bench, Row, duration


def finishing(bench: Bench) -> Iterator[Row]:
    """Whole processes. The noise maps need the Skyra scan, in the folder or under `CLARMOR_TEST_DATA`."""
    recon = f"recon -q --force {made(bench, 'tse').name} -o out.npy {PROTOCOLS['tse'].flags}"
    plain, finished = (
        bench.warm_process(recon + flags)[0] for flags in ("", " --correct-shading --remove-ringing")
    )
    yield Row(
        "tse, shading and ringing",
        duration(finished),
        f"1.5 times {duration(plain)}",
        1.5 * plain / finished,
        1,
    )

    scan = bench.folder / "siemens_skyra_R3_14ch.h5"
    if not scan.exists():
        if "CLARMOR_TEST_DATA" not in os.environ:
            return
        shutil.copyfile(Path(os.environ["CLARMOR_TEST_DATA"], "kspace", scan.name), scan)
    recon, limit = f"recon -q --force {scan.name} -o out.npy", 0.2 if bench.on_gpu else 3
    plain, mapped = (
        bench.warm_process(recon + flags)[0] for flags in ("", " --save-snr snr.npy --save-g-factor g.npy")
    )
    yield Row(
        "Skyra, noise maps",
        duration(mapped),
        f"{limit} s more than {duration(plain)}",
        (plain + limit) / mapped,
        1,
    )
