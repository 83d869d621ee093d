#!/usr/bin/env python3
"""From a raw file to a picture, and on to a kernel of your own: walkthrough.py [SCAN [FOLDER]]

With no scan it takes the sample in data/. The files go to FOLDER, by default the current one. It needs matplotlib.
Editors that know `# %%` run it as a notebook, cell by cell.
"""

# %% What there is to work with
import logging
import sys
from pathlib import Path

import clarmor
import matplotlib.pyplot as plt
import numpy as np

arguments = [] if "ipykernel" in sys.modules else sys.argv[1:]
scan = Path(arguments[0]) if arguments else Path(__file__).parent.parent / "data/phantom.h5"
folder = Path(arguments[1]) if arguments[1:] else Path()

logging.basicConfig(format="%(message)s")
logging.getLogger("clarmor").setLevel(logging.INFO)
for device in clarmor.devices():
    print(f"device {device.index}: {device.name}")

# %% The whole reconstruction is one call. The log says what it chose.
image = clarmor.recon(scan)
print(image, "in voxels of", image.voxel_size, "mm")
image.save(folder / "image.nii.gz")

# %% Its stages are processes. Data that is added to an app stays on the device between them.
app = clarmor.shared_app()
kspace = app.add(clarmor.load(scan, kspace=True))
aliased = app.run(clarmor.chain("prepare", "ifft", "image-grid", "rss"), kspace)
print(kspace, "gives", aliased)

# %% A kernel's const pointers are its inputs, and the others its outputs. Its other parameters go by name.
edges = clarmor.kernel(
    """
    // The length of the gradient within each row and column, from central differences.
    kernel void edges(global const float* image, global float* result, int width, int height) {
        const size_t i = get_global_id(0);
        const int x = i % width, y = i / width % height;
        const float across = image[i + (x < width - 1)] - image[i - (x > 0)];
        const float down = image[i + width * (y < height - 1)] - image[i - width * (y > 0)];
        result[i] = hypot(across, down) / 2;
    }
    """,
    arguments={"width": "image.x", "height": "image.y"},
)

# %% It chains with built-in processes and with Python functions, and the geometry comes along.
outline = clarmor.chain("magnitude", edges, np.sqrt)(image)
outline.save(folder / "outline.nii.gz")

# %% The picture. Arrays list their axes slowest first, so they end in y and x.
figure, panels = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
results = {"Zero-filled": aliased.get(), "clarmor.recon": image, "A kernel of our own": outline}
for panel, (title, result) in zip(panels, results.items(), strict=True):
    planes = abs(result).reshape(-1, *result.shape[-2:])
    panel.imshow(planes[len(planes) // 2], cmap="gray")
    panel.set_title(title)
    panel.set_axis_off()
figure.savefig(folder / "walkthrough.png")
print("the picture is", folder / "walkthrough.png")
