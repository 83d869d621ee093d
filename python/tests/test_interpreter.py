"""Threads, Ctrl-C, progress and `fork`."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import clarmor
import numpy as np
import pytest
from support import ROOT, Scan, python, simulate


def test_other_threads_run_during_a_solve_and_ctrl_c_stops_it(scan: Scan) -> None:
    # The solve would take days, so this ends only if the timer's thread gets the GIL and the signal is heard.
    expected = clarmor.recon(scan.kspace, maps=scan.maps, iters=8)
    before = clarmor.shared_app().usage()
    # A process that was started in the background has inherited that the signal is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        clarmor.recon(scan.kspace, maps=scan.maps, iters=10**10, progress=False)
    assert clarmor.shared_app().usage().bytes_in_use == before.bytes_in_use
    assert np.array_equal(clarmor.recon(scan.kspace, maps=scan.maps, iters=8), expected)


def test_threads_share_apps() -> None:
    apps = [None, clarmor.ClApp()]

    def image(seed: int) -> np.ndarray:
        scan = simulate(seed)
        return clarmor.recon(scan.kspace, maps=scan.maps, device=apps[seed % 2]).array

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(image, range(8))), [image(seed) for seed in range(8)])


def test_a_function_hears_of_progress_and_can_stop_the_work(scan: Scan) -> None:
    heard: list[clarmor.Progress] = []
    clarmor.recon(scan.kspace, maps=scan.maps, iters=12, progress=heard.append)
    assert (heard[-1].task, heard[-1].done, heard[-1].total) == ("solving", 12, 12)
    assert heard[-1].residual < heard[0].residual

    def stop(progress: clarmor.Progress) -> None:
        raise TimeoutError(progress.task)

    with pytest.raises(TimeoutError, match="solving"):
        clarmor.recon(scan.kspace, maps=scan.maps, progress=stop)


def test_bars_show_in_a_terminal_or_if_asked_for(
    scan: Scan, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    def shown(progress: bool | None) -> bool:
        clarmor.recon(scan.kspace, maps=scan.maps, iters=12, progress=progress)
        return "solving" in capsys.readouterr().err

    monkeypatch.setattr("clarmor._progress.DELAY", 0)
    assert [shown(None), shown(True), shown(False)] == [False, True, False]
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert [shown(None), shown(False)] == [True, False]


def test_a_forked_child_is_refused_instead_of_hanging() -> None:
    script = """
import os, sys, numpy as np, clarmor
app = clarmor.ClApp()
data = app.add(np.ones(3))
clarmor.shared_app()
if os.fork() == 0:
    for call in [data.get, clarmor.shared_app, lambda: clarmor.load(sys.argv[1])]:
        try:
            call()
        except clarmor.DeviceError as error:
            print(error)
    del app, data
    sys.exit()
print(os.wait()[1], data.get().array.sum())
"""
    *refusals, parent = python("-c", script, ROOT / "data/phantom.h5").stdout.splitlines()
    assert len(refusals) == 3 and all("`spawn`" in line for line in refusals)
    assert parent == "0 3.0"
