"""When the server solves a part of a scan: as soon as it is complete, and never sooner."""

import ismrmrd
import mrd_writer
import numpy as np
import pytest
from conftest import Clarmor
from scanner import (
    CLOSE,
    SIZE,
    UNDERSAMPLED,
    Reply,
    Scan,
    Server,
    assert_same,
    coil_kspace,
    encoded,
    serving,
    simulate,
)


def streamed(server: Server, scan: Scan, preset: str, early: int) -> Reply:
    """The reply to a scan of which `early` images must come before it is closed."""
    client = server.connect().send(scan.stream(preset))
    client.receive(images=early)
    return client.send(CLOSE).receive()


@pytest.mark.parametrize(
    "loops",
    [
        "slice line",
        "line slice",
        "repetition slice line",
        "line repetition",
        "average slice line",
        "slice line average",
        "line slice contrast",
        "slice set phase line",
        "repetition kspace_encode_step_2 line",
    ],
)
def test_each_image_comes_once_and_before_the_close(clarmor: Clarmor, loops: str) -> None:
    counts = {name: 2 for name in loops.split() if name != "line"}
    scans = [simulate(loops, flags, range(SIZE), None, 0, **counts) for flags in ["unit", "each", "none"]]
    images, expected = (
        2 ** len(counts.keys() - {"average", "kspace_encode_step_2"}),
        scans[0].recon(clarmor, "--method", "rss"),
    )
    with serving(clarmor) as server:
        for scan in scans:
            reply = streamed(server, scan, "rss", images)
            assert not reply.texts
            assert [image.image_index for image in reply.images] == list(range(1, images + 1))
            assert_same(reply.array(), expected)


@pytest.mark.parametrize(("loops", "flags", "early"), [("line slice", "unit", 3), ("slice line", "none", 2)])
def test_undersampled_slices_are_those_of_recon(clarmor: Clarmor, loops: str, flags: str, early: int) -> None:
    scan = simulate(loops, flags, UNDERSAMPLED, "embedded", slice=3)
    with serving(clarmor) as server:
        assert_same(streamed(server, scan, "default", early).array(), scan.recon(clarmor))


def test_a_repetition_with_its_own_calibration_is_a_scan_of_its_own(clarmor: Clarmor) -> None:
    scan = simulate("repetition line", "unit", UNDERSAMPLED, "embedded", repetition=2)
    with serving(clarmor, together='unit = "slice"') as server:
        client = server.connect().send(scan.only(repetition=0).stream())
        client.receive(images=1)
        alone = client.send(encoded(*scan.only(repetition=1).readouts), CLOSE).receive().array()
        together = streamed(server, scan, "together", 2).array()
    assert_same(alone, np.stack([scan.only(repetition=index).recon(clarmor) for index in range(2)]))
    assert_same(together, scan.recon(clarmor))
    assert_same(alone, together, 0.01)


def test_repetitions_share_a_separate_calibration_scan(clarmor: Clarmor) -> None:
    scan = simulate("repetition line", "unit", range(0, SIZE, 2), "separate", repetition=3)
    calibration = [mrd_writer.readout(10 * coil_kspace([9])[:, line], line, 20) for line in range(20, 44)]
    calibration[-1].set_flag(ismrmrd.ACQ_LAST_IN_SLICE)
    scan.readouts[:0] = calibration
    with serving(clarmor, fixed='[options]\nreg = "l2=0.001"\npart = "complex"') as server:
        reply = streamed(server, scan, "fixed", 3)
        # One repetition is enough.
        streamed(server, scan.only(repetition=0), "fixed", 1)
    assert_same(reply.array(), scan.recon(clarmor, "--reg", "l2=0.001"))


def test_repetitions_that_calibrate_on_their_average_wait_for_each_other(clarmor: Clarmor) -> None:
    scan = simulate("repetition line", "each", mode="interleaved", repetition=4)
    scan.readouts = [
        one for one in scan.readouts if one.idx.kspace_encode_step_1 % 2 == one.idx.repetition % 2
    ]
    for one in scan.readouts[SIZE // 2 - 1 :: SIZE // 2]:
        one.set_flag(ismrmrd.ACQ_LAST_IN_SLICE)
    with serving(clarmor) as server:
        assert_same(streamed(server, scan, "default", 4).array(), scan.recon(clarmor))


def test_a_calibration_block_that_ends_with_a_flag_is_no_slice(clarmor: Clarmor) -> None:
    scan = simulate(lines=sorted(UNDERSAMPLED, key=lambda line: not 20 <= line < 44), mode="embedded")
    for one in scan.readouts[:24]:
        one.set_flag(ismrmrd.ACQ_IS_PARALLEL_CALIBRATION_AND_IMAGING)
    scan.readouts[23].set_flag(ismrmrd.ACQ_LAST_IN_SLICE)
    with serving(clarmor) as server:
        assert_same(streamed(server, scan, "default", 1).array(), scan.recon(clarmor))


def test_a_readout_that_nothing_announced_replaces_the_image(clarmor: Clarmor) -> None:
    scan = Scan(
        simulate("slice line", slice=2).xml,
        simulate("average slice line", "each", average=2, slice=2).readouts,
    )
    expected = scan.recon(clarmor, "--method", "rss")
    with serving(clarmor) as server:
        reply = server.ask(scan.stream("rss"))
        ran = clarmor("send", "scan.mrds", "--port", server.port, "--preset", "rss", "-o", "sent.npy")
    assert [image.image_index for image in reply.images] == [1, 2, 1, 2]
    assert reply.texts[0].startswith("WARNING: slice 0 has more readouts") and "warning: " in ran.stderr
    assert_same(Reply(reply.images[2:]).array(), expected)
    assert_same(np.load(clarmor.folder / "sent.npy"), expected)


def test_images_keep_the_counters_and_places_of_their_readouts(clarmor: Clarmor) -> None:
    scan = simulate("slice line contrast", slice=3, contrast=2)
    for one in scan.readouts:
        one.position[:] = 0, 0, [0, 10, 5][one.idx.slice]
        one.idx.slice, one.idx.repetition, one.idx.contrast = 2 * one.idx.slice + 1, 7, one.idx.contrast + 3
    # One slice with no signal is a warning, as in a file.
    for one in scan.only(slice=5).readouts:
        one.data[:] = 0
    expected = scan.recon(clarmor, "--method", "rss")
    with serving(clarmor, late='unit = "scan"\n[options]\nmethod = "rss"') as server:
        for preset in ["rss", "late"]:
            reply = server.ask(scan.stream(preset))
            assert_same(reply.array(), expected[[0, 2, 1]])
            found = sorted(
                (it.slice, it.contrast, it.repetition, it.position[2], it.field_of_view[2])
                for it in reply.images
            )
            assert found == [(n, echo, 7, z, 2) for n, z in [(1, 0), (3, 10), (5, 5)] for echo in (3, 4)]
            assert any("all zeros in slice" in text for text in reply.texts)
