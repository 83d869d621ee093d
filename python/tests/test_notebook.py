"""The package in a notebook, and the commands that it has as functions."""

import io
import json

import clarmor
import matplotlib.image
import nbclient
import nbformat
import numpy as np
import pytest
from support import ROOT, command, python


def test_the_walk_through_runs_in_a_kernel():
    cells = (ROOT / "examples/walkthrough.py").read_text().split("\n# %%")[1:]
    sources = [
        f"__file__ = {str(ROOT / 'examples/walkthrough.py')!r}",
        *(f"#{cell}" for cell in cells),
        "image",
        "image.view()",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    picture, viewer = (cell.outputs[-1].data for cell in nbclient.execute(notebook, timeout=300).cells[-2:])
    assert "image/png" in picture and viewer["text/html"].startswith("<iframe")


def test_an_image_shows_itself_the_right_way_round():
    # In RAS, the last voxel lies to the patient's right and front: at the top left of the picture.
    values = np.zeros((1, 32, 32), "f4")
    values[0, -4:, -4:] = 1
    picture = matplotlib.image.imread(io.BytesIO(clarmor.Data(values, affine=np.eye(4))._repr_png_()))
    assert picture[40:100, 40:100].min() == 1 and picture[200:-40, 200:-40].max() == 0


def test_data_has_the_attributes_of_its_array():
    data = clarmor.Data(np.arange(6, dtype="c8").reshape(2, 3))
    assert (data.size, data.nbytes, data.real.max(), data.T.shape, data.mean()) == (6, 48, 5, (3, 2), 2.5)
    assert np.shares_memory(np.from_dlpack(data), data.array)
    assert not hasattr(data, "sort")


def test_the_package_imports_neither_pytorch_nor_jupyter():
    python("-c", "import clarmor, sys; assert not {'torch', 'IPython'} & set(sys.modules)")


def test_the_commands_give_what_they_print():
    command("phantom", "--matrix", "40x48", "--noise", 0.01, "-o", "scan.h5", "--save-image", "truth.npy")
    image = clarmor.recon(clarmor.phantom(matrix=(40, 48), noise=0.01))
    assert np.allclose(image, clarmor.recon("scan.h5"), atol=1e-4)
    image.save("image.npy")
    printed = json.loads(command("compare", "image.npy", "truth.npy", "--json").stdout)
    assert vars(clarmor.compare(image, "truth.npy")) == pytest.approx(printed)
    assert clarmor.info("scan.h5") == json.loads(command("info", "scan.h5", "--json").stdout)
    assert '"isPaired":true' in clarmor.view(image, image).html
    with pytest.raises(clarmor.InputError, match="--coil"):
        clarmor.phantom(coil=3)


def test_a_function_is_the_denoiser_of_recon():
    flags = {"matrix": 64, "acceleration": 3, "noise": 0.01, "slices": 2}
    kspace, maps, seen = clarmor.phantom(**flags), clarmor.phantom("maps", **flags), []

    def shrink(image):
        """The proximal operator of l2=0.08, since FISTA's step is 1.25 for maps of unit norm."""
        seen.append((image.shape, round(float(np.percentile(abs(image), 99)), 2)))
        return image / 1.1

    cleaned = clarmor.recon(kspace, maps=maps, denoiser=shrink, iters=60)
    assert set(seen) == {((64, 64), 1)}
    assert clarmor.compare(cleaned, clarmor.recon(kspace, maps=maps, reg="l2=0.08")).nrmse < 0.01
    with pytest.raises(clarmor.InputError, match="complex images"):
        clarmor.recon(kspace, denoiser=abs)
