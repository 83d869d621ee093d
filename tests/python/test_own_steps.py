"""A user's steps in `run` and `batch`, and what a plugin can require and ask of a header."""

import json

import numpy as np
import pytest

MANIFEST = """version = 1
name = "weigh"
summary = "Sums echoes with weights"
source = "weigh.cl"
[[input]]
name = "image"
types = ["float32"]
axes = ["echo"]
[[output]]
name = "result"
without = ["echo"]
[[parameter]]
name = "weights"
type = "number list"
[[assert]]
that = "weights.count == image.echo"
message = "give one weight for each echo"
[[kernel]]
name = "weigh"
arguments = { echoes = "image.echo", stride = "image.stride.echo", gain = "GAIN" }
"""
KERNEL = """kernel void weigh(global const float* image, global const float* weights, global const float* image_echo_times,
                  global float* result, int echoes, int stride, float gain) {
    const size_t i = get_global_id(0);
    result[i] = 0;
    for (int n = 0; n < echoes; n++) result[i] += gain * weights[n] * image_echo_times[n] * image[i + n * stride];
}"""
STEPS = ["recon", "magnitude", "weigh:weights=1,2,3"]


def plugin(clarmor, gain="1", manifest=MANIFEST, kernel=KERNEL):
    (clarmor.folder / "weigh").mkdir(exist_ok=True)
    (clarmor.folder / "weigh/plugin.toml").write_text(manifest.replace("GAIN", gain))
    (clarmor.folder / "weigh/weigh.cl").write_text(kernel)
    return "--plugins", "weigh"


def loaded(clarmor, name):
    return np.load(clarmor.folder / name)


@pytest.fixture
def expected(clarmor):
    clarmor(
        "phantom",
        "-o",
        "scan.h5",
        "--echoes",
        3,
        "--matrix",
        32,
        "--partial-fourier",
        0.75,
        "--calibration",
        16,
    )
    clarmor("recon", "scan.h5", "-o", "echoes.npy", "-o", "echoes.json")
    times = 1e3 * np.array(json.loads((clarmor.folder / "echoes.json").read_text())["EchoTime"])
    return np.tensordot(times * [1, 2, 3], abs(loaded(clarmor, "echoes.npy")), 1)


def test_formulas_reach_the_header(clarmor, expected):
    facts = json.loads(clarmor("info", "scan.h5", "--json").stdout)
    gains = {
        "image.voxel_size.x": facts["voxel_size"][0],
        "image.echo_time.2 - image.echo_time.0": 20,
        "image.last_acquired.y - image.first_acquired.y + 1": 24,
    }
    for formula, gain in gains.items():
        clarmor("run", "scan.h5", "-o", "a.npy", *STEPS, *plugin(clarmor, formula))
        assert np.allclose(loaded(clarmor, "a.npy"), gain * expected, rtol=1e-4, atol=1e-2), formula


def test_what_a_plugin_needs_is_refused_with_a_sentence(clarmor, expected):
    def refusal(*words):
        return clarmor.refuses("run", "-o", "a.npy", *words, status=(1, 2))

    assert "must have the axis echo" in refusal("echoes.npy", *STEPS[1:], *plugin(clarmor))
    assert "give one weight for each echo" in refusal(
        "scan.h5", *STEPS[:2], "weigh:weights=1,2", *plugin(clarmor)
    )
    assert "does not state" in refusal("scan.h5", *STEPS, *plugin(clarmor, "image.inversion_time"))
    assert "`[[input]]`" in refusal(
        "scan.h5", *STEPS, *plugin(clarmor, manifest=MANIFEST.replace("[[input]]", "[input]"))
    )
    assert "did you mean `result`" in refusal(
        "scan.h5", *STEPS, *plugin(clarmor, kernel=KERNEL.replace("result", "reslt"))
    )
    assert "--plugins" in refusal("scan.h5", *STEPS)


