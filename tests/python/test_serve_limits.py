"""Clients that are broken, slow or too many end their own connection, and no other."""

import re
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ismrmrd
import numpy as np
import pytest
from conftest import Clarmor
from kspace import inverse_fft
from scanner import (
    CLOSE,
    COILS,
    PATIENCE,
    SIZE,
    UNDERSAMPLED,
    Connection,
    Scan,
    assert_same,
    encoded,
    serving,
    simulate,
)


def root_sum_of_squares(scan: Scan) -> np.ndarray:
    return np.linalg.norm(inverse_fft(np.stack([one.data for one in scan.readouts], axis=1)), axis=0)


def broken_streams() -> dict[str, bytes]:
    """By the words of the error that each must get."""
    scan, spoilt, compressed = simulate(), simulate(), simulate()
    spoilt.readouts[5].data[0, 0] = np.nan
    compressed.readouts[5].set_flag(ismrmrd.ACQ_COMPRESSION2)
    vast = scan.xml.replace("<x>64</x><y>64</y>", "<x>60000</x><y>60000</y>")
    return {
        "no message 17735": b"GET / HTTP/1.1\r\n\r\n",
        "declares a message of 4.0 GiB, and the limit is 64.0 MiB": struct.pack("<HI", 3, 2**32 - 1),
        "the MRD header is damaged": struct.pack("<HI", 3, 6) + b"<a></b",
        "a readout before the header": encoded(*scan.readouts),
        "one scan on each connection": scan.opening() * 2,
        "no readouts of k-space": scan.opening(),
        "compressed readouts": compressed.stream(),
        "holds a NaN": spoilt.stream(),
        "k-space would take": Scan(vast, scan.readouts).stream(),
    }


def test_eight_clients_among_broken_ones_get_their_own_images(clarmor: Clarmor) -> None:
    scans = [simulate(lines=UNDERSAMPLED, mode="embedded", seed=seed) for seed in range(4)]
    scans += [simulate(seed=seed) for seed in range(4, 8)]
    expected = [scan.recon(clarmor) for scan in scans[:4]] + list(map(root_sum_of_squares, scans[4:]))
    good = [scan.stream("default" if index < 4 else "rss") for index, scan in enumerate(scans)]
    broken = broken_streams()
    with serving(clarmor, "--max-connections", 32) as server, ThreadPoolExecutor(32) as pool:
        # All are halfway before any goes on.
        clients = [server.connect().send(stream[: len(stream) // 2]) for stream in good]
        stalled, dropped = (server.connect().send(good[0][:100_000]) for _ in range(2))
        dropped.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        dropped.hang_up()
        server.connect().send(good[1], CLOSE).hang_up()
        refusals = pool.map(server.ask, broken.values())
        replies = pool.map(
            lambda client, stream: client.send(stream[len(stream) // 2 :], CLOSE).receive(), clients, good
        )
        for reply, image in zip(replies, expected, strict=True):
            assert_same(reply.array(), image)
        for reply, words in zip(refusals, broken, strict=True):
            assert words in reply.error() and not reply.images
        stalled.socket.shutdown(socket.SHUT_WR)
        assert "truncated" in stalled.receive().error()


def test_a_client_that_reads_only_at_the_end_is_not_held_up(clarmor: Clarmor) -> None:
    # The k-space comes back as it is. It is more than the sockets' buffers hold, and so is what follows it.
    scan, filler = simulate("repetition line", repetition=24), encoded("." * 2**20) * 16
    echo = 'pipeline = "steps.toml"\nunit = "repetition"'
    with serving(clarmor, steps='[[step]]\nprocess = "prepare"', echo=echo) as server:
        reply = (
            Connection(server.port, buffer_bytes=32 << 10).send(scan.stream("echo"), filler, CLOSE).receive()
        )
    sent = np.stack([one.data for one in scan.readouts]).reshape(24, SIZE, COILS, SIZE)
    assert np.array_equal(reply.array(), sent.swapaxes(1, 2))


def test_each_limit_is_named(clarmor: Clarmor) -> None:
    scan = simulate()
    with serving(clarmor, "--max-message", "5K", "--max-scan", "400K", "--max-connections", 2) as server:
        waiting = [server.connect().send(scan.stream("rss")) for _ in range(2)]
        assert "limit of 2 connections" in server.ask(scan.stream()).error()
        for client in waiting:
            assert_same(client.send(CLOSE).receive().array(), root_sum_of_squares(scan))
        assert "the limit is 5.0 KiB" in server.ask(encoded("x" * 6000)).error()
        assert "limit of 400.0 KiB" in server.ask(simulate("line average", average=2).stream()).error()


def test_silence_and_a_trickle_both_count_as_stalled(clarmor: Clarmor) -> None:
    with serving(clarmor, "--idle-timeout", 0.5) as server:
        silent, trickling = server.connect(), server.connect()
        for byte in simulate().opening()[:10]:
            trickling.send(bytes([byte]))
            time.sleep(0.06)
        assert "stalled" in trickling.receive().error() and "stalled" in silent.receive().error()


def test_at_the_joint_limit_a_scan_waits_for_another_to_end(clarmor: Clarmor) -> None:
    scan = simulate()
    with serving(clarmor, "--max-total", "400K") as server, ThreadPoolExecutor() as pool:
        first = server.connect().send(scan.stream("rss"))
        first.receive(images=1)
        second = pool.submit(server.ask, scan.stream("rss"))
        with pytest.raises(TimeoutError):
            second.result(0.5)
        first.send(CLOSE).receive()
        assert_same(second.result(PATIENCE).array(), root_sum_of_squares(scan))


def test_sigterm_finishes_the_scans_under_way(clarmor: Clarmor) -> None:
    scan = simulate("slice line", slice=2)
    with serving(clarmor) as server:
        idle, client = server.connect(), server.connect().send(scan.only(slice=0).stream("rss"))
        client.receive(images=1)
        server.process.send_signal(signal.SIGTERM)
        assert "the server is stopping" in idle.receive().error()
        reply = client.send(encoded(*scan.only(slice=1).readouts), CLOSE).receive()
        assert_same(reply.array()[1], root_sum_of_squares(scan.only(slice=1)))
        server.wait()


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads Linux's /proc")
def test_memory_is_flat_over_200_scans(clarmor: Clarmor) -> None:
    solved = simulate(lines=UNDERSAMPLED, mode="embedded").stream()
    streams = [solved, *[simulate().stream("rss")] * 6, *list(broken_streams().values())[-3:]]
    with serving(clarmor, "-q") as server:
        own, sizes = Path(f"/proc/{server.process.pid}"), []
        for _ in range(20):
            assert [len(server.ask(stream).images) for stream in streams] == [1] * 7 + [0] * 3
            resident = re.findall(r"VmRSS:\s*(\d+) kB", (own / "status").read_text())[0]
            sizes.append(
                (int(resident), len(list((own / "fd").iterdir())), len(list((own / "task").iterdir())))
            )
    # The allocator's arenas fill during the first half. The scans of the second bring 25 MB.
    half, end = np.array(sizes[6:10]), np.array(sizes[-4:])
    assert end[:, 0].max() - half[:, 0].max() <= 4000, sizes
    # The last connection may still be closing.
    assert all(end[:, 1:].min(axis=0) <= half[:, 1:].max(axis=0)), sizes
