"""A server on a free loopback port, simulated scans, and a client on the `ismrmrd` package's serializer."""

import io
import itertools
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

import ismrmrd
import mrd_writer
import numpy as np
from conftest import Clarmor
from ismrmrd.serialization import ConfigFile, ProtocolDeserializer, ProtocolSerializer

SIZE, COILS = 64, 8
CLOSE = b"\x04\x00"
# Only a fault makes a test wait this long.
PATIENCE = 300
FRAME = ("slice", "repetition", "phase", "set", "contrast")
UNDERSAMPLED = [line for line in range(SIZE) if line % 2 == 0 or 20 <= line < 44]


def encoded(*messages: object) -> bytes:
    stream = io.BytesIO()
    for message in messages:
        ProtocolSerializer(stream).serialize(message)
    return stream.getvalue()


@dataclass
class Scan:
    xml: str
    readouts: list[ismrmrd.Acquisition]

    def opening(self, preset: str = "default") -> bytes:
        return encoded(ConfigFile(preset), ismrmrd.xsd.CreateFromDocument(self.xml))

    def stream(self, preset: str = "default") -> bytes:
        """All but the closing message."""
        return self.opening(preset) + encoded(*self.readouts)

    def only(self, **counters: int) -> "Scan":
        def is_kept(one: ismrmrd.Acquisition) -> bool:
            return all(getattr(one.idx, name) == value for name, value in counters.items())

        return Scan(self.xml, list(filter(is_kept, self.readouts)))

    def recon(self, clarmor: Clarmor, *flags: object) -> np.ndarray:
        """What `recon` makes of the same readouts in the file `scan.mrds`."""
        (clarmor.folder / "scan.mrds").write_bytes(self.stream() + CLOSE)
        clarmor("recon", "scan.mrds", "-o", "image.npy", *flags)
        return np.load(clarmor.folder / "image.npy")


def coil_kspace(seed: Sequence[int], noise: float = 0.01) -> np.ndarray:
    """(coil, y, x) of an ellipse with a spot, whose place and brightness follow from the seed."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    spot = np.hypot(x - random.uniform(-0.3, 0.3), y - random.uniform(-0.3, 0.3)) < 0.15
    image = (np.hypot(x / 0.7, y / 0.85) < 1) + spot * random.uniform(0.5, 1)
    around = np.exp(2j * np.pi * np.arange(COILS) / COILS)[:, None, None]
    maps = (
        np.exp(-(abs(x + 1j * y - 1.2 * around) ** 2) / 2 + 1j * (x * around.imag + y * around.real)) * around
    )
    kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(maps * image, (1, 2)), norm="ortho"), (1, 2))
    return kspace + noise * (random.normal(size=kspace.shape) + 1j * random.normal(size=kspace.shape))


def simulate(
    loops: str = "line",
    flags: str = "unit",
    lines: Iterable[int] = range(SIZE),
    mode: str | None = None,
    seed: int = 0,
    **counts: int,
) -> Scan:
    """A scan whose counters run in the nested `loops`, outermost first.

    "Last in slice" is set once for each slice and repetition (`unit`), on `each` last line, or on `none`.
    """
    lines, names = list(lines), loops.split()
    depth = counts.get("kspace_encode_step_2", 1)
    limits = "".join(
        f"<{tag}><minimum>0</minimum><maximum>{counts.get(name, 1) - 1}</maximum><center>{centre}</center></{tag}>"
        for name, tag, centre in [("kspace_encode_step_2", "kspace_encoding_step_2", depth // 2)]
        + [(name, name, 0) for name in ("average", "slice", "contrast", "phase", "repetition", "set")]
    )
    steps = (
        "<kspace_encoding_step_1>2</kspace_encoding_step_1><kspace_encoding_step_2>1</kspace_encoding_step_2>"
    )
    parallel = f"<accelerationFactor>{steps}</accelerationFactor><calibrationMode>{mode}</calibrationMode>"
    xml = mrd_writer.header(
        [SIZE, SIZE, depth], more=f"<parallelImaging>{parallel}</parallelImaging>" if mode else ""
    )

    readouts, last, pictures = [], {}, {}
    for values in itertools.product(*(lines if name == "line" else range(counts[name]) for name in names)):
        counters = dict(zip(names, values, strict=True))
        line, picture = counters.pop("line"), (seed, *counters.values())
        if picture not in pictures:
            pictures[picture] = coil_kspace(picture)
        one = mrd_writer.readout(pictures[picture][:, line], line, **counters)
        one.position[:] = 1, 2, 5 * one.idx.slice
        if line == lines[0] and flags != "none":
            one.set_flag(ismrmrd.ACQ_FIRST_IN_SLICE)
        last[picture if flags == "each" else (one.idx.slice, one.idx.repetition)] = one
        readouts.append(one)
    for one in last.values() if flags != "none" else []:
        one.set_flag(ismrmrd.ACQ_LAST_IN_SLICE)
    return Scan(xml.replace("</encodingLimits>", limits + "</encodingLimits>"), readouts)


@dataclass
class Reply:
    images: list[ismrmrd.Image] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def array(self) -> np.ndarray:
        """The images in the order of their counters, with the axes that `recon` gives them."""
        frames = [tuple(getattr(image, name) for name in FRAME) for image in self.images]
        assert len(set(frames)) == len(frames) > 0, (frames, self.texts)
        values = np.stack([self.images[frames.index(frame)].data for frame in sorted(frames)])
        return values.reshape(
            *(len(set(counter)) for counter in zip(*frames, strict=True)), *values.shape[1:]
        ).squeeze()

    def error(self) -> str:
        [error] = [text for text in self.texts if text.startswith("ERROR: ")]
        return error


class Connection:
    def __init__(self, port: int, buffer_bytes: int | None = None) -> None:
        self.socket = socket.socket()
        self.socket.settimeout(PATIENCE)
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF) if buffer_bytes else ():
            self.socket.setsockopt(socket.SOL_SOCKET, option, buffer_bytes or 0)
        self.socket.connect(("127.0.0.1", port))
        self.file = self.socket.makefile("rb")
        self.messages, self.reply = ProtocolDeserializer(self.file).deserialize(), Reply()

    def send(self, *parts: bytes) -> "Connection":
        self.socket.sendall(b"".join(parts))
        return self

    def receive(self, images: int | None = None) -> Reply:
        """Reads until there are so many images, or else to the server's closing message, and then hangs up."""
        while len(self.reply.images) != images:
            message = next(self.messages, None)
            if message is None:
                assert images is None, self.reply.texts
                self.hang_up()
                break
            self.reply.images += [message] if isinstance(message, ismrmrd.Image) else []
            self.reply.texts += [message] if isinstance(message, str) else []
        return self.reply

    def hang_up(self) -> None:
        self.file.close()
        self.socket.close()