def test_a_batch_runs_steps_and_notices_each_change(clarmor, expected):
    def is_redone(*words):
        return (
            "1 of 1 scans are to do"
            in clarmor("batch", "scan.h5", "-o", "out", "--format", "npy", *words).stderr
        )

    steps = [f"--step={step}" for step in STEPS]
    assert is_redone(*steps, *plugin(clarmor)) and not is_redone(*steps, *plugin(clarmor))
    assert np.allclose(loaded(clarmor, "out/scan.npy"), expected, rtol=1e-4, atol=1e-3)
    assert is_redone(*steps, *plugin(clarmor, kernel=KERNEL.replace("[i] = 0;", "[i] = 1;")))
    assert np.allclose(loaded(clarmor, "out/scan.npy"), expected + 1, rtol=1e-4, atol=1e-3)

    pipeline = 'version = 1\n[parameters]\nsigma = 1\n[[step]]\nprocess = "recon"\n[[step]]\nprocess = "gaussian"\nparameters = { sigma = "$sigma" }\n'
    (clarmor.folder / "p.toml").write_text(pipeline)
    assert is_redone("--pipeline", "p.toml") and not is_redone("--pipeline", "p.toml")
    assert is_redone("--pipeline", "p.toml", "--set", "sigma=2")
    assert is_redone()
    assert "recon:reg=" in clarmor.refuses(
        "batch", "scan.h5", "-o", "out", "--step", "recon", "--reg", "tv", status=2
    )
    assert (
        "put `recon` among them"
        in clarmor("batch", "scan.h5", "-o", "other", "--step", "prepare", status=2).stderr
    )


def test_the_step_recon_takes_the_flags_that_concern_files(clarmor, expected):
    clarmor("mask", "-o", "mask.npy", "--size", 32, "--calibration", 16)
    flags = {
        "undersample": "mask.npy",
        "select": "slice=0,echo=1",
        "iters": "7",
        "fourier-sign": "positive",
        "reg": "l2=0.01",
    }
    clarmor(
        "recon",
        "scan.h5",
        "-o",
        "a.npy",
        "--save-maps",
        "maps_a.npy",
        *(f"--{name}={value}" for name, value in flags.items()),
    )
    clarmor(
        "run",
        "scan.h5",
        "-o",
        "b.npy",
        "recon:save-maps=maps_b.npy," + ",".join(map("=".join, flags.items())),
    )
    for name in "{}.npy", "maps_{}.npy":
        assert np.allclose(loaded(clarmor, name.format("a")), loaded(clarmor, name.format("b")), atol=1e-5)


def test_run_reports_its_steps_and_writes_a_part(clarmor, expected):
    clarmor(
        "run",
        "scan.h5",
        "-o",
        "phase.nii",
        "recon",
        "gaussian:sigma=1",
        "--part",
        "phase",
        "--report",
        "r.json",
        "--report",
        "r.html",
    )
    report = json.loads((clarmor.folder / "r.json").read_text())
    assert [stage["name"] for stage in report["stages"]] == ["recon", "gaussian"] and report["log"]
    clarmor("convert", "phase.nii", "phase.npy")
    assert loaded(clarmor, "phase.npy").dtype == "f4" and loaded(clarmor, "phase.npy").min() < 0
    clarmor(*report["command"][1:])


def test_steps_do_not_guess_the_unit_of_a_trajectory(clarmor):
    clarmor("phantom", "-o", "k.cfl", "--matrix", 32, "--radial", 24, "--save-traj", "traj.npy")
    step = "recon:traj=traj.npy,method=rss"
    assert "in which unit" in clarmor.refuses("run", "k.cfl", "-o", "a.npy", step)
    assert "in which unit" in clarmor("batch", "k.cfl", "-o", "out", "--step", step, status=1).stderr
    clarmor("run", "k.cfl", "-o", "a.nii", f"{step},traj-unit=fov,part=magnitude")
    clarmor("convert", "a.nii", "a.npy")
    assert loaded(clarmor, "a.npy").dtype == "f4"


def test_a_leading_recon_is_the_command_also_in_pieces(clarmor):
    clarmor("phantom", "-o", "scan.h5", "--matrix", 32, "--slices", 4, "--coils", 4)
    (clarmor.folder / "scan.h5").chmod(0o600)
    flags = {"piece-size": "40k", "reg": "l2=0.01"}
    step = "recon:" + ",".join(map("=".join, flags.items()))
    log = clarmor(
        "recon", "scan.h5", "-o", "a.npy", *(f"--{name}={value}" for name, value in flags.items())
    ).stderr
    assert "pieces" in log
    assert "pieces" in clarmor("run", "scan.h5", "-o", "b.npy", step, "conjugate").stderr
    clarmor("batch", "scan.h5", "-o", "out", "--format=npy", "--step", step, "--step=conjugate")
    for name in "b.npy", "out/scan.npy":
        assert np.array_equal(loaded(clarmor, name).conj(), loaded(clarmor, "a.npy"))
        assert (clarmor.folder / name).stat().st_mode & 0o077 == 0


