"""From the last readout of a paced scan to its last image, through `clarmor serve` on loopback.

    python3 benches/serve_latency.py target/release/clarmor scan.h5 [--pace 5] [--runs 20] [--device gpu]

It needs only NumPy. Every image is checked against that of `clarmor recon`.
"""

import argparse
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

CONFIG_NAME, CLOSE, TEXT, READOUT, IMAGE, WAVEFORM = 1, 4, 5, 1008, 1022, 1026
WARM_UPS = 2


def messages(stream: BinaryIO) -> Iterator[tuple[int, bytes, bytes]]:
    """The id, the fixed fields and the rest of each message before the closing one."""
    while (kind := struct.unpack("<H", stream.read(2))[0]) != CLOSE:
        fields = stream.read({CONFIG_NAME: 1024, READOUT: 340, IMAGE: 206, WAVEFORM: 40}.get(kind, 4))
        if kind == READOUT:
            samples, coils, dimensions = struct.unpack_from("<34xH2xH136xH", fields)
            size = samples * (8 * coils + 4 * dimensions)
        elif kind == IMAGE:
            x, y, z, channels, attributes = struct.unpack_from("<16x3H12xH162xQ", fields)
            size = attributes + 4 * x * y * z * channels
        elif kind == WAVEFORM:
            samples, channels = struct.unpack_from("<28x2H", fields)
            size = 4 * samples * channels
        else:
            size = 0 if kind == CONFIG_NAME else struct.unpack("<I", fields)[0]
        yield kind, fields, stream.read(size)


@contextmanager
def serving(clarmor: list[str], *flags: str) -> Iterator[int]:
    """The port of a new server."""
    with subprocess.Popen(
        [*clarmor, "serve", "--port", "0", *flags], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline().rsplit(":", 1)[1])
        finally:
            server.terminate()


def receive(link: socket.socket) -> tuple[float, list[np.ndarray]]:
    """When the last image was whole, and the pixels of all."""
    arrival, images = 0.0, []
    with link.makefile("rb") as stream:
        for kind, fields, rest in messages(stream):
            if kind == IMAGE:
                arrival = time.perf_counter()
                images.append(np.frombuffer(rest[struct.unpack_from("<Q", fields, 198)[0] :], np.float32))
            elif kind == TEXT and rest.startswith(b"ERROR"):
                raise SystemExit(rest.decode())
    return arrival, images


def latency(port: int, scan: list[tuple[int, bytes]], pace: float) -> tuple[float, list[np.ndarray]]:
    """In seconds, from just before the last readout is sent; and the images."""
    with socket.create_connection(("127.0.0.1", port)) as link, ThreadPoolExecutor(1) as pool:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reply = pool.submit(receive, link)
        due = last = time.perf_counter()
        for kind, message in scan:
            if kind == READOUT:
                due += pace
                time.sleep(max(0, due - time.perf_counter()))
                last = time.perf_counter()
            link.sendall(message)
        link.sendall(struct.pack("<H", CLOSE))
        arrival, images = reply.result()
    return arrival - last, images


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary")
    parser.add_argument("scan")
    parser.add_argument("--pace", type=float, default=5, help="milliseconds from one readout to the next")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--device")
    arguments = parser.parse_args()
    clarmor = [arguments.binary, "-q", *(["--device", arguments.device] if arguments.device else [])]

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*clarmor, "recon", arguments.scan, "-o", f"{folder}/recon.npy"], check=True)
        expected = abs(np.load(f"{folder}/recon.npy"))
        # A server's copy of the stream has the file's own header, order and flags.
        with serving(clarmor, "--save-raw", folder) as port:
            subprocess.run([*clarmor, "send", arguments.scan, "--port", str(port)], check=True)
        with next(Path(folder).glob("*.mrds")).open("rb") as file:
            scan = [(kind, struct.pack("<H", kind) + fields + rest) for kind, fields, rest in messages(file)]

    print(
        f"{sum(kind == READOUT for kind, _ in scan)} readouts; last readout to image in ms, over {arguments.runs} runs"
    )
    with serving(clarmor) as port:
        for pace in (arguments.pace, 0):
            runs = [latency(port, scan, pace / 1000) for _ in range(WARM_UPS + arguments.runs)][WARM_UPS:]
            times = [1000 * seconds for seconds, _ in runs]
            # Images need not arrive in the order of recon's array, so each is held against the nearest of those.
            error = max(
                np.linalg.norm(expected.reshape(len(images), -1) - image, axis=1).min()
                / np.linalg.norm(image)
                for _, images in runs
                for image in images
            )
            print(
                f"{pace:g} ms apart: median {np.median(times):.1f}, least {min(times):.1f}, most {max(times):.1f}; "
                f"relative difference from recon {error:.1e}"
            )


if __name__ == "__main__":
    main()