@dataclass
class Server:
    process: subprocess.Popen[str]
    port: int
    stderr: IO[str]

    def connect(self) -> Connection:
        return Connection(self.port)

    def ask(self, *parts: bytes) -> Reply:
        """Sends all and the closing message, and only then reads."""
        return self.connect().send(*parts, CLOSE).receive()

    def stop(self) -> str:
        """Ends the server as a service manager would, and returns its log."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def log(self) -> str:
        return os.pread(self.stderr.fileno(), 1 << 20, 0).decode()

    def await_log(self, words: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while words not in self.log():
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.05)

    def wait(self) -> str:
        status, log = self.process.wait(PATIENCE), self.log()
        assert status == 0 and "panicked" not in log, log
        return log


@contextmanager
def serving(clarmor: Clarmor, *flags: object, **files: str) -> Iterator[Server]:
    """A server with the preset `rss`, and one for each of `files`."""
    (clarmor.folder / "presets").mkdir(exist_ok=True)
    for name, text in ({"rss": '[options]\nmethod = "rss"'} | files).items():
        (clarmor.folder / "presets" / f"{name}.toml").write_text(f"version = 1\n{text}\n")
    words = [str(word) for word in (clarmor.binary, "serve", "--port", 0, "--presets", "presets", *flags)]
    with (
        tempfile.TemporaryFile("a+") as log,
        subprocess.Popen(words, cwd=clarmor.folder, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            assert process.stdout
            address = process.stdout.readline()
            assert address.startswith("listening on 127.0.0.1:"), Server(process, 0, log).wait()
            server = Server(process, int(address.split(":")[1]), log)
            yield server
            server.stop()
        finally:
            process.kill()


def assert_same(served: np.ndarray, expected: np.ndarray, tolerance: float = 1e-5) -> None:
    expected = expected if np.iscomplexobj(served) else abs(expected)
    assert served.shape == expected.shape
    assert np.linalg.norm(served - expected) <= tolerance * np.linalg.norm(expected)
