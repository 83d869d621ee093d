#!/usr/bin/env python3
"""Draw the ratios against peers that `run.py --json` wrote: chart.py OUT.png ROWS.json ...

Needs Matplotlib.
"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

PEERS = ("BART", "SigPy", "PyTorch", "cuFFT", "SciPy", "FINUFFT")
TITLES = {"cpu": "CPU", "gpu": "GPU"}


def draw(axes: Axes, title: str, rows: list[dict[str, Any]]) -> None:
    named = [
        (row, peer) for row in rows for peer in PEERS if row["against"].startswith(peer) and row["is_right"]
    ]
    labels, ratios = [f"{row['what']} · {peer}" for row, peer in named], [row["ratio"] for row, _ in named]
    colours = ["#2a78b5" if ratio >= 1 else "#c8772e" for ratio in ratios]
    axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours, height=0.65)
    for index, ratio in enumerate(ratios):
        axes.text(1.06 * max(ratio, 1), index, f"{ratio:.2g}×", va="center", fontsize=9)
    axes.axvline(1, color="#444", linewidth=0.8)
    axes.set(title=title, xscale="log", xlim=(0.4, 100), xlabel="Times as fast as the peer, in the same run")
    axes.set_xticks([1, 3, 10, 30], ["1", "3", "10", "30"])
    axes.invert_yaxis()
    axes.tick_params(which="both", length=0, labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)


if __name__ == "__main__":
    devices: dict[str, list[dict[str, Any]]] = {}
    for path in sys.argv[2:]:
        for kind, rows in json.loads(Path(path).read_text()).items():
            devices.setdefault(kind, []).extend(rows)
    figure = Figure(figsize=(6.5 * len(devices), 4.6), layout="constrained")
    for axes, (kind, rows) in zip(
        figure.subplots(1, len(devices), squeeze=False)[0], devices.items(), strict=True
    ):
        draw(axes, TITLES[kind], rows)
    figure.savefig(sys.argv[1], dpi=100)
