"""`clarmor.dask` on a real cluster of two worker processes, on loopback."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import clarmor
import clarmor.dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from support import COILS, ROOT, Scan, command, error, fourier_matrix, simulate, spokes


@pytest.fixture(scope="module")
def client() -> Iterator[Client]:
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def write_scans(count: int) -> list[Scan]:
    """Each is called scan.npy, in a folder of its own."""
    scans = [simulate(seed) for seed in range(count)]
    for seed, scan in enumerate(scans):
        Path(f"study/{seed:02}").mkdir(parents=True)
        np.save(f"study/{seed:02}/scan.npy", scan.kspace)
    np.save("maps.npy", scans[0].maps)
    return scans


class Killer(WorkerPlugin):
    """Kills the first worker to start a third scan, in the middle of that."""

    name = "killer"

    def __init__(self, note: Path) -> None:
        self.note, self.started = note, 0

    def transition(self, key: object, start: str, finish: str, **_: object) -> None:
        self.started += finish == "executing"
        if self.started == 3:
            with suppress(FileExistsError), self.note.open("x") as note:
                note.write(str(os.getpid()))
                threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGKILL]).start()


def test_twenty_scans_are_right_although_a_worker_is_killed(client: Client, tmp_path: Path) -> None:
    scans, keywords = write_scans(20), {"maps": "maps.npy", "reg": "l2=1e-4", "iters": 200}
    before = set(client.run(os.getpid).values())
    client.register_plugin(Killer(tmp_path / "killed"))
    outcomes = clarmor.dask.batch("study", "images", formats="npy", **keywords)
    client.wait_for_workers(2, timeout=60)
    assert before - set(client.run(os.getpid).values()) == {int(Path("killed").read_text())}

    assert [outcome.status for outcome in outcomes] == 20 * ["done"]
    assert sorted(Path("images").glob("*.npy")) == [Path(f"images/{seed:02}_scan.npy") for seed in range(20)]
    for scan, outcome in zip(scans, outcomes, strict=True):
        assert error(np.load(outcome.outputs[0]), scan.image) < 0.02
    assert np.array_equal(np.load(outcomes[-1].outputs[0]), clarmor.recon(scans[-1].kspace, **keywords))


def test_a_bad_scan_is_reported_and_the_command_shares_what_is_done(client: Client) -> None:
    write_scans(3)
    command("batch", "study/00", "-o", "images", "--maps", "maps.npy")
    Path("study/01/scan.npy").write_text("no array")
    heard: list[clarmor.Progress] = []
    inputs = [Path("study"), "gone.h5"]
    outcomes = clarmor.dask.batch(inputs, "images", maps="maps.npy", client=client, progress=heard.append)
    assert [(progress.done, progress.total) for progress in heard] == [(1, 3), (2, 3), (3, 3)]
    assert [outcome.status for outcome in outcomes] == ["skipped", "failed", "done", "failed"]
    assert "is not a NumPy file" in outcomes[1].error and outcomes[1].outputs == ()
    assert (
        "0 of 2 scans"
        in command("batch", "study/00", "study/02", "-o", "images", "--maps", "maps.npy").stderr
    )

    [changed] = clarmor.dask.batch("study/02", "images", maps="maps.npy", iters=3)
    [broken] = clarmor.dask.batch("study/02", "images", maps="maps.npy", device="no such device", force=True)
    assert changed.status == "done" and "no OpenCL device matches" in broken.error
    with pytest.raises(TypeError, match="save the array first"):
        clarmor.dask.batch("study", "images", maps=np.ones(3))


def test_workers_run_steps_with_our_plugins_as_the_command_does(client: Client, monkeypatch) -> None:
    write_scans(1)
    monkeypatch.setenv("CLARMOR_PLUGINS", str(ROOT / "examples/plugins"))
    steps = ["recon:reg=l2=0.01", "vignette:strength=0.8"]
    [done] = clarmor.dask.batch("study", "images", steps=steps, formats="npy")
    expected = clarmor.process("vignette", strength=0.8)(clarmor.recon(done.input, reg="l2=0.01"))
    assert error(np.load(done.outputs[0]), expected) < 1e-4
    words = [f"--step={step}" for step in steps]
    assert "0 of 1 scans" in command("batch", "study", "-o", "images", "--format", "npy", *words).stderr
    [again] = clarmor.dask.batch("study", "images", steps=[steps[0], "vignette"], formats="npy")
    assert again.status == "done"


def test_a_batch_keeps_warnings_and_spares_an_edited_image(client: Client) -> None:
    np.save("real.npy", abs(write_scans(1)[0].maps))
    keywords = {"maps": "real.npy", "formats": "npy", "number": True}
    [done], [skipped] = (clarmor.dask.batch("study", "images", **keywords) for _ in range(2))
    assert (done.status, skipped.status, done.outputs[0].name) == ("done", "skipped", "scan-0001.npy")
    assert "are real" in done.warnings[0] and skipped.warnings == done.warnings

    np.save(done.outputs[0], np.ones(3))
    [refused] = clarmor.dask.batch("study", "images", **keywords)
    assert "pass `force`" in refused.error and np.load(done.outputs[0]).shape == (3,)
    clarmor.dask.batch("study", "images", force=True, **keywords)
    assert np.load(done.outputs[0]).shape == (48, 40)


def test_the_slices_of_a_dask_array_run_on_one_app_in_each_worker(client: Client) -> None:
    scans = [simulate(seed) for seed in range(5)]
    gains = np.arange(1, 6)[:, None, None, None]
    kspace = np.stack([scan.kspace for scan in scans]) * gains
    kspace[3] = 0
    expected = np.stack([scan.image * (seed != 3) for seed, scan in enumerate(scans)])
    chunked = da.from_array(kspace.swapaxes(0, 1), chunks=(2, 1, 16, -1))
    apps = client.run(lambda: id(clarmor.shared_app()))
    launches = sum(client.run(lambda: clarmor.shared_app().usage().launches).values())

    own_maps = (scans[0].maps * gains).swapaxes(0, 1)
    images = clarmor.dask.recon(chunked, axes="coil,slice,y,x", maps=own_maps, reg="l2=1e-4")
    assert images.chunks == (5 * (1,), (48,), (40,)) and error(images.compute(), expected) < 0.02
    images = clarmor.dask.recon(chunked, axes="coil,slice,y,x", maps=scans[0].maps, reg="l2=1e-4")
    assert error(images.compute(), expected * gains[:, 0]) < 0.02
    assert client.run(lambda: id(clarmor.shared_app())) == apps
    assert sum(client.run(lambda: clarmor.shared_app().usage().launches).values()) > launches
    with pytest.raises(ValueError, match="one as slice"):
        clarmor.dask.recon(chunked, axes="coil,time,y,x")


@pytest.mark.full
def test_slices_along_a_trajectory(client: Client, scan: Scan) -> None:
    samples = ((scan.maps * scan.image).reshape(COILS, -1) @ fourier_matrix(spokes()).T).reshape(
        COILS, 32, 64
    )
    keywords = {"traj": spokes(), "traj_unit": "fov", "maps": scan.maps, "reg": "l2=1e-4"}
    kspace = da.from_array(np.stack([0 * samples, samples]), chunks=(1, -1, -1, -1))
    images = clarmor.dask.recon(kspace, axes="slice,coil,shot,sample", **keywords).compute()
    assert np.array_equal(images, [0 * scan.image, clarmor.recon(samples, **keywords)])
