"""Sequences that pypulseq writes, and a Siemens scanner that plays them on points along pypulseq's own k."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pypulseq as pp
from scipy.spatial.transform import Rotation
from twix_simulator import Block, Measurement, write

FIELD_OF_VIEW = 0.16
THICKNESS = 0.004
SYSTEM = pp.Opts(max_grad=40, grad_unit="mT/m", max_slew=400, slew_unit="T/m/s")
COILS = np.array([1, 0.5j])
ROTATION = Rotation.from_euler("zyx", [20, 35, -10], degrees=True)
# The rows are the read, phase and slice direction.
DIRECTIONS = ROTATION.as_matrix().T[[1, 0, 2]]
CENTRE = np.array([12.0, -30, 7])
# In metres along those directions.
POINT = np.array([0.03, -0.02, 0])
PAUSE = 2e-3


def place(point: Sequence[float] = POINT) -> np.ndarray:
    """In LPS."""
    return CENTRE + 1e3 * np.asarray(point) @ DIRECTIONS


def start(depth: float = THICKNESS) -> pp.Sequence:
    sequence = pp.Sequence(SYSTEM)
    sequence.set_definition("FOV", [FIELD_OF_VIEW, FIELD_OF_VIEW, depth])
    sequence.set_definition("Name", "séquence")
    return sequence


def move(axis: str, steps: float, field_of_view: float = FIELD_OF_VIEW):
    return pp.make_trapezoid(axis, area=steps / field_of_view, duration=PAUSE, system=SYSTEM)


def excite(sequence: pp.Sequence, *events, offset: float = 0) -> None:
    """A slice that lies `offset` metres along its gradient."""
    pulse, select, rewind = pp.make_sinc_pulse(
        np.pi / 6,
        duration=4e-4,
        time_bw_product=1,
        slice_thickness=THICKNESS,
        return_gz=True,
        system=SYSTEM,
        use="excitation",
    )
    pulse.freq_offset = select.amplitude * offset
    sequence.add_block(pulse, select, *events)
    sequence.add_block(rewind)


def readout(size: int, axis: str = "x", sign: int = 1, oversampling: int = 1):
    gradient = pp.make_trapezoid(
        axis, flat_area=sign * size / FIELD_OF_VIEW, flat_time=size * 4e-5, system=SYSTEM
    )
    return gradient, pp.make_adc(
        size * oversampling, duration=gradient.flat_time, delay=gradient.rise_time, system=SYSTEM
    )


def gradient_echo(
    size: int = 16,
    slices: Sequence[float] = (0,),
    echoes: int = 1,
    repetitions: int = 1,
    partitions: int = 1,
    axes: str = "xy",
    oversampling: int = 1,
) -> pp.Sequence:
    """Its echoes are bipolar, and its lines go from +k to -k."""
    sequence = start(THICKNESS * len(slices) * partitions)
    for _, z, y in np.ndindex(repetitions, partitions, size):
        for offset in slices:
            excite(sequence, offset=offset)
            area = readout(size)[0].area * FIELD_OF_VIEW
            kz = move("z", z - partitions // 2, THICKNESS * partitions)
            sequence.add_block(move(axes[0], -area / 2), move(axes[1], size // 2 - 1 - y), kz)
            for echo in range(echoes):
                sequence.add_block(*readout(size, axes[0], (-1) ** echo, oversampling))
    return sequence


def spin_echo(size: int = 16, train: int = 4) -> pp.Sequence:
    """A turbo spin echo with crushers."""
    sequence, (gradient, adc) = start(), readout(size)
    refocusing = pp.make_block_pulse(np.pi, duration=2e-4, system=SYSTEM, use="refocusing")
    for shot in range(size // train):
        excite(sequence)
        sequence.add_block(move("x", gradient.area * FIELD_OF_VIEW / 2), move("z", 90))
        for y in range(shot - size // 2, size // 2, size // train):
            sequence.add_block(refocusing)
            sequence.add_block(move("y", y), move("z", 90))
            sequence.add_block(gradient, adc)
            sequence.add_block(move("y", -y), move("z", 90))
    return sequence


def echo_planar(size: int = 16, labels: bool = False, navigators: int = 3, samples: int = 0) -> pp.Sequence:
    """With `samples`, it samples on its ramps, and has so many."""
    sequence = start()
    gradient, adc = readout(size)
    if samples:
        gradient = pp.make_trapezoid(
            "x",
            area=(size + 0.3) / FIELD_OF_VIEW,
            rise_time=4e-4,
            flat_time=samples * 1e-5 - 8e-4,
            system=SYSTEM,
        )
        adc = pp.make_adc(samples, dwell=1e-5, system=SYSTEM)
    excite(sequence, *[pp.make_label("NAV", "SET", 1)][:labels])
    sequence.add_block(move("x", -gradient.area * FIELD_OF_VIEW / 2))
    for echo in range(navigators + size):
        if echo == navigators:
            sequence.add_block(move("y", -size // 2), *[pp.make_label("NAV", "SET", 0)][:labels])
        sequence.add_block(pp.scale_grad(gradient, (-1) ** echo), adc)
        if echo >= navigators:
            sequence.add_block(move("y", 1))
    return sequence


def radial(size: int = 16, echoes: int = 1, dimensions: int = 2) -> pp.Sequence:
    sequence, (gradient, adc) = start(FIELD_OF_VIEW if dimensions == 3 else THICKNESS), readout(size)
    for direction in np.random.default_rng(0).normal(size=(2 * size ** (dimensions - 1), dimensions)):
        shares = dict(zip("xyz", direction / np.linalg.norm(direction), strict=False))
        excite(sequence)
        sequence.add_block(
            *[move(axis, -share * gradient.area * FIELD_OF_VIEW / 2) for axis, share in shares.items()]
        )
        for echo in range(echoes):
            lobes = [
                pp.scale_grad(readout(size, axis)[0], (-1) ** echo * share) for axis, share in shares.items()
            ]
            sequence.add_block(*lobes, adc)
    return sequence


def spiral(size: int = 16, shots: int = 2) -> pp.Sequence:
    """Its gradients go on through a second block, and end with a ramp that has its own times."""
    sequence, count = start(), 20 * size
    progress = np.linspace(0, 1, 2 * count + 1) ** 2
    for shot in range(shots):
        k = size / 2 / FIELD_OF_VIEW * progress * np.exp(2j * np.pi * (progress * size / 2 + shot) / shots)
        values = np.diff(k) / SYSTEM.grad_raster_time
        ends = [0, values[count - 1 : count + 1].mean(), 1.5 * values[-1] - 0.5 * values[-2]]
        parts = {"x": np.real, "y": np.imag}
        excite(sequence)
        for half, own in enumerate(np.split(values, 2)):
            lobes = [
                pp.make_arbitrary_grad(axis, part(own), part(ends[half]), part(ends[half + 1]), system=SYSTEM)
                for axis, part in parts.items()
            ]
            sequence.add_block(*lobes, pp.make_adc(count, dwell=1e-5, system=SYSTEM))
        ramps = [
            pp.make_extended_trapezoid(
                axis, amplitudes=np.array([part(ends[2]), 0]), times=np.array([0, 4e-4]), system=SYSTEM
            )
            for axis, part in parts.items()
        ]
        sequence.add_block(*ramps)
    return sequence


def trajectory(sequence: pp.Sequence) -> np.ndarray:
    """(readout, sample, coordinate) in cycles per metre."""
    readouts = sum(events[5] > 0 for events in sequence.block_events.values())
    return sequence.calculate_kspace()[0].T.reshape(readouts, -1, 3)


def scan(
    path: Path,
    sequence: pp.Sequence,
    points: np.ndarray = POINT,
    version: str = "1.5",
    pieces: int = 1,
    runs: int = 1,
    delay: float = 0,
    k: np.ndarray | None = None,
    ticks: int = 0,
) -> Path:
    """Writes the raw file and its sequence. The samples lag by `delay` of their steps, and lines are `ticks` apart."""
    sequence.write(str(path.with_suffix(".seq")), v141_compat=version == "1.4", check_timing=False)
    k = trajectory(sequence) if k is None else k
    k = k - delay * np.gradient(k, axis=1)
    signal = np.exp(-2j * np.pi * k @ np.atleast_2d(points).T).sum(-1)
    blocks = [
        Block(
            np.outer(COILS, piece),
            [],
            {"Lin": line, "Set": number, "Rep": run},
            CENTRE,
            ROTATION,
            ticks=ticks * line,
        )
        for run in range(runs)
        for line, samples in enumerate(signal)
        for number, piece in enumerate(np.split(samples, pieces))
    ]
    return write(
        path,
        Measurement(blocks, {"tSequenceFileName": r'"%CustomerSeq%\pulseq"'}, {"tPatientPosition": "HFS"}),
    )