def test_run_reads_an_array_as_recon_does(clarmor):
    clarmor("phantom", "-o", "k.npy", "--matrix", 32, "--coils", 4)
    clarmor("recon", "k.npy", "-o", "a.npy")
    for before in [], ["negate", "negate"]:
        clarmor("run", "k.npy", "-o", "b.npy", *before, "recon")
        assert np.allclose(loaded(clarmor, "b.npy"), loaded(clarmor, "a.npy"), atol=1e-5)
    assert "no phase" in clarmor.refuses(
        "run", "k.npy", "-o", "c.nii", "recon:method=rss,part=phase", status=2
    )
    step = "recon:method=sense,save-maps=a.npy"
    assert "overwrite the input" in clarmor.refuses(
        "run", "k.npy", "-o", "c.npy", step, "multiply:other=a.npy", status=2
    )


def test_echo_times_follow_their_images(clarmor, expected):
    def times(*steps):
        clarmor("run", "scan.h5", "-o", "a.npy", "-o", "a.json", "recon", *steps)
        return json.loads((clarmor.folder / "a.json").read_text()).get("EchoTime")

    stated = times()
    assert times("flip:axes=echo") == stated[::-1]
    assert times("crop:axes=echo,size=2,start=1") == stated[1:]
    assert times("crop:axes=echo,size=2", "pad:axes=echo,size=3") is None
    assert times("sum:axes=echo") is None
    swap = "permute:axes=echo,time,to=time,echo"
    assert times(swap, swap) == stated and times(swap, "flip:axes=time", swap) is None


@pytest.mark.parametrize("step", ["negate", "rss"])
def test_a_batch_does_not_write_kspace_as_an_image(clarmor, step):
    clarmor("phantom", "-o", "scan.h5", "--matrix", 32, "--coils", 1 if step == "negate" else 4)
    assert (
        "put `recon` among them" in clarmor("batch", "scan.h5", "-o", "out", "--step", step, status=2).stderr
    )
    clarmor("batch", "scan.h5", "-o", "out", "--step=ifft", "--step", step)


def test_a_batch_knows_all_files_of_its_steps(clarmor, expected):
    (clarmor.folder / "scans").mkdir()
    (clarmor.folder / "scan.h5").rename(clarmor.folder / "scans/scan.h5")
    np.save(clarmor.folder / "scans/ones.npy", np.ones((32, 32), "f4"))
    kernel = '#include "../start.inc"\n' + KERNEL.replace("[i] = 0;", "[i] = START;")
    steps = [f"--step={step}" for step in [*STEPS, "multiply:other=scans/ones.npy"]]
    for start in 0, 1:
        (clarmor.folder / "start.inc").write_text(f"#define START {start}")
        clarmor("batch", "scans", "-o", "out", "--format=npy", *steps, *plugin(clarmor, kernel=kernel))
        assert np.allclose(loaded(clarmor, "out/scan.npy"), expected + start, rtol=1e-4, atol=1e-3)
    moved = (clarmor.folder / "weigh").rename(clarmor.folder / "moved")
    clarmor("batch", "scans", "-o", "out", "--format=npy", *steps, "--plugins", moved)
    summary = json.loads((clarmor.folder / "out/summary.json").read_text())
    assert summary["skipped"] == 1 and summary["steps"][:2] == ["--step", "recon"]


def test_a_result_is_as_private_as_the_files_that_recon_names(clarmor):
    clarmor("phantom", "-o", "scan.h5", "--matrix", 32, "--coils", 4, "--save-maps", "maps.npy")
    (clarmor.folder / "scan.h5").chmod(0o644)
    (clarmor.folder / "maps.npy").chmod(0o600)
    clarmor("run", "scan.h5", "-o", "a.npy", "recon:maps=maps.npy")
    clarmor("batch", "scan.h5", "-o", "out", "--format=npy", "--step=recon:maps=maps.npy")
    for name in "a.npy", "out/scan.npy":
        assert (clarmor.folder / name).stat().st_mode & 0o077 == 0
