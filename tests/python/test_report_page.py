"""The page of `recon --report`, driven in headless Chromium."""

import base64
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import Clarmor
from matplotlib.image import imread
from pages import PHANTOM, READ_CANVAS, Show, browser, show
from playwright.sync_api import expect
from scipy import ndimage

__all__ = ["browser", "show"]

REPORT = ["-o", "image.nii", "--report", "facts.json", "--report"]


def facts_of(clarmor: Clarmor) -> dict:
    return json.loads((clarmor.folder / "facts.json").read_text())


def test_a_report_shows_the_facts_of_its_json(show: Show, clarmor: Clarmor, tmp_path: Path) -> None:
    clarmor(*PHANTOM, "--noise", 0.002, "-o", "scan.cfl")
    view = show("recon", "scan.cfl", "-o", "image.nii", "--iters", 12, "--report", "facts.json", "--report")
    facts = json.loads((tmp_path / "facts.json").read_text())
    _, text = view.page.locator(".mask").evaluate(READ_CANVAS)
    lines = np.frombuffer(base64.b64decode(text), np.uint8)[::4] > 0
    assert lines.tolist() == [y % 2 == 0 or 16 <= y < 32 for y in range(48)]
    assert view.page.locator(".maps canvas").count() == 6
    assert view.page.locator(".chart circle").count() == len(facts["convergence"][0]["residuals"])
    assert view.texts(".stages tbody th") == list(dict.fromkeys(stage["label"] for stage in facts["stages"]))
    assert {"Estimate the coil maps", "Solve"} < set(view.texts(".stages tbody th"))
    assert (
        shlex.split(view.texts(".command")[0]) == facts["command"] and view.texts(".log li") == facts["log"]
    )
    assert facts["devices"][0]["name"] in view.texts(".facts")[0]

    view = show("recon", "scan.cfl", "-o", "image.nii", "--method", "rss", "--report")
    assert "aliased" in view.texts(".warnings li")[0]
    # The method has no iterations, coil maps, g-factor or residual.
    assert len(view.texts(".absent")) == 4


@pytest.mark.full
def test_a_report_draws_a_trajectory(show: Show, clarmor: Clarmor) -> None:
    clarmor("phantom", "--matrix", 32, "--coils", 2, "--radial", 8, "-o", "scan.cfl", "--save-traj", "k.cfl")
    view = show("recon", "scan.cfl", "--traj", "k.cfl", "--method", "rss", "-o", "image.nii", "--report")
    width, text = view.page.locator(".trajectory").evaluate(READ_CANVAS)
    drawn = np.frombuffer(base64.b64decode(text), np.uint8)[3::4].reshape(width, width) > 0
    drawn[width // 3 : -width // 3, width // 3 : -width // 3] = False
    assert ndimage.label(drawn, np.ones((3, 3)))[1] == 2 * 8 and "8 shots" in view.texts(".chip")


def test_each_solve_has_its_own_curve_and_says_why_it_stopped(show: Show, clarmor: Clarmor) -> None:
    clarmor("phantom", "--matrix", 32, "--coils", 4, "--radial", 52, "-o", "scan.cfl", "--save-traj", "k.cfl")
    view = show("recon", "scan.cfl", "--traj", "k.cfl", *REPORT)
    calibration, image = facts_of(clarmor)["convergence"][:2]
    assert (calibration["purpose"], calibration["ending"]) == ("the calibration data", "fixed")
    assert (image["purpose"], image["ending"]) == ("the image", "converged")
    assert image["residuals"][-1] <= image["threshold"] == pytest.approx(1e-4)
    for line, curve in zip(view.texts(".solves li"), [calibration, image], strict=True):
        mantissa, exponent = f"{curve['residuals'][-1]:.1e}".split("e")
        assert f"{mantissa}e{int(exponent)} after {curve['iterations'][-1]} iterations" in line
    assert view.page.locator(".chart .threshold").count() == 1


def test_a_wavelet_solve_shows_the_change_that_it_made(show: Show, clarmor: Clarmor) -> None:
    clarmor(*PHANTOM, "--noise", 0.03, "-o", "scan.cfl", "--save-maps", "maps.cfl")
    solve = ["recon", "scan.cfl", "--maps", "maps.cfl", "--reg", "wavelet"]
    view = show(*solve, *REPORT)
    (curve,) = facts_of(clarmor)["convergence"]
    assert 0 < curve["residuals"][-1] <= curve["threshold"] and "converged" in view.texts(".solves li")[0]

    images = []
    for count in [40, 48]:
        clarmor(*solve, "--iters", count, "-o", "image.npy", "--report", "facts.json")
        images.append(np.load(clarmor.folder / "image.npy"))
    change = np.linalg.norm(images[1] - images[0]) / 8 / np.linalg.norm(images[1])
    assert facts_of(clarmor)["convergence"][0]["residuals"][-1] == pytest.approx(change, rel=0.01)


def test_a_solve_that_hits_its_limit_says_so(show: Show, clarmor: Clarmor) -> None:
    hard = ["--matrix", "40x48", "--coils", 6, "--acceleration", 6, "--calibration", 0, "--noise", 0.02]
    clarmor("phantom", *hard, "-o", "scan.cfl", "--save-maps", "maps.cfl")
    view = show("recon", "scan.cfl", "--maps", "maps.cfl", "--reg", "l2=0", *REPORT)
    assert "stopped at its limit" in view.texts(".solves li")[0] and "1 warning" in view.texts(".chip")


@pytest.mark.parametrize("lines", [150, 620])
def test_a_regular_mask_is_drawn_evenly_and_every_coil_is_large(
    show: Show, clarmor: Clarmor, lines: int
) -> None:
    scan = ["--matrix", f"16x{lines}", "--coils", 20, "--acceleration", 2, "--calibration", 0]
    clarmor("phantom", *scan, "-o", "scan.cfl", "--save-maps", "maps.cfl")
    view = show("recon", "scan.cfl", "--maps", "maps.cfl", "--iters", 1, *REPORT)
    picture = imread(io.BytesIO(view.page.locator(".scrolled").screenshot()))
    runs = np.diff(np.flatnonzero(np.diff(picture[:, picture.shape[1] // 2, 2] > 0.5)))
    assert len(runs) > 140 and len(set(runs)) == 1
    widths = [canvas.bounding_box()["width"] for canvas in view.page.locator(".maps canvas").all()]
    assert len(widths) == 20 and min(widths) >= 160


def test_the_wheel_scrolls_a_report_and_zooms_with_ctrl(show: Show, clarmor: Clarmor) -> None:
    clarmor(*PHANTOM, "-o", "scan.cfl")
    view = show("recon", "scan.cfl", "--method", "rss", *REPORT)
    screen = view.page.locator(".screen")
    layout = screen.get_attribute("style")
    view.point_at(0.5, 0.5)
    view.page.keyboard.down("Control")
    view.page.mouse.wheel(0, -120)
    view.page.keyboard.up("Control")
    expect(screen).not_to_have_attribute("style", layout)
    for turn, place in [(200, "scrollY > 0"), (-400, "scrollY === 0")]:
        view.page.mouse.wheel(0, turn)
        view.page.wait_for_function(f"() => {place}")


def test_the_skyra_scan_has_one_name_for_its_sampling(show: Show, clarmor: Clarmor, data: Path) -> None:
    scan, words = data / "kspace/siemens_skyra_R3_14ch.h5", "3-fold undersampled, 47 % sampled"
    view = show("recon", scan, *REPORT)
    assert words in view.texts(".chip") and words in view.texts(".caption")[0]
    assert any(words in line for line in view.texts(".log li")) and words in clarmor("info", scan).stdout
    assert facts_of(clarmor)["sampling"]["acceleration"] == 3
    assert view.texts(".name") == ["Reconstruction"]
    view.click("Phase")
    assert "negative of that in the file" in view.texts(".detail")[0]
